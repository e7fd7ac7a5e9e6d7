package engine

import (
	"context"
	"errors"
	"maps"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/installer/internal/schedule"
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
	return &helmBridge{ctx: ctx, engine: e, source: source, chart: e.renderings.chartToInstall(source), resume: make(chan struct{}, 1)}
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
	maps.DeleteFunc(e.renderings.previous, func(id plan.ID, _ *object.Object) bool { return id.Owner == name })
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
	return b.engine.renderings.record(b.ctx, b.chart, taken)
}

// takeRendering tells the scheduler of a chart's real objects. It runs on the loop's goroutine.
func (e *engine) takeRendering(source int, entries []plan.Entry, previous []*object.Object) (rendering, error) {
	taken, err := e.renderings.take(source, entries, previous)
	if err == nil {
		e.inbox.add(schedule.Replanned{Plan: e.deck.Order})
	}
	return taken, err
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
