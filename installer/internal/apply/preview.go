package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/diff"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/installer/internal/plan"
)

// preview holds what a Writer with a dry run's client has found.
type preview struct {
	// effects maps an object.Key to its *diff.Effect.
	effects sync.Map
	// silent maps a kube.Query to why its objects can't be tried, since each call of a webhook that is down may take seconds.
	silent sync.Map
}

// Effect returns what the writes so far would do to an object, or nil if they would leave it as it is.
func (w *Writer) Effect(key object.Key) *diff.Effect {
	stored, _ := w.preview.effects.Load(w.Client.Resolve(key))
	effect, _ := stored.(*diff.Effect)
	return effect
}

// Preview is Write for a client that makes dry runs. It takes the same decisions, and leaves their outcome to Effect.
// Namespaces and CRDs have to come first, then config, and the copies of one object one after another.
func (w *Writer) Preview(ctx context.Context, t Task) error {
	key := w.Client.Resolve(t.Node.Key)
	if t.Node.Phase == plan.Ensure {
		live, err := w.Existing.Lookup(ctx, key)
		if live == nil && err == nil && w.Effect(key) == nil {
			w.preview.effects.Store(key, &diff.Effect{Key: key, Node: t.Node, After: t.Node.Object})
		}
		return nil
	}
	outcome, err := w.Write(ctx, t)
	effect := w.Effect(key)
	switch {
	case outcome.Kept:
		w.preview.effects.Delete(key)
	case err != nil && (effect == nil || effect.Refusal == nil):
		return fmt.Errorf("can't tell what would become of %s: %w", key, err)
	}
	return ctx.Err()
}

// rehearse is send for a dry run. Where the server can't say yet, it goes by deck's own merge, and returns no error.
func (w *Writer) rehearse(ctx context.Context, t Task, o *object.Object, live *kube.Meta) (*kube.Meta, error) {
	key, entry := w.Client.Resolve(t.Node.Key), w.Ledger.Get(t.Node.Key)
	effect := &diff.Effect{Key: key, Node: t.Node, Unedited: entry.Hash == object.Hash(o) && !t.Node.Phase.IsHook(), Rivals: w.rivals(t)}
	effect.SameManifest = effect.Unedited || entry.ManifestHash() == w.manifestHash(t) && !t.Node.Phase.IsHook()
	effect.Before, effect.Unreadable = w.readBefore(ctx, key, o)
	effect.Replaced = effect.Before != nil && (w.Client.WouldDelete(key) || effect.Before.GetDeletionTimestamp() != nil)
	effect.Unchecked = w.whyUnchecked(key)

	var results []*object.Object
	var err error
	if effect.Unchecked == "" && !effect.Replaced {
		_, err = w.transmit(ctx, t, o, live)
		results = w.Client.TakeResults(key)
		effect.Unchecked, effect.Refusal = w.sortRefusal(key, err)
	}
	earlier := w.Effect(key)
	switch {
	case effect.Before == nil && earlier == nil:
		effect.After = patch.WithoutNulls(patch.Normal(o)) // without the server's defaults
	case earlier != nil && earlier.Node != t.Node:
		effect.After = w.estimate(t, o, earlier.After) // the server knows nothing of that copy's write
		effect.Estimated = true
	case err != nil || effect.Unchecked != "" || effect.Replaced:
		effect.After = w.estimate(t, o, effect.Before)
		effect.Estimated = true
	default:
		effect.After = finalResult(effect.Before, results)
	}
	w.preview.effects.Store(key, effect)
	if effect.Action() == "" {
		w.preview.effects.Delete(key)
	}
	meta := kube.MetaOf(effect.After)
	meta.DeletionTimestamp = nil
	if effect.Refusal != nil && effect.Action() != "" {
		return nil, effect.Refusal
	}
	return meta, nil
}

