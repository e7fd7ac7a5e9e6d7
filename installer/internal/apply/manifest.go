package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/words"
)

// manifestWrite is the write of an object that belongs to no release. It ends in the object that kubectl apply would
// leave. Server-side apply sets the values, and a patch does the rest: it removes fields, and takes what the other refuses.
type manifestWrite struct {
	*Writer
	node  *plan.Node
	entry inventory.Entry
	// original is the manifest as its source has it.
	original *object.Object
	// write has it in the fields that the server stores, and without nulls.
	write kube.Write
	// withNulls is the same with its nulls, if it was edited. Otherwise a field that a controller has set since stays.
	withNulls *object.Object
	// outline is what the inventory will hold of it.
	outline string
	// edited says that the manifest isn't the one that was last written.
	edited bool
	// legacy says that it is unedited since a deck wrote it that knew only server-side apply. It is then sent as that
	// one sent it, so that upgrading deck restarts no pod.
	legacy bool
	// patched is the answer to the latest patch that went through.
	patched *kube.Meta
}

// manifestWrite begins one. Live is nil if the object isn't known to exist.
func (w *Writer) manifestWrite(n *plan.Node, o *object.Object, live *kube.Meta) *manifestWrite {
	m := &manifestWrite{Writer: w, node: n, entry: w.Ledger.Get(n.Key)}
	m.original = w.Ledger.Signed(n.Key, w.Ledger.Labelled(w.Client.Resolve(n.Key), o, live))
	m.edited = m.entry.Hash != object.Hash(o)
	m.legacy = !m.edited && !m.entry.HasOutline()
	m.withNulls = patch.Normal(m.original)
	m.write = kube.Write{Object: w.Ledger.Signed(n.Key, patch.WithoutNulls(m.withNulls)), Manager: kube.DeckManager, Lenient: n.ShippedBy != nil}
	if !m.edited {
		m.withNulls = m.write.Object
	}
	m.outline = patch.OutlineOf(m.write.Object).String()
	return m
}

// send makes the write. Live is nil if the object isn't known to exist.
func (m *manifestWrite) send(ctx context.Context, live *kube.Meta) (*kube.Meta, error) {
	if live != nil && m.legacy {
		return m.sendLegacy(ctx)
	}
	if live != nil && m.mayRemove(live) {
		if err := m.patchFirst(ctx); err != nil {
			return nil, err
		}
	}
	meta, err := m.apply(ctx)
	if err != nil {
		return nil, err
	}
	m.warnIfStaysHeadless(ctx)
	m.Ledger.SetFields(m.node.Key, m.outline)
	return meta, nil
}

// warnIfStaysHeadless tells of the one dropped field that the server neither removes nor refuses to.
func (m *manifestWrite) warnIfStaysHeadless(ctx context.Context) {
	address := func(service map[string]any) any { return object.Map(service, "spec")["clusterIP"] }
	if m.node.GroupKind != object.Service || address(m.write.Object.Object) != nil || address(patch.ParseOutline(m.entry.Fields)) == nil {
		return
	}
	if live, err := m.Client.Live(ctx, m.write); err == nil && address(live.Object) == corev1.ClusterIPNone {
		m.Warn(fmt.Sprintf("%s stays headless, since its clusterIP can't change. Delete it and run deck get again to give it an address.", m.node.Key))
	}
}

// mayRemove reports whether the write may have to remove something. The commonest edit doesn't: new values for the
// same fields of a built-in object that nobody else has written. An outline doesn't show what leaves a custom one's lists.
func (m *manifestWrite) mayRemove(live *kube.Meta) bool {
	isAnother := func(writer metav1.ManagedFieldsEntry) bool {
		return writer.Subresource != "status" && (writer.Manager != kube.DeckManager || writer.Operation != applied)
	}
	onlyValues := m.outline == m.entry.Fields && object.BuiltIn(m.node.Group) && !slices.ContainsFunc(live.ManagedFields, isAnother)
	return m.edited && !onlyValues || live.Annotations[corev1.LastAppliedConfigAnnotation] != ""
}

func (m *manifestWrite) sendLegacy(ctx context.Context) (*kube.Meta, error) {
	write := kube.Write{Object: m.original, Manager: kube.DeckManager}
	meta, err := m.Client.Apply(ctx, write)
	if kube.NeedsPatch(err) {
		return m.Client.Merge(ctx, write, nil, true)
	}
	return meta, err
}

