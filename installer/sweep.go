package installer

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

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/release"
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

func (w *sweep) run(ctx context.Context, c claims) error {
	c = w.spareReleases(c)
	if err := w.choose(ctx, c.entries); err != nil {
		return err
	}
	if err := w.addDerivedClaims(ctx); err != nil {
		return err
	}
	w.askAboutClaims()
	w.spareOwners()
	w.needsHome = w.unfinished
	// Each uninstall wraps the next, so that every pre-delete hook runs before any object goes.
	deleteObjects := func() error { return w.deleteWaves(ctx, finalized, storage) }
	for _, r := range c.releases {
		removal := release.Removal{
			Name: r.Name, Namespace: r.Namespace, NoHooks: r.NoHooks, DeleteObjects: deleteObjects,
			RunHook: func(o *object.Object) error { return w.runHook(ctx, o, r) },
		}
		deleteObjects = func() error {
			err := release.Uninstall(ctx, w.client, removal)
			if err == nil {
				w.ledger.forgetRelease(r)
			}
			return err
		}
	}
	if err := deleteObjects(); err != nil {
		return err
	}
	// What is left now is the delete hooks' own objects, and the namespaces.
	return w.deleteWaves(ctx, finalized, namespaces)
}

func (w *sweep) deleteWaves(ctx context.Context, first, last wave) error {
	for current := first; current <= last; current++ {
		var batches [][]target
		sources := map[string]int{}
		w.targets = slices.DeleteFunc(w.targets, func(t target) bool {
			if t.wave() != current || t.Hook && t.Source == "" && last != namespaces {
				return false
			}
			// A custom object's finalizer may need one of an earlier source, as a queue needs its broker.
			name := ""
			if current == finalized {
				name = t.Source
			}
			if _, seen := sources[name]; !seen {
				sources[name], batches = len(batches), append(batches, nil)
			}
			batches[sources[name]] = append(batches[sources[name]], t)
			return true
		})
		for _, batch := range slices.Backward(batches) {
			if current == definitions || current == namespaces {
				batch = slices.DeleteFunc(batch, func(t target) bool { return w.spareIfOccupied(ctx, t) })
			}
			if err := w.deleteBatch(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *sweep) deleteBatch(parent context.Context, batch []target) error {
	ctx, cancel := context.WithTimeout(parent, w.Timeout)
	defer cancel()
	if err := w.sendDeletes(ctx, batch); err != nil {
		if kube.Classify(err).Cause != kube.WebhookDown {
			return err
		}
		// The webhook that is in the way may be the deck's own, with its backend down.
		if err := errors.Join(w.deleteWaves(ctx, webhooks, webhooks), w.persist(ctx, func(ctx context.Context) error { return w.sendDeletes(ctx, batch) })); err != nil {
			return err
		}
	}
	// An object without finalizers is gone when its request returns, except for these two kinds.
	pending := slices.DeleteFunc(slices.Clone(batch), func(t target) bool {
		lingers := t.key.GroupKind == object.CRD || t.key.GroupKind == object.Namespace && !w.cluster.NoControllers
		return len(t.live.Finalizers) == 0 && !lingers
	})
	var stuck *object.Object
	told := time.AfterFunc(3*time.Second, func() { w.Info(fmt.Sprintf("waiting for %s to go", count(len(batch), "object"))) })
	defer told.Stop()
	err := w.client.Await(ctx, func(watches *kube.Watches) bool {
		for ; len(pending) > 0; pending = pending[1:] {
			t := pending[0]
			seen := watches.Get(kube.Query{Kind: t.key.GroupKind, Namespace: t.key.Namespace}, t.Name)
			if stuck = seen.Object; seen.Loading || seen.Exists() && seen.Object.GetUID() == t.live.UID {
				return false
			}
		}
		return true
	})
	if err != nil && parent.Err() == nil && stuck != nil {
		return fmt.Errorf("%s is still there after %s: %s. deck never strips a finalizer. Fix what should, and run the same command again",
			object.KeyOf(stuck), compact(w.Timeout), heldBy(stuck))
	} else if err != nil {
		return err
	}
	for _, t := range batch {
		w.ledger.forget(t.Key())
		w.Deleted = append(w.Deleted, t.key.String())
		w.homeDeleted = w.homeDeleted || t.key == object.Named(object.Namespace, "", w.deck.Namespace)
	}
	return nil
}

func heldBy(o *object.Object) string {
	for _, name := range []string{"NamespaceFinalizersRemaining", "NamespaceDeletionDiscoveryFailure", "NamespaceContentRemaining", "Terminating"} {
		if condition := object.FindCondition(o, name); condition.Status == "True" {
			return condition.Message
		}
	}
	return "it waits for the finalizer " + cmp.Or(strings.Join(o.GetFinalizers(), ", "), "kubernetes")
}

func (w *sweep) sendDeletes(ctx context.Context, batch []target) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(kube.Workers)
	for _, t := range batch {
		group.Go(func() error {
			if err := w.client.Delete(ctx, t.key, t.live.UID); err != nil {
				return fmt.Errorf("can't delete %s: %w", t.key, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// spareIfOccupied keeps a Namespace or a CRD that holds something which someone else made.
func (w *sweep) spareIfOccupied(ctx context.Context, t target) bool {
	var queries []kube.Query
	if t.key.GroupKind == object.CRD {
		crd, err := w.client.Get(ctx, t.key)
		if err != nil {
			w.keep(t.key, "it can't be read")
			return true
		}
		queries = append(queries, kube.Query{Kind: object.Defines(crd).Kind})
	}
	for _, r := range w.client.All() {
		if t.key.GroupKind == object.Namespace && r.Namespaced && r.Can("list") && r.Can("delete") && !slices.Contains(bookkeeping, r.Kind) {
			queries = append(queries, kube.Query{Kind: r.GroupKind(), Namespace: t.Name})
		}
	}
	reasons := make([]string, len(queries))
	var group errgroup.Group
	group.SetLimit(kube.Workers)
	for i, q := range queries {
		group.Go(func() error { reasons[i] = w.occupant(ctx, q); return nil })
	}
	_ = group.Wait() // no function returns an error
	reason := cmp.Or(reasons...)
	if reason == "" && w.needsHome && t.key == object.Named(object.Namespace, "", w.deck.Namespace) {
		reason = "it holds the inventory of what is kept"
	}
	if reason != "" {
		w.keep(t.key, reason)
		w.unfinished = w.unfinished || t.key.GroupKind == object.CRD || t.Name != w.deck.Namespace
	}
	return reason != ""
}

// bookkeeping holds the kinds that controllers write without marking them as theirs.
var bookkeeping = []string{"Event", "Endpoints", "Lease"}

func (w *sweep) occupant(ctx context.Context, q kube.Query) string {
	metas, err := w.client.ListMeta(ctx, q)
	if err != nil && kube.Classify(err).Cause != kube.UnknownKind {
		return fmt.Sprintf("its %s objects can't be listed", q.Kind.Kind)
	}
	for _, meta := range metas {
		key := object.Named(q.Kind, meta.Namespace, meta.Name)
		switch {
		case meta.DeletionTimestamp != nil, len(meta.OwnerReferences) > 0 && q.Kind != object.Claim:
		case meta.Namespace == w.deck.Namespace && meta.Labels[inventory.Label] == inventory.Name(w.deck.Name, w.deck.Instance):
		case q.Kind == object.ServiceAccount && meta.Name == "default", q.Kind == object.ConfigMap && meta.Name == "kube-root-ca.crt":
		case q.Kind == object.Secret && meta.Annotations["kubernetes.io/service-account.name"] != "":
		case w.ledger.get(key).Name != "":
			return "it holds " + key.String() + ", which is kept"
		default:
			return "it holds " + key.String() + ", which deck didn't make"
		}
	}
	return ""
}

// runHook writes one object of a release's delete hook, and waits for it if it runs.
func (w *sweep) runHook(parent context.Context, o *object.Object, of inventory.Release) error {
	key := w.client.Resolve(object.KeyOf(o))
	o.SetNamespace(key.Namespace)
	runs := object.RunsToCompletion(key.GroupKind)
	if runs && w.cluster.NoPods {
		w.Info(fmt.Sprintf("the hook %s is skipped: this cluster runs no pods", key))
		return nil
	}
	ctx, cancel := context.WithTimeout(parent, w.Timeout)
	defer cancel()
	query, watches := kube.Query{Kind: key.GroupKind, Namespace: key.Namespace, Name: key.Name}, w.client.Watch(ctx)
	if runs {
		if err := w.client.DeleteAndWait(ctx, key); err != nil {
			return err
		}
		watches.Ready(ctx, query)
	}
	var meta *kube.Meta
	err := w.persist(ctx, func(ctx context.Context) (err error) {
		meta, err = w.client.Merge(ctx, kube.Write{Object: o, Manager: kube.HelmManager}, nil, false)
		return err
	})
	if err != nil {
		return err
	}
	w.targets = append(w.targets, target{inventory.Entry{Name: key.Name, Hook: true, Release: releaseID(of)}, key, meta})
	for runs {
		if seen := watches.Get(query, key.Name); seen.Reflects(meta.ResourceVersion) {
			if status := object.Completion(seen.Object); status.Ready {
				break
			} else if status.Failed {
				err = errors.New(status.Reason)
			}
		}
		if err == nil {
			select {
			case <-watches.Signal:
				continue
			case <-ctx.Done():
				err = fmt.Errorf("hasn't completed after %s", compact(w.Timeout))
			}
		}
		return fmt.Errorf("the hook %s %w %s", key, err, strings.Join(diagnose.Object(parent, w.client, key).Lines, ", "))
	}
	return nil
}
