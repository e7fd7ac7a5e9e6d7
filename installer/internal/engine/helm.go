package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/installer/internal/schedule"
	"github.com/getdeck/deck/internal/words"
)

// helmBridge runs Helm for one chart, on a goroutine of its own, and hands what Helm would write to the scheduler.
type helmBridge struct {
	// ctx is the run's, since Helm passes none on.
	ctx    context.Context
	engine *engine
	source int
	chart  release.Chart
	// resume gets one value for each step that was offered, so sending to it never blocks.
	resume chan struct{}
}

func newHelmBridge(ctx context.Context, e *engine, source int) *helmBridge {
	return &helmBridge{ctx: ctx, engine: e, source: source, chart: e.chartToInstall(source), resume: make(chan struct{}, 1)}
}

func (b *helmBridge) run() {
	err := b.install()
	b.engine.inbox.send(schedule.HelmReturned{Source: b.source, Err: err})
}

func (b *helmBridge) install() error {
	if !b.chart.TemplateOnly {
		return b.chart.Install(b.ctx, b.engine.Client, b.turn(), b)
	}
	b.Busy(b.chart.StillRendering())
	entries, err := b.chart.Template(b.ctx, b.engine.Client)
	if err != nil {
		return err
	}
	b.Busy("")
	if err := b.Rendered(entries, nil); err != nil {
		return err
	}
	return b.Apply(plan.Main, 0, len(entries))
}

// turn has no timeout, since the scheduler keeps the source's time.
func (b *helmBridge) turn() release.Turn {
	deck := b.engine.Ledger.Deck
	waiting := func(what, refusal string) {
		b.engine.Info("waiting for " + what)
		b.Busy(refusal)
	}
	return release.Turn{Holder: release.Holder{Namespace: deck.Namespace, Lease: inventory.Name(deck.Name, deck.Instance)}, Waiting: waiting}
}

// Busy notes the cause to give if the source's time runs out now.
func (b *helmBridge) Busy(with string) {
	// If the run is over, nobody wants the cause any more.
	_ = b.engine.call(b.ctx, func() { b.engine.state.Sources[b.source].Helm.Problem = with })
}

// Overtaken takes back what the run had assumed of a release before another client worked on it.
func (b *helmBridge) Overtaken() error {
	b.engine.Existing.Expire()
	var records inventory.Records
	err := b.engine.call(b.ctx, func() { records = b.engine.takeBack(b.source) })
	if err != nil {
		return err
	}
	return b.engine.Ledger.Record(b.ctx, records, b.engine.Existing)
}

// takeBack forgets a rendering that wasn't stored, and returns what to record anew. It runs on the loop's goroutine.
func (e *engine) takeBack(source int) inventory.Records {
	chart, name := &e.deck.Charts[source], e.deck.Order.Stages[source].Name
	maps.DeleteFunc(e.previous, func(id plan.ID, _ *object.Object) bool { return id.Owner == name })
	if !chart.rendered || chart.existed {
		return inventory.Records{}
	}
	// The release was recorded as this deck's making, and it is the other client that has made it.
	chart.existed = true
	e.Ledger.ForgetRelease(inventory.Release{Name: chart.Name, Namespace: chart.Namespace})
	return inventory.Records{Releases: e.deck.recordsFor(name).Releases}
}

// Rendered replaces the chart's preview in the plan, and records its objects before any is written.
func (b *helmBridge) Rendered(entries []plan.Entry, previous []*object.Object) error {
	var taken rendering
	var planErr error
	err := b.engine.call(b.ctx, func() { taken, planErr = b.engine.takeRendering(b.source, entries, previous) })
	if err = errors.Join(err, planErr); err != nil {
		return err
	}
	for _, key := range taken.manifest {
		if err := b.checkOwner(key, taken.rivals[key]); err != nil {
			return err
		}
	}
	b.warnOfTakeovers(taken.records.Entries)
	return b.engine.Ledger.Record(b.ctx, taken.records, b.engine.Existing)
}

// warnOfTakeovers names what someone made by hand, and the release is about to make its own.
func (b *helmBridge) warnOfTakeovers(entries []inventory.Entry) {
	var adopted, replaced []string
	for _, entry := range entries {
		if entry.Release != b.chart.ID() {
			continue
		}
		live, _ := b.engine.Existing.Lookup(b.ctx, entry.Key()) // Record reports a failure
		switch {
		case live == nil || live.DeletionTimestamp != nil || !b.engine.Ledger.TakesOver(entry, live):
		case entry.Hook:
			replaced = append(replaced, entry.Key().String())
		default:
			adopted = append(adopted, entry.Key().String())
		}
	}
	warn := func(format string, names []string) {
		if len(names) > 0 {
			b.engine.deck.Warn(fmt.Sprintf(format, b.chart.ID(), words.Some(names, 3)))
		}
	}
	warn("the Helm release %s takes over what deck didn't make, and deck remove will delete it: %s.", adopted)
	warn("hooks of the Helm release %s replace what deck didn't make, as with helm: %s.", replaced)
}

// Apply offers some of the rendered entries, and waits until they are through.
func (b *helmBridge) Apply(phase plan.Phase, from, to int) error {
	b.engine.inbox.send(schedule.HelmOffered{Source: b.source, Phase: phase, From: from, To: to})
	select {
	case <-b.resume:
		return nil
	case <-b.ctx.Done():
		return errors.New("the run was stopped")
	}
}

// DeleteHook follows a hook's delete policy.
func (b *helmBridge) DeleteHook(key object.Key) error {
	return b.engine.Discarder().ByPolicy(b.ctx, key)
}

// checkOwner refuses an object of another release. One without Helm's marks, as Getdeck left them, is adopted.
func (b *helmBridge) checkOwner(key object.Key, rival string) error {
	const advice = "Leave it out of one of them, or add --take-ownership to helmArgs"
	if b.chart.TakeOwnership {
		return nil
	}
	if rival != "" {
		return fmt.Errorf("%s also belongs to the Helm release %s. %s", key, rival, advice)
	}
	live, err := b.engine.Existing.Lookup(b.ctx, key)
	if errors.Is(err, kube.ErrUnknown) {
		return nil
	} else if live == nil {
		return err
	}
	if owner := b.engine.Ledger.ForeignRelease(live); owner != "" && owner != b.chart.ID() {
		return fmt.Errorf("%s exists, and belongs to the Helm release %s. %s", key, owner, advice)
	}
	return nil
}

// rendering is what a bridge needs to know of the plan that holds its chart's real objects.
type rendering struct {
	records inventory.Records
	// manifest holds the release's objects but its hooks, and rivals those that another release of the deck has too.
	manifest []object.Key
	rivals   map[object.Key]string
}

// takeRendering plans the deck again with what a chart has rendered. It runs on the loop's goroutine.
func (e *engine) takeRendering(source int, entries []plan.Entry, previous []*object.Object) (rendering, error) {
	deck := e.deck
	deck.Input.Sources[source].Entries = deck.PrepareEntries(source, entries)
	if err := deck.Replan(); err != nil {
		return rendering{}, err
	}
	e.inbox.add(schedule.Replanned{Plan: deck.Order})
	chart, stage := &deck.Charts[source], deck.Order.Stages[source]
	chart.rendered = true
	chart.existed = previous != nil

	taken := rendering{records: deck.recordsFor(stage.Name), rivals: deck.rivalsOf(source)}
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
			e.previous[plan.ID{Key: key, Phase: plan.Main, Owner: stage.Name}] = o
		} else if !e.Ledger.Has(key) {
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
