package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck/installer/internal/apply"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/words"
)

// renderings puts what charts render against the cluster into a run's plan and its ledger, for an install or a diff.
type renderings struct {
	writer *apply.Writer
	deck   *Deck
	// previous holds the releases' objects as their last revisions had them.
	previous map[plan.ID]*object.Object
}

func newRenderings(deck *Deck, writer *apply.Writer) *renderings {
	return &renderings{writer: writer, deck: deck, previous: map[plan.ID]*object.Object{}}
}

func (r *renderings) taskFor(n *plan.Node) apply.Task {
	if n.Phase == plan.Ensure {
		return apply.Task{Node: n}
	}
	return apply.Task{Node: n, Chart: r.deck.chartOf(n), Previous: r.previous[n.ID]}
}

// chartToInstall returns a source's chart, with the reasons that its upgrade hooks may have to run again.
func (r *renderings) chartToInstall(source int) release.Chart {
	chart, notes := r.deck.Charts[source], r.writer.Ledger.Notes()
	for _, image := range chart.UpgradeHooks.Images {
		if ref := notes.Builds[image]; ref != "" {
			chart.HookInputs += ref + "\n"
		}
	}
	for _, use := range chart.UpgradeHooks.Uses {
		if pin, isPinned := r.writer.Pins[use.Name()]; isPinned {
			chart.HookInputs += pin.Digest + "\n"
		}
	}
	if reruns := notes.Reruns[r.deck.Order.Stages[source].Name]; reruns > 0 && chart.UpgradeHooks.Run {
		chart.HookInputs += fmt.Sprintln(reruns)
	}
	return chart.Chart
}

// record stores a rendering's objects before any is written, unless one is another release's. Any goroutine may call it.
func (r *renderings) record(ctx context.Context, chart release.Chart, taken rendering) error {
	if err := r.catchUpWithOthers(ctx, taken); err != nil {
		return err
	}
	for _, key := range taken.manifest {
		if err := r.checkOwner(ctx, chart, key, taken.rivals[key]); err != nil {
			return err
		}
	}
	r.warnOfTakeovers(ctx, chart, taken.records.Entries)
	return recordUncontested(ctx, r.writer, taken.records, taken.demands)
}

// catchUpWithOthers reads an instance's objects, and then the inventories. So it knows whose each of them is.
func (r *renderings) catchUpWithOthers(ctx context.Context, taken rendering) error {
	if r.writer.Ledger.Deck.Instance == "" {
		return nil
	}
	var keys []object.Key
	for _, entry := range taken.records.Entries {
		keys = append(keys, entry.Key())
	}
	if err := r.writer.Existing.Preload(ctx, keys); err != nil {
		return err
	}
	return r.writer.Ledger.RereadOthers(ctx)
}

// warnOfTakeovers names what someone made by hand, and the release is about to make its own.
func (r *renderings) warnOfTakeovers(ctx context.Context, chart release.Chart, entries []inventory.Entry) {
	var adopted, replaced []string
	for _, entry := range entries {
		if entry.Release != chart.ID() {
			continue
		}
		live, _ := r.writer.Existing.Lookup(ctx, entry.Key()) // Record reports a failure
		switch {
		case live == nil || live.DeletionTimestamp != nil || !r.writer.Ledger.TakesOver(entry, live):
		case entry.Hook:
			replaced = append(replaced, entry.Key().String())
		default:
			adopted = append(adopted, entry.Key().String())
		}
	}
	warn := func(format string, names []string) {
		if len(names) > 0 {
			r.deck.Warn(fmt.Sprintf(format, chart.ID(), words.Some(names, 3)))
		}
	}
	warn("the Helm release %s takes over what deck didn't make, and deck remove will delete it: %s.", adopted)
	warn("hooks of the Helm release %s replace what deck didn't make, as with helm: %s.", replaced)
}

// checkOwner refuses an object of another release. One without Helm's marks, as Getdeck left them, is adopted.
func (r *renderings) checkOwner(ctx context.Context, chart release.Chart, key object.Key, rival string) error {
	const advice = "Leave it out of one of them, or add --take-ownership to helmArgs"
	if chart.TakeOwnership {
		return nil
	}
	if rival != "" {
		return fmt.Errorf("%s also belongs to the Helm release %s. %s", key, rival, advice)
	}
	live, err := r.writer.Existing.Lookup(ctx, key)
	if errors.Is(err, kube.ErrUnknown) {
		return nil
	} else if live == nil {
		return err
	}
	ledger := r.writer.Ledger
	owner := ledger.ForeignRelease(live)
	if owner == "" || owner == chart.ID() || ledger.SharesAsInstance(r.writer.Client.Resolve(key)) {
		return nil
	}
	// What this deck has shared keeps the marks of an instance that has gone.
	if entry := ledger.Get(key); entry.Digest != "" && entry.UID == inventory.ShortUID(live) && !ledger.HasRelease(ctx, owner) {
		return nil
	}
	return fmt.Errorf("%s exists, and belongs to the Helm release %s. %s", key, owner, advice)
}

// rendering is what record needs to know of the plan that holds a chart's real objects.
type rendering struct {
	records inventory.Records
	// manifest holds the release's objects but its hooks, and rivals those that another release of the deck has too.
	manifest []object.Key
	rivals   map[object.Key]string
	demands  []demand
}

// take plans the deck again with what a chart has rendered. Nothing else may use the plan meanwhile.
func (r *renderings) take(source int, entries []plan.Entry, previous []*object.Object) (rendering, error) {
	deck := r.deck
	deck.Input.Sources[source].Entries = deck.PrepareEntries(source, entries)
	if err := deck.Replan(); err != nil {
		return rendering{}, err
	}
	chart, stage := &deck.Charts[source], deck.Order.Stages[source]
	chart.rendered = true
	chart.existed = previous != nil

	taken := rendering{records: deck.recordsFor(stage.Name), rivals: deck.rivalsOf(source)}
	taken.demands = deck.demands(r.writer.Ledger, func(other *plan.Stage) bool { return other == stage })
	stays := map[object.Key]bool{}
	for _, n := range stage.Nodes {
		if n.Phase == plan.Main {
			taken.manifest = append(taken.manifest, n.Key)
			stays[n.Key] = true
		}
	}
	// What has left the release is recorded too, so that it is pruned even if plain Helm installed it.
	var left []inventory.Entry
	for _, o := range previous {
		key := placedKey(o, chart.Namespace, deck.Order)
		if stays[key] {
			r.previous[plan.ID{Key: key, Phase: plan.Main, Owner: stage.Name}] = o
		} else if !r.writer.Ledger.Has(key) {
			entry := inventory.EntryFor(key, stage.Name)
			entry.Release = chart.ID()
			left = append(left, entry)
		}
	}
	taken.records.Entries = append(left, taken.records.Entries...)
	return taken, nil
}

// placedKey returns the key that an object of a stored release has in the cluster.
func placedKey(o *object.Object, namespace string, order *plan.Plan) object.Key {
	key := object.KeyOf(o)
	if namespaced, known := order.Scopes[key.GroupKind]; known && !namespaced || object.ClusterScoped(key.GroupKind) {
		key.Namespace = ""
	} else if key.Namespace == "" {
		key.Namespace = namespace
	}
	return key
}
