// Package apply writes one object of a deck, unless the inventory shows that there is nothing to do.
package apply

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
)

// Writer writes the objects of one deck. It is safe for concurrent use.
type Writer struct {
	Client   *kube.Client
	Existing *kube.Existing
	Ledger   *inventory.Ledger
	// Images maps the full names of locally built images to their IDs.
	Images map[string]string
	Info   func(message string)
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
}

// Write brings one object to what the deck says, and notes that in the ledger.
func (w *Writer) Write(ctx context.Context, t Task) (Outcome, error) {
	n := t.Node
	if err := w.discover(ctx, n.Object); err != nil {
		return Outcome{}, err
	}
	if n.Phase == plan.Ensure {
		made, err := EnsureNamespace(ctx, w.Client, n.Object)
		if made != nil {
			w.Ledger.Wrote(n.Key, "", made)
		}
		return Outcome{Changed: made != nil}, err
	}
	key, o := w.Client.Resolve(n.Key), w.prepare(t)
	live, err := w.Existing.Lookup(ctx, key)
	unreadable := errors.Is(err, kube.ErrUnknown)
	if err != nil && !unreadable {
		return Outcome{}, err
	}

	hash, entry := object.Hash(o), w.Ledger.Get(n.Key)
	writtenBefore := entry.Hash == hash && entry.ResourceVersion != "" && !n.Shared && !n.Phase.IsHook() && !unreadable
	runs := object.RunsToCompletion(key.GroupKind)
	switch {
	case writtenBefore && live == nil && object.HasTTL(o):
		return Outcome{Finished: true}, nil
	case writtenBefore && live != nil && live.ResourceVersion == entry.ResourceVersion && !runs:
		return Outcome{ResourceVersion: live.ResourceVersion}, nil
	case live != nil && runs:
		if err := w.deleteIfStale(ctx, key, o, n.Phase.IsHook()); err != nil {
			return Outcome{}, err
		}
	}

	meta, err := w.send(ctx, t, o, live != nil)
	if key.GroupKind == object.Job && !entry.Found && len(kube.ImmutableFields(err)) > 0 {
		if err := w.Client.DeleteAndWait(ctx, key); err != nil {
			return Outcome{}, err
		}
		w.Info(fmt.Sprintf("%s has changed, so it runs again", key))
		meta, err = w.send(ctx, t, o, live != nil)
	}
	if err != nil {
		return Outcome{}, err
	}
	if meta.DeletionTimestamp != nil {
		return Outcome{}, kube.BeingDeleted(key)
	}
	w.Ledger.Wrote(n.Key, hash, meta)
	return Outcome{ResourceVersion: meta.ResourceVersion, Changed: live == nil || live.ResourceVersion != meta.ResourceVersion}, nil
}

// DryRun returns the refusal that a write would meet, if any. It changes nothing.
func (w *Writer) DryRun(ctx context.Context, t Task) error {
	if err := w.discover(ctx, t.Node.Object); err != nil {
		return err
	}
	_, err := w.Client.Apply(ctx, kube.Write{Object: w.prepare(t), Manager: kube.DeckManager, DryRun: true})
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

// send writes a release's objects as Helm would, since server-side apply would break a later helm upgrade.
func (w *Writer) send(ctx context.Context, t Task, o *object.Object, exists bool) (*kube.Meta, error) {
	if t.Node.Phase == plan.Plain {
		return w.Client.Apply(ctx, kube.Write{Object: o, Manager: kube.DeckManager})
	}
	previous := t.Previous
	if previous != nil {
		previous = withoutPlaceholderCA(previous)
	}
	return w.Client.Merge(ctx, kube.Write{Object: o, Manager: kube.HelmManager}, previous, exists)
}

// deleteIfStale deletes a Job or Pod that has to run again: a hook's, one that failed, or one with an older image.
func (w *Writer) deleteIfStale(ctx context.Context, key object.Key, wanted *object.Object, hook bool) error {
	live, err := w.Client.Get(ctx, key)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil || w.Ledger.Get(key).Found {
		return err
	}
	olderImage := live.GetAnnotations()[imagesAnnotation] != wanted.GetAnnotations()[imagesAnnotation]
	if hook || olderImage || object.StatusOf(live, false).Failed {
		return w.Client.DeleteAndWait(ctx, key)
	}
	return nil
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
	meta, err := client.Apply(ctx, kube.Write{Object: namespace, Manager: kube.DeckManager})
	if apierrors.IsForbidden(err) && unreadable {
		return nil, nil // if it is missing, the first object in it will say so
	}
	return meta, err
}
