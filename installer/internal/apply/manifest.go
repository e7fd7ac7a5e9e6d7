package apply

import (
	"context"
	"fmt"
	"reflect"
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

const applied, updated = metav1.ManagedFieldsOperationApply, metav1.ManagedFieldsOperationUpdate

// manifestWrite is the write of an object that belongs to no release. It ends in the object that kubectl apply would
// leave. Server-side apply sets the values, and a patch does the rest: it removes fields, and takes what the other refuses.
type manifestWrite struct {
	*Writer
	node  *plan.Node
	entry inventory.Entry
	// written is the manifest as its source has it, and wanted as the server would store it, but with its nulls.
	written, wanted *object.Object
	// write holds wanted without those.
	write kube.Write
	// outline is what the inventory will hold of it.
	outline string
	// edited says that the manifest isn't the one that was last written.
	edited bool
	// asWritten says that it is unedited since a deck wrote it that knew only server-side apply. It is then sent as that
	// one sent it, so that upgrading deck restarts no pod.
	asWritten bool
}

func (w *Writer) manifestWrite(n *plan.Node, o *object.Object) *manifestWrite {
	m := &manifestWrite{Writer: w, node: n, entry: w.Ledger.Get(n.Key), written: w.Ledger.Signed(n.Key, o)}
	m.edited = m.entry.Hash != object.Hash(o)
	m.asWritten = !m.edited && m.entry.Fields == ""
	m.wanted = patch.Normal(m.written)
	m.write = kube.Write{Object: w.Ledger.Signed(n.Key, patch.WithoutNulls(m.wanted)), Manager: kube.DeckManager, Lenient: n.ShippedBy != nil}
	m.outline = patch.OutlineOf(m.write.Object).String()
	return m
}

// send makes the write. Live is nil if the object isn't known to exist.
func (m *manifestWrite) send(ctx context.Context, live *kube.Meta) (*kube.Meta, error) {
	if live != nil && m.asWritten {
		return m.sendAsWritten(ctx)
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

func (m *manifestWrite) sendAsWritten(ctx context.Context) (*kube.Meta, error) {
	write := kube.Write{Object: m.written, Manager: kube.DeckManager}
	meta, err := m.Client.Apply(ctx, write)
	if kube.NeedsPatch(err) {
		return m.Client.Merge(ctx, write, nil, true)
	}
	return meta, err
}

// apply sets the manifest's values.
func (m *manifestWrite) apply(ctx context.Context) (*kube.Meta, error) {
	meta, refusal := m.Client.Apply(ctx, m.write)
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
	return m.Client.Apply(ctx, m.write)
}

// needsPatch is kube.NeedsPatch, but lets the stray fields of a chart's crds/ pass with a warning, as Helm does.
func (m *manifestWrite) needsPatch(refusal error) bool {
	if stray := kube.UnknownFields(refusal); len(stray) > 0 && m.node.ShippedBy != nil {
		m.Warn(fmt.Sprintf("%s in the crds/ of chart %s has fields that its kind doesn't, which are left out: %s.", m.node.Key, m.node.ShippedBy.Name, words.Some(stray, 3)))
		return true
	}
	return kube.NeedsPatch(refusal)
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
	own := m.ownOutlines(live)
	_, err = m.patch(ctx, live, m.withNulls(), slices.Concat(own, m.otherOutlines(live)))
	if apierrors.IsInvalid(err) {
		// The manifest may be only a part of someone else's object, or have a null for a field that can't be cleared.
		_, err = m.patch(ctx, live, m.write.Object, own)
	}
	return err
}

// result returns what the write will make of a live object, before the server's defaults.
func (m *manifestWrite) result(live *object.Object) (*object.Object, error) {
	return patch.Merge(live, m.withNulls(), slices.Concat(m.ownOutlines(live), m.otherOutlines(live))...)
}

// withNulls returns the manifest with its nulls if it was edited. Otherwise a field that a controller has set since stays.
func (m *manifestWrite) withNulls() *object.Object {
	if m.edited {
		return m.wanted
	}
	return m.write.Object
}

// ownOutlines returns what deck has written before. The server's record covers a run that was killed, and the
// inventory's the fields that others have changed since.
func (m *manifestWrite) ownOutlines(live *object.Object) []patch.Outline {
	outlines := patch.ManagedBy(live, kube.DeckManager, applied)
	if m.entry.Fields == "" {
		return append(outlines, patch.ManagedBy(live, kube.DeckManager, updated)...)
	}
	return append(outlines, patch.ParseOutline(m.entry.Fields))
}

// otherOutlines returns what other tools have written from an earlier version of the manifest.
func (m *manifestWrite) otherOutlines(live *object.Object) []patch.Outline {
	if m.node.ShippedBy != nil || patch.IsPlaceholder(m.write.Object) {
		return nil
	}
	outlines := patch.AppliedByKubectl(live)
	if m.entry.Fields == "" {
		outlines = append(outlines, patch.FromOtherTools(live)...)
	}
	return outlines
}

// patch merges a manifest into a live object. If the server refuses fields that the manifest doesn't have, they go too.
func (m *manifestWrite) patch(ctx context.Context, live, wanted *object.Object, earlier []patch.Outline) (*kube.Meta, error) {
	merged, err := patch.Merge(live, wanted, earlier...)
	if err != nil {
		return nil, apierrors.NewBadRequest("the change can't be expressed as a patch: " + err.Error())
	}
	meta, err := m.replace(ctx, live, merged)
	cleared := merged.DeepCopy()
	for _, field := range kube.RefusedFields(err) {
		path := strings.Split(field, ".")
		if value, _, _ := unstructured.NestedFieldNoCopy(wanted.Object, path...); value == nil && len(path) > 1 {
			unstructured.RemoveNestedField(cleared.Object, path...)
		}
	}
	if reflect.DeepEqual(cleared, merged) {
		return meta, err
	}
	if meta, again := m.replace(ctx, live, cleared); !apierrors.IsInvalid(again) {
		return meta, again
	}
	return nil, err
}

func (m *manifestWrite) replace(ctx context.Context, live, merged *object.Object) (*kube.Meta, error) {
	body, err := patch.Between(live, merged)
	if err != nil {
		return nil, err
	}
	return m.Client.Patch(ctx, m.write, types.MergePatchType, body)
}
