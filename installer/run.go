package installer

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

const (
	// tick is how often clocks and progress are brought up to date. Nothing waits for it in order to go on.
	tick = 100 * time.Millisecond
	// settleTime bounds the last look at objects whose readiness the run doesn't require.
	settleTime = time.Second
	// unwindTime is how long Helm gets to mark a release failed. One left pending is repaired by the next run.
	unwindTime = 2 * time.Second
)

// run is the scheduler. One goroutine owns all of its state; workers do the I/O and hand their results back as calls.
type run struct {
	*connection
	plan  *Plan
	input plan.Input
	order *plan.Plan
	// observing makes the run look at the cluster without changing it.
	observing bool

	ctx     context.Context
	watches *kube.Watches
	calls   chan func()
	charts  sync.WaitGroup

	sources []*source
	items   map[plan.ID]*item
	// watched holds the applied items whose readiness follows a watch, by their live key.
	watched map[object.Key][]*item
	// webhooks holds the applied webhook configurations.
	webhooks []*item
	// definitions holds the live CRDs by kind. It is nil when it has to be built again.
	definitions map[schema.GroupKind]*object.Object
	queue       []*item
	writing     int
	// conditions and refusals hold the parked items that don't simply wait for another item.
	conditions map[conditionKey]*condition
	refusals   map[refusalKey]*refusal
	probes     map[probeKey]*probe

	// news says that something has changed which may let a refused write or a failed probe succeed.
	news bool
	// landings counts the writes that changed something.
	landings int
	// alarm is when the loop must wake even if nothing happens.
	alarm   time.Time
	failure *failure
}

// failure is the first thing that went wrong.
type failure struct {
	source   *source
	headline string
	// trails lead to the causes. They are followed once the loop has ended.
	trails []trail
}

func newRun(ctx context.Context, s *connection, p *Plan) (*run, error) {
	r := &run{
		connection: s, plan: p, input: s.liveInput(ctx, p), calls: make(chan func(), 4*kube.Workers),
		items: map[plan.ID]*item{}, watched: map[object.Key][]*item{}, refusals: map[refusalKey]*refusal{}, probes: map[probeKey]*probe{},
	}
	for i := range r.input.Sources {
		r.sources = append(r.sources, &source{chart: p.charts[i]})
	}
	return r, r.replan()
}

// execute runs the loop until the deck is done or has failed.
func (r *run) execute(parent context.Context) error {
	ctx, cancel := context.WithCancel(parent)
	r.ctx, r.watches = ctx, r.client.Watch(ctx)
	err := r.loop()
	if r.failure != nil {
		// Helm is still held here, so it can't delete a failed hook before its logs are read.
		lines := r.follow(parent, r.failure.trails)
		r.failure.source.diagnosis = lines
		err = &sourceError{r.failure.headline, lines}
	}
	r.report()
	cancel()
	unwound := make(chan struct{})
	go func() { r.charts.Wait(); close(unwound) }()
	select {
	case <-unwound:
	case <-time.After(unwindTime):
	}
	return err
}

