// Package apply writes one object of a deck, unless the inventory shows that there is nothing to do.
package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/imageuse"
)

// Writer writes the objects of one deck. It is safe for concurrent use.
type Writer struct {
	Client   *kube.Client
	Existing *kube.Existing
	Ledger   *inventory.Ledger
	// Images maps the full names of locally built images to their IDs.
	Images map[string]string
	Pins   imageuse.Pins
	// BuildsInNodes says that no registry has the deck's builds.
	BuildsInNodes bool
	Info          func(message string)
	Warn          func(message string)

	// stamps maps the key of each ConfigMap and Secret that this run has written to its stamp.
	stamps sync.Map
	// configBefore holds what RememberConfig has read, with nil for what didn't exist.
	configBefore map[object.Key]*object.Object
	// warnedOf holds the names of the rivals that this run has told of.
	warnedOf sync.Map
	preview  preview
}

// Task is one write.
type Task struct {
	Node *plan.Node
	// Chart is that of the node's source, and Previous is the object as the release's last revision had it.
	Chart    release.Chart
	Previous *object.Object
}

// Outcome is what became of a write that wasn't refused.
type Outcome struct {
	ResourceVersion string
	// Changed says that the server's state changed.
	Changed bool
	// Finished says that the object is a Job that has run and been cleaned up.
	Finished bool
	// RestartsReaders says that the object is config whose readers have to start again.
	RestartsReaders bool
	// Kept says that the object is a CRD that was left as it is.
	Kept bool
}

// Write brings one object to what the deck says, and notes that in the ledger.
func (w *Writer) Write(ctx context.Context, t Task) (Outcome, error) {
	n := t.Node
	if err := w.discover(ctx, n.Object); err != nil {
		return Outcome{}, err
	}
	if n.Phase == plan.Ensure {
		made, err := EnsureNamespace(ctx, w.Client, w.Ledger.Signed(n.Key, w.Ledger.Labelled(n.Key, n.Object, nil)))
		if made != nil {
			w.Ledger.Wrote(n.Key, "", made)
		}
		return Outcome{Changed: made != nil}, err
	}
	key := w.Client.Resolve(n.Key)
	live, err := w.Existing.Lookup(ctx, key)
	unreadable := errors.Is(err, kube.ErrUnknown)
	if err == nil {
		err = w.Ledger.Notice(ctx, n.Key, live)
	}
	if err != nil && !unreadable {
		return Outcome{}, err
	}
	o, err := w.withStamps(ctx, t, w.prepare(t), live)
	if err != nil {
		return Outcome{}, err
	}

	if n.ShippedBy != nil && n.GroupKind == object.CRD {
		return w.writeShippedCRD(ctx, t, o, live)
	}

	if n.IsIncluded() && n.GroupKind == object.CRD && live != nil {
		if outcome, err := w.keepForRivals(ctx, t); outcome.Kept || err != nil {
			return outcome, err
		}
	}
	if n.IsIncluded() && live == nil && object.HasTTL(o) {
		w.Ledger.InheritRun(key, object.Hash(o)) // its TTL has left no other trace of that
	}
	entry := w.Ledger.Get(n.Key)
	writtenBefore := w.wroteBefore(n, o) && !unreadable
	switch {
	case writtenBefore && live == nil && object.HasTTL(o):
		if w.HasSucceeded(ctx, key) {
			w.Ledger.SetUnfinished(n.Key, false)
			return Outcome{Finished: true}, nil
		}
		w.Info(fmt.Sprintf("%s is gone and wasn't seen to succeed, so it runs again", key))
	case writtenBefore && live != nil && live.ResourceVersion == entry.ResourceVersion && !object.RunsToCompletion(key.GroupKind):
		return Outcome{ResourceVersion: live.ResourceVersion}, nil
	}
	return w.change(ctx, t, o, live)
}

// wroteBefore reports whether the last write of a node's object was of this very content.
func (w *Writer) wroteBefore(n *plan.Node, o *object.Object) bool {
	entry := w.Ledger.Get(n.Key)
	return entry.Hash == object.Hash(o) && entry.ResourceVersion != "" && !entry.Rerun && !n.Shared && !n.Phase.IsHook()
}