// apply sets the manifest's values.
func (m *manifestWrite) apply(ctx context.Context) (*kube.Meta, error) {
	meta, refusal := m.serverSideApply(ctx)
	m.warnOfStrayField(refusal)
	needsPatch := m.needsPatch(refusal)
	if !needsPatch && !apierrors.IsInvalid(refusal) {
		return meta, refusal
	}
	live, err := m.Client.Live(ctx, m.write)
	switch {
	case needsPatch && apierrors.IsNotFound(err):
		return m.Client.Create(ctx, m.write)
	case needsPatch && err != nil:
		return nil, err
	case needsPatch:
		return m.patch(ctx, live, m.write.Object, m.ownOutlines(live))
	case err != nil:
		return nil, refusal
	}
	// It may be invalid only together with what the live object has, as Recreate is with the default rollingUpdate.
	if _, err := m.patch(ctx, live, m.write.Object, m.ownOutlines(live)); apierrors.IsInvalid(err) {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	return m.serverSideApply(ctx)
}

// serverSideApply does nothing after the patch of a dry run. That has made the whole edit, and the server has forgotten it.
func (m *manifestWrite) serverSideApply(ctx context.Context) (*kube.Meta, error) {
	if m.patched != nil && m.Client.IsDryRun() {
		return m.patched, nil
	}
	return m.Client.Apply(ctx, m.write)
}

// needsPatch is kube.NeedsPatch, but lets the stray fields of a chart's crds/ pass, as Helm does.
func (m *manifestWrite) needsPatch(refusal error) bool {
	return kube.NeedsPatch(refusal) || m.write.Lenient && len(kube.UnknownFields(refusal)) > 0
}

// warnOfStrayField names one, since the server may stop at the first.
func (m *manifestWrite) warnOfStrayField(refusal error) {
	if stray := kube.UnknownFields(refusal); len(stray) > 0 && m.write.Lenient {
		m.Warn(fmt.Sprintf("%s in the crds/ of chart %s has fields that its kind doesn't, such as %s. They are left out.", m.node.Key, m.node.ShippedBy.Chart, stray[0]))
	}
}

// patchFirst makes the whole edit by a patch, since one of the removals alone might be invalid, or roll pods out twice.
// The server-side apply after it only has the server note deck's fields.
func (m *manifestWrite) patchFirst(ctx context.Context) error {
	live, err := m.Client.Live(ctx, m.write)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	// A patch would take a misspelt field for one that is dropped. Only server-side apply refuses it on every server.
	check := m.write
	check.DryRun = true
	if _, err := m.Client.Apply(ctx, check); kube.IsMalformed(err) && !m.needsPatch(err) {
		return err
	}
	own, others := m.ownOutlines(live), m.otherOutlines(live)
	all := slices.Concat(own, others)
	_, err = m.patch(ctx, live, m.withNulls, all)
	if apierrors.IsInvalid(err) {
		// A null may stand for a field that can't be cleared.
		_, err = m.patch(ctx, live, m.write.Object, all)
	}
	if len(others) == 0 || err != nil && !apierrors.IsInvalid(err) {
		return err
	}
	if err == nil {
		m.tellOfTakeover(ctx, live, own)
		return nil
	}
	// The manifest may be only a part of someone else's object, or drop a field that can't change.
	refusal := err
	_, err = m.patch(ctx, live, m.write.Object, own)
	if err == nil && m.edited {
		m.Warn(fmt.Sprintf("%s keeps all that another tool's manifest had and this one lacks, since the server needs some of it: %s.",
			m.node.Key, words.Some(kube.RefusedFields(refusal), 3)))
	}
	return err
}

// tellOfTakeover names what has gone only because another tool's manifest had it. The server has put its defaults back by now.
func (m *manifestWrite) tellOfTakeover(ctx context.Context, before *object.Object, own []patch.Outline) {
	otherwise, err := patch.Merge(before, m.withNulls, own...)
	if err != nil {
		return
	}
	after, err := m.Client.Live(ctx, m.write)
	if err != nil {
		return
	}
	if removed := patch.Removed(patch.WithoutNulls(otherwise), after); len(removed) > 0 {
		m.Info(fmt.Sprintf("%s loses %s, which only another tool's manifest had", m.node.Key, words.Some(removed, 3)))
	}
}

// result returns what the write will make of a live object, before the server's defaults.
func (m *manifestWrite) result(live *object.Object) (*object.Object, error) {
	return patch.Merge(live, m.withNulls, slices.Concat(m.ownOutlines(live), m.otherOutlines(live))...)
}

// patch merges a manifest into a live object. If the server refuses fields that the manifest doesn't have, they go too.
// That is for built-in kinds alone: a custom one's defaults would come straight back, so the field is someone's own.
func (m *manifestWrite) patch(ctx context.Context, live, wanted *object.Object, earlier []patch.Outline) (*kube.Meta, error) {
	merged, err := patch.Merge(live, wanted, earlier...)
	if err != nil {
		return nil, apierrors.NewBadRequest("the change can't be expressed as a patch: " + err.Error())
	}
	meta, refusal := m.replace(ctx, live, merged)
	if !apierrors.IsInvalid(refusal) || !object.BuiltIn(m.node.Group) {
		return meta, refusal
	}
	cleared := merged.DeepCopy()
	for _, field := range kube.RefusedFields(refusal) {
		path := strings.Split(field, ".")
		if value, _, _ := unstructured.NestedFieldNoCopy(wanted.Object, path...); value == nil && len(path) > 1 {
			unstructured.RemoveNestedField(cleared.Object, path...)
		}
	}
	removed := patch.Removed(merged, cleared)
	if len(removed) == 0 {
		return nil, refusal
	}
	meta, err = m.replace(ctx, live, cleared)
	if apierrors.IsInvalid(err) {
		return nil, refusal
	}
	if err == nil && !m.write.DryRun {
		m.Info(fmt.Sprintf("%s loses %s, which its new values rule out", m.node.Key, words.Some(removed, 3)))
	}
	return meta, err
}

func (m *manifestWrite) replace(ctx context.Context, live, merged *object.Object) (*kube.Meta, error) {
	body, err := patch.Between(live, merged)
	if err != nil {
		return nil, err
	}
	meta, err := m.Client.Patch(ctx, m.write, types.MergePatchType, body)
	if err == nil {
		m.patched = meta
	}
	return meta, err
}