func (r *run) loop() error {
	ticker, alarm := time.NewTicker(tick), time.NewTimer(time.Hour)
	defer ticker.Stop()
	defer alarm.Stop()
	var doneAt time.Time
	for lastTick := time.Now(); ; {
		r.step()
		if r.failure != nil {
			return nil
		}
		if r.done() {
			if doneAt.IsZero() {
				doneAt = time.Now()
			}
			if r.settled() || time.Since(doneAt) > settleTime && !r.observing || time.Since(doneAt) > lookTimeout {
				return nil
			}
		}
		if alarm.Stop(); !r.alarm.IsZero() {
			alarm.Reset(time.Until(r.alarm))
		}
		select {
		case call := <-r.calls:
			call()
			for range len(r.calls) {
				(<-r.calls)()
			}
		case <-r.watches.Signal:
		case <-alarm.C:
		case now := <-ticker.C:
			if !r.observing {
				r.keepTime(now.Sub(lastTick))
				r.lookForCauses()
				r.report()
			}
			lastTick = now
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
}

// step moves everything as far as it can go.
func (r *run) step() {
	r.alarm = time.Time{}
	changes := r.watches.Changes()
	r.news = r.news || changes.Listed || len(changes.Keys) > 0
	r.rejudge(changes)
	for moved := true; moved && r.failure == nil; {
		moved = r.checkConditions()
		for _, s := range r.sources {
			moved = r.advanceSource(s) || moved
		}
	}
	r.retryRefused()
	r.news = false
	r.dispatch()
}

func (r *run) wakeAt(moment time.Time) {
	if r.alarm.IsZero() || moment.Before(r.alarm) {
		r.alarm = moment
	}
}

// post hands a function to the scheduler's goroutine. It reports false if the run is over.
func (r *run) post(call func()) bool {
	select {
	case r.calls <- call:
		return true
	case <-r.ctx.Done():
		return false
	}
}

func (r *run) fail(s *source, headline string, trails ...trail) {
	if r.failure == nil {
		r.failure = &failure{s, headline, trails}
	}
}

func (r *run) done() bool {
	if r.observing {
		return r.writing+len(r.queue) == 0
	}
	for _, s := range r.sources {
		if s.Skipped == "" && !s.over {
			return false
		}
	}
	return true
}

// settled reports whether the run has had its first look at everything, so that it can say what is still starting.
func (r *run) settled() bool {
	for _, p := range r.probes {
		if !p.tried {
			return false
		}
	}
	return !r.watches.Loading() && !slices.ContainsFunc(r.sources, func(s *source) bool { return s.unjudged > 0 })
}

// replan plans the deck with its sources' present entries, and carries every item's progress over.
func (r *run) replan() error {
	order, err := plan.New(r.input)
	if err != nil {
		return err
	}
	r.order, r.input.Scopes = order, order.Scopes
	for _, warning := range order.Warnings {
		r.Warn(warning)
	}
	old := r.items
	r.items, r.conditions = make(map[plan.ID]*item, len(order.Nodes)), map[conditionKey]*condition{}
	for i, s := range r.sources {
		s.Stage, s.items, s.tally = order.Stages[i], nil, tally{}
	}
	var held []*item
	for _, n := range order.Nodes {
		it := old[n.ID]
		if it == nil {
			it = &item{}
		}
		it.Node, it.sources, it.waiters, it.condition, r.items[n.ID] = n, nil, nil, nil, it
		for _, stage := range n.Stages {
			s := r.sources[stage.Index]
			it.sources = append(it.sources, s)
		}
		if it.count(+1); it.state == parked && it.refusal == nil {
			it.need, held = 0, append(held, it)
		}
	}
	for _, s := range r.sources {
		for _, n := range s.Nodes {
			s.items = append(s.items, r.items[n.ID])
		}
	}
	for id, it := range old {
		if r.items[id] == nil {
			it.sources = nil // a preview had it, and the real chart doesn't
		}
	}
	for _, it := range held {
		r.advance(it)
	}
	return nil
}

// claims returns what the present plan writes. A chart that is only previewed has no claim on anything yet.
func (r *run) claims() claims {
	var c claims
	certain := map[*plan.Node]bool{}
	for _, s := range r.sources {
		for i, n := range s.ByEntry {
			certain[n] = certain[n] || !s.Omitted && (!s.IsChart || s.helm.rendered || i < len(s.chart.crds))
		}
	}
	at := map[object.Key]int{}
	for _, n := range r.order.Nodes {
		if !certain[n] && n.Phase != plan.Ensure || n.Skipped != "" {
			continue
		}
		entry := inventory.Entry{Group: n.Group, Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, Source: n.Stages[0].Name, Hook: n.Phase.IsHook()}
		if n.Phase >= plan.PreHook {
			entry.Release = r.sources[n.Stages[0].Index].chart.id()
		}
		if i, repeated := at[n.Key]; !repeated {
			at[n.Key], c.entries = len(c.entries), append(c.entries, entry)
		} else if n.Phase == plan.Main {
			c.entries[i] = entry
		}
	}
	if _, listed := at[object.Named(object.Namespace, "", r.deck.Namespace)]; !listed {
		c.entries = append(c.entries, inventory.Entry{Kind: object.Namespace.Kind, Name: r.deck.Namespace})
	}
	for _, s := range r.sources {
		if s.helm.rendered && !s.TemplateOnly {
			c.releases = append(c.releases, inventory.Release{Name: s.chart.Name, Namespace: s.Namespace, Source: s.Name, NoHooks: s.chart.NoHooks, Found: s.helm.existed})
		}
	}
	return c
}