// change makes the write, with all that goes with it. Live is nil if the object isn't known to exist.
func (w *Writer) change(ctx context.Context, t Task, o *object.Object, live *kube.Meta) (outcome Outcome, err error) {
	n := t.Node
	key := w.Client.Resolve(n.Key)
	if len(n.ReadBy) > 0 {
		o, outcome.RestartsReaders, err = w.restamp(ctx, t, o)
	} else if live != nil && object.RunsToCompletion(key.GroupKind) {
		err = w.deleteIfStale(ctx, n, o)
	}
	if err != nil {
		return Outcome{}, err
	}

	meta, err := w.send(ctx, t, o, live)
	if key.GroupKind == object.Job && len(kube.ImmutableFields(err)) > 0 {
		meta, err = w.replaceJob(ctx, t, o, err)
	}
	if err != nil {
		return Outcome{}, err
	}
	if meta.DeletionTimestamp != nil {
		return Outcome{}, kube.BeingDeleted(key)
	}

	outcome.ResourceVersion = meta.ResourceVersion
	outcome.Changed = live == nil || live.ResourceVersion != meta.ResourceVersion
	w.Ledger.Wrote(n.Key, object.Hash(o), meta)
	if isStamped(o) {
		w.Ledger.SetManifestHash(n.Key, w.manifestHash(t))
	}
	if key.GroupKind == object.Job && outcome.Changed {
		w.Ledger.SetUnfinished(n.Key, true)
	}
	if len(n.ReadBy) > 0 {
		w.stamps.Store(key, meta.Annotations[object.StampAnnotation])
	}
	w.noteRestart(o, live, meta)
	if live != nil && outcome.Changed {
		w.warnOfRivals(t)
	}
	return outcome, nil
}

// DryRun returns the refusal that a write would meet, if any. It changes nothing.
func (w *Writer) DryRun(ctx context.Context, t Task) error {
	if err := w.discover(ctx, t.Node.Object); err != nil {
		return err
	}
	m := w.manifestWrite(t.Node, w.prepare(t), nil)
	m.write.DryRun = true
	_, err := m.apply(ctx)
	return err
}

// discover makes sure that a kind which seems to be missing really is. It fails only if the server can't say.
func (w *Writer) discover(ctx context.Context, o *object.Object) error {
	kind := o.GroupVersionKind()
	if _, served := w.Client.Kinds().Exact(kind); served {
		return nil
	}
	err := w.Client.RefreshVersion(ctx, kind.GroupVersion())
	if err != nil && kube.Classify(err).Cause == kube.Unavailable {
		return err
	}
	return nil
}

func (w *Writer) send(ctx context.Context, t Task, o *object.Object, live *kube.Meta) (*kube.Meta, error) {
	if w.Client.IsDryRun() {
		return w.rehearse(ctx, t, o, live)
	}
	return w.transmit(ctx, t, o, live)
}

// transmit writes a release's objects as Helm would, since server-side apply would break a later helm upgrade.
func (w *Writer) transmit(ctx context.Context, t Task, o *object.Object, live *kube.Meta) (*kube.Meta, error) {
	key := w.Client.Resolve(t.Node.Key)
	if w.Ledger.MergesSubjects(key) {
		return w.mergeBinding(ctx, t.Node, o)
	}
	if t.Node.Phase == plan.Plain {
		return w.manifestWrite(t.Node, o, live).send(ctx, live)
	}
	o = w.withOwnerKept(key, w.Ledger.Labelled(key, o, live), live)
	previous := t.Previous
	if previous != nil {
		// As it was written, so that the patch takes back the pull policy of what is no longer a build.
		previous = w.withBuilds(withoutPlaceholderCA(previous), w.Ledger.Notes().Builds)
	}
	return w.Client.Merge(ctx, kube.Write{Object: o, Manager: kube.HelmManager}, previous, live != nil)
}

// EnsureNamespace makes a namespace if it is missing, and returns nil if it wasn't.
func EnsureNamespace(ctx context.Context, client *kube.Client, namespace *object.Object) (*kube.Meta, error) {
	live, err := client.Get(ctx, object.KeyOf(namespace))
	if err == nil && live.GetDeletionTimestamp() != nil {
		return nil, kube.BeingDeleted(object.KeyOf(namespace))
	} else if err == nil {
		return nil, nil
	}
	unreadable := apierrors.IsForbidden(err)
	meta, err := client.Apply(ctx, kube.Write{Object: patch.WithoutNulls(namespace), Manager: kube.DeckManager})
	if apierrors.IsForbidden(err) && unreadable {
		return nil, nil // if it is missing, the first object in it will say so
	}
	return meta, err
}