// readBefore returns the live object in the version of a manifest, if that is served yet, or nil.
func (w *Writer) readBefore(ctx context.Context, key object.Key, o *object.Object) (live *object.Object, unreadable bool) {
	if meta, err := w.Existing.Lookup(ctx, key); meta == nil && err == nil {
		return nil, false
	}
	live, err := w.Client.Live(ctx, kube.Write{Object: o})
	if kube.IsNotServed(err) {
		live, err = w.Client.Get(ctx, key)
	}
	if err != nil {
		return nil, !apierrors.IsNotFound(err)
	}
	return live, false
}

// whyUnchecked says why the server's answer would be beside the point, or returns "".
func (w *Writer) whyUnchecked(key object.Key) string {
	if namespace := w.Effect(object.Named(object.Namespace, "", key.Namespace)); namespace != nil && namespace.Before == nil {
		return "its namespace is yet to be made"
	}
	if _, changes := w.preview.silent.Load(kube.Query{Kind: key.GroupKind}); changes {
		return "its CRD is part of this change"
	}
	reason, _ := w.preview.silent.Load(kube.Siblings(key))
	text, _ := reason.(string)
	return text
}

// NoteDefinitions must be called between the previews of the CRDs and those of their objects.
func (w *Writer) NoteDefinitions() {
	w.preview.effects.Range(func(_, value any) bool {
		if effect := value.(*diff.Effect); effect.Key.GroupKind == object.CRD {
			w.preview.silent.Store(kube.Query{Kind: object.Defines(effect.After).Kind}, "")
		}
		return true
	})
}

// sortRefusal tells a refusal that a real run would meet too from one that may have passed by then, or is only the dry run's.
func (w *Writer) sortRefusal(key object.Key, err error) (unchecked string, refusal error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return "", nil
	}
	switch class := kube.Classify(err); {
	case class.Cause == kube.WebhookDown:
		unchecked = strings.Join(strings.Fields("the webhook "+class.Subject+" doesn't answer"), " ")
		w.preview.silent.Store(kube.Siblings(key), unchecked)
	case class.Cause == kube.UnknownKind && !object.BuiltIn(key.Group):
		unchecked = "its kind isn't served yet"
	case class.Cause == kube.Missing && !apierrors.IsNotFound(err), class.Cause == kube.Missing && !strings.HasPrefix(class.Subject, "namespaces"):
		unchecked = "it needs something that isn't there yet: " + class.Subject
	case class.Cause == kube.Unavailable:
		unchecked = "the server can't say now: " + err.Error()
	case strings.Contains(err.Error(), "does not support dry run"):
		unchecked = "a webhook doesn't take dry runs"
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		unchecked = "you may not write it"
	default:
		refusal = err
	}
	return unchecked, refusal
}

// estimate merges a manifest into an object as its write would, but for the server's defaults and its webhooks.
func (w *Writer) estimate(t Task, o, live *object.Object) *object.Object {
	wanted := patch.WithoutNulls(patch.Normal(o))
	if live == nil {
		return wanted
	}
	var merged *object.Object
	var err error
	switch {
	case t.Node.Phase == plan.Plain:
		merged, err = w.manifestWrite(t.Node, o, kube.MetaOf(live)).result(live)
	case t.Previous != nil:
		merged, err = patch.Merge(live, wanted, patch.OutlineOf(patch.Normal(t.Previous)))
	default:
		merged, err = patch.Merge(live, wanted)
	}
	if err != nil {
		return wanted
	}
	return merged
}

// finalResult returns what some dry runs come to. Each began with the live object, and the last made the whole edit.
func finalResult(live *object.Object, results []*object.Object) *object.Object {
	if len(results) == 0 {
		return live
	}
	last := results[len(results)-1]
	// A patch of a custom object leaves these two to server-side apply, which has been tried first.
	if !object.BuiltIn(object.KeyOf(last).Group) {
		last.SetFinalizers(results[0].GetFinalizers())
		last.SetOwnerReferences(results[0].GetOwnerReferences())
	}
	return last
}
