package prune

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/deletion"
)

// Discarder deletes single objects in the midst of a run. Nobody is asked there, so no claim or volume goes with them.
type Discarder struct {
	Client *kube.Client
	Ledger *inventory.Ledger
	Info   func(message string)
}

// ByPolicy deletes a hook's object as its delete policy asks, and waits until it has gone. One that others have too,
// or on which data depends, stays, and the hook is written over it.
func (d Discarder) ByPolicy(ctx context.Context, key object.Key) error {
	key = d.Client.Resolve(key)
	live, err := d.Client.Get(ctx, key)
	if kube.IsNotServed(err) || apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("can't delete %s: %w", key, err)
	}
	facts := deletion.Facts{Maker: d.Ledger.MakerOnceWritten(key, live), Needed: d.whoNeeds(key, live), Doubt: doubtOf(d.Ledger)}
	verdict, err := d.discard(ctx, live, facts, false)
	if err != nil {
		return err
	}
	if verdict.Action != deletion.Delete {
		d.Info(fmt.Sprintf("%s is kept despite its hook's delete policy: %s", key, verdict.Reason))
		return nil
	}
	return d.Client.AwaitGone(ctx, live)
}

// ToRunAgain deletes a Job or Pod if it is deck's, and waits until it has gone. Another deck that has it loses nothing,
// since it is made anew.
func (d Discarder) ToRunAgain(ctx context.Context, live *object.Object) (deleted bool, err error) {
	verdict, err := d.discard(ctx, live, deletion.Facts{Maker: d.Ledger.MakerOnceWritten(object.KeyOf(live), live)}, true)
	if err != nil || verdict.Action != deletion.Delete {
		return false, err
	}
	return true, d.Client.AwaitGone(ctx, live)
}

// PodOf deletes a pod if its StatefulSet is deck's, and leaves it to that to make it anew.
func (d Discarder) PodOf(ctx context.Context, pod, set *object.Object) (deleted bool, err error) {
	verdict, err := d.discard(ctx, pod, deletion.Facts{Maker: d.Ledger.MakerOnceWritten(object.KeyOf(set), set)}, true)
	return err == nil && verdict.Action == deletion.Delete, err
}

// whoNeeds says who has a hook's object for more than that hook, or returns "".
func (d Discarder) whoNeeds(key object.Key, live *object.Object) string {
	entry := d.Ledger.Get(key)
	if other, shared := d.Ledger.SharesObject(key); shared && !other.HasAsHookOf(entry.Release) {
		return hasItToo(other)
	}
	if release := d.Ledger.ForeignRelease(live); release != "" {
		return "it belongs to the Helm release " + release
	}
	if entry.Release == "" {
		return "another source has it too"
	}
	return ""
}

// discard adds the facts about data, and deletes an object if the rule allows. With detach, the data that depends on
// the object is taken off it, and so is no reason to keep it.
func (d Discarder) discard(ctx context.Context, live *object.Object, facts deletion.Facts, detach bool) (deletion.Verdict, error) {
	key := object.KeyOf(live)
	facts.HoldsData = object.HoldsData(key.GroupKind)
	if verdict := deletion.Decide(facts); verdict.Action != deletion.Delete {
		return verdict, nil
	}
	lineage, err := traceLineage(ctx, d.Client, []target{{key: key}})
	if err != nil {
		return deletion.Verdict{}, fmt.Errorf("can't find out which claims would go with %s: %w", key, err)
	}
	// A second owner is no safeguard, since it may be being replaced too.
	held := slices.DeleteFunc(lineage.holders, func(h holder) bool { return !h.descendsFrom(key) })
	blind := slices.IndexFunc(lineage.blindSpots, func(b blindSpot) bool { return b.covers(target{key: key}) })
	switch {
	case detach:
		err = d.detach(ctx, live, held)
	case len(held) > 0:
		facts.Needed = held[0].key.String() + " depends on it"
	case blind >= 0:
		facts.Doubt = "deck can't tell whether it owns " + lineage.blindSpots[blind].what
	}
	verdict := deletion.Decide(facts)
	switch {
	case err != nil, verdict.Action != deletion.Delete:
	case blind >= 0:
		err = d.deleteWithPodsAlone(ctx, live)
	default:
		err = d.Client.Delete(ctx, key, live.GetUID())
	}
	if err != nil {
		return deletion.Verdict{}, fmt.Errorf("can't delete %s: %w", key, err)
	}
	return verdict, nil
}

// detach cuts each line of owners right below an object and its pods. An owner in between stays with its claim, since
// its controller would put back a reference that was taken off the claim itself.
func (d Discarder) detach(ctx context.Context, live *object.Object, held []holder) error {
	line := map[object.Key]bool{}
	going := []metav1.Object{live}
	for _, h := range held {
		line[h.key] = true
		for _, owner := range h.ancestors {
			if owner.key.GroupKind == object.Pod && metav1.IsControlledBy(owner.live, live) {
				going = append(going, owner.live)
			} else if owner.live.UID != live.GetUID() {
				line[owner.key] = true
			}
		}
	}
	for key := range line {
		detached, err := d.Client.RemoveOwners(ctx, key, going)
		if err != nil {
			return fmt.Errorf("data would go with it, since %s can't be taken off it: %w", key, err)
		}
		if detached {
			d.Info(fmt.Sprintf("%s no longer belongs to %s, which is replaced, so that no data is lost", key, object.KeyOf(live)))
		}
	}
	return nil
}

// deleteWithPodsAlone is for a Job or Pod whose dependents deck can't see. All of them stay, but for a Job's pods.
func (d Discarder) deleteWithPodsAlone(ctx context.Context, live *object.Object) error {
	key := object.KeyOf(live)
	if key.GroupKind == object.Pod {
		return d.deletePodAlone(ctx, live)
	}
	pods, err := d.Client.List(ctx, kube.Query{Kind: object.Pod, Namespace: key.Namespace})
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if err := d.Client.Orphan(ctx, key, live.GetUID()); err != nil {
		return err
	}
	for _, pod := range pods {
		if !metav1.IsControlledBy(pod, live) {
			continue
		}
		if err := d.deletePodAlone(ctx, pod); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// deletePodAlone lets the dependents of a pod with an ephemeral volume go, since that claim would block its successor.
func (d Discarder) deletePodAlone(ctx context.Context, pod *object.Object) error {
	isEphemeral := func(volume map[string]any) bool { return volume["ephemeral"] != nil }
	if slices.ContainsFunc(object.Maps(pod.Object, "spec", "volumes"), isEphemeral) {
		return d.Client.Delete(ctx, object.KeyOf(pod), pod.GetUID())
	}
	return d.Client.Orphan(ctx, object.KeyOf(pod), pod.GetUID())
}
