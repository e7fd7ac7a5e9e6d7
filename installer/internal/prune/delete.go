package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/words"
)

// wave is a place in the order of deletion. Whatever a finalizer may need outlives the objects that carry one.
type wave int

const (
	finalized wave = iota
	definitions
	webhooks
	workloads
	plumbing
	storage
	namespaces
)

func (t target) wave() wave {
	switch kind := t.key.GroupKind; {
	case kind == object.Namespace:
		return namespaces
	case kind == object.CRD:
		return definitions
	case kind == object.Claim || kind == object.Volume:
		return storage
	case !object.BuiltIn(kind.Group) || slices.ContainsFunc(t.live.Finalizers, isForeignFinalizer):
		return finalized
	case object.IsWebhookConfiguration(kind) || kind == object.APIService:
		return webhooks
	case object.IsWorkload(kind):
		return workloads
	}
	return plumbing
}

func isForeignFinalizer(name string) bool {
	return !strings.Contains(name, "kubernetes.io/") && name != metav1.FinalizerDeleteDependents && name != metav1.FinalizerOrphanDependents
}

func (s *sweep) deleteWaves(ctx context.Context, first, last wave) error {
	for current := first; current <= last; current++ {
		due := s.takeTargets(func(t target) bool { return t.wave() == current })
		batches := [][]target{due}
		switch current {
		case finalized:
			// A custom object's finalizer may need one of an earlier source, as a queue needs its broker.
			batches = bySource(due)
			slices.Reverse(batches)
		case storage:
			batches[0] = s.holdBackUsed(ctx, due)
		case definitions, namespaces:
			batches[0] = s.spareOccupied(ctx, due)
		}
		for _, batch := range batches {
			if err := s.deleteBatch(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// bySource groups targets, in the order in which their sources first appear.
func bySource(targets []target) (groups [][]target) {
	index := map[string]int{}
	for _, t := range targets {
		if _, seen := index[t.Source]; !seen {
			index[t.Source] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[t.Source]] = append(groups[index[t.Source]], t)
	}
	return groups
}

func (s *sweep) deleteBatch(parent context.Context, batch []target) error {
	if len(batch) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(parent, s.Timeout)
	defer cancel()
	batch, err := s.judgeAgain(ctx, batch)
	if err != nil {
		return err
	}
	err = s.sendDeletes(ctx, batch)
	if err != nil && kube.Classify(err).Cause == kube.WebhookDown {
		// The webhook that is in the way may be the deck's own, with its backend down.
		webhooksErr := s.deleteWaves(ctx, webhooks, webhooks)
		err = s.Client.Persist(ctx, func(ctx context.Context) error { return s.sendDeletes(ctx, batch) })
		err = errors.Join(webhooksErr, err)
	}
	if err != nil {
		return err
	}
	stuck, err := s.awaitGone(ctx, batch)
	if err != nil && parent.Err() == nil && stuck != nil {
		return fmt.Errorf("%s is still there after %s: %s. deck never strips a finalizer. Get its controller running, with deck get if the deck has it, and run the same command again",
			object.KeyOf(stuck), words.Duration(s.Timeout), heldBy(stuck))
	} else if err != nil {
		return err
	}
	for _, t := range batch {
		s.Ledger.Forget(t.Key())
		s.Deleted = append(s.Deleted, t.key.String())
		s.homeDeleted = s.homeDeleted || t.key == s.Ledger.Home()
	}
	return nil
}

// awaitGone waits until a batch has gone. With an error, it returns the object that it was waiting for, if it has seen that.
func (s *sweep) awaitGone(ctx context.Context, batch []target) (stuck *object.Object, err error) {
	// An object without finalizers is gone when its request returns, except for these two kinds.
	pending := slices.DeleteFunc(slices.Clone(batch), func(t target) bool {
		lingers := t.key.GroupKind == object.CRD || t.key.GroupKind == object.Namespace && !s.NoControllers
		return len(t.live.Finalizers) == 0 && !lingers
	})
	notice := time.AfterFunc(3*time.Second, func() { s.Info(fmt.Sprintf("waiting for %s to go", words.Count(len(batch), "object"))) })
	defer notice.Stop()
	err = s.Client.Await(ctx, func(view *kube.View) bool {
		for ; len(pending) > 0; pending = pending[1:] {
			t := pending[0]
			seen := view.Get(kube.Siblings(t.key), t.Name)
			stuck = seen.Object
			if seen.Loading || seen.Exists() && seen.Object.GetUID() == t.live.UID {
				return false
			}
		}
		return true
	})
	return stuck, err
}

func heldBy(o *object.Object) string {
	for _, name := range []string{"NamespaceFinalizersRemaining", "NamespaceDeletionDiscoveryFailure", "NamespaceContentRemaining", "Terminating"} {
		if condition := object.FindCondition(o, name); condition.Status == "True" {
			return condition.Message
		}
	}
	return "it waits for the finalizer " + cmp.Or(strings.Join(o.GetFinalizers(), ", "), "kubernetes")
}

// sendDeletes leaves the deck's namespace to the last, since the inventory and the lease go with it.
func (s *sweep) sendDeletes(ctx context.Context, batch []target) error {
	home := slices.IndexFunc(batch, func(t target) bool { return t.key == s.Ledger.Home() })
	if home < 0 {
		return s.sendTogether(ctx, batch)
	}
	if err := s.sendTogether(ctx, slices.Concat(batch[:home], batch[home+1:])); err != nil {
		return err
	}
	if err := s.Lease.Abandon(ctx); err != nil {
		return err
	}
	return s.sendTogether(ctx, batch[home:home+1])
}

func (s *sweep) sendTogether(ctx context.Context, batch []target) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(kube.Workers)
	for _, t := range batch {
		group.Go(func() error {
			if err := s.Client.Delete(ctx, t.key, t.live.UID); err != nil {
				return fmt.Errorf("can't delete %s: %w", t.key, err)
			}
			return nil
		})
	}
	return group.Wait()
}
