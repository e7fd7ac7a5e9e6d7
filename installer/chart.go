package installer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// helmProgress is how far a chart's goroutine is.
type helmProgress struct {
	launched, rendered, mainOffered, returned bool
	// existed says that the release had a revision before this run.
	existed bool
	// batch holds the items that Helm waits for, and resume lets it go on.
	batch  []plan.ID
	resume chan struct{}
	// problem is what a look at a stored release found.
	problem string
}

// helmAtWork reports whether the chart's goroutine is rendering, storing, or running a hook.
func (s *source) helmAtWork() bool { return s.helm.launched && !s.helm.returned }

func (r *run) gate(s *source) *item {
	return s.items[slices.IndexFunc(s.items, func(it *item) bool { return it.Phase == plan.Render })]
}

// chartIsParked reports whether a chart's objects wait behind something that may take long: a hook, or a need of
// its rendering that isn't even applied. They then count as parked, since what they wait for may be listed below.
func (r *run) chartIsParked(s *source) bool {
	if gate := r.gate(s); gate.state != applied {
		return gate.condition == nil
	}
	return len(s.helm.batch) > 0
}

// advanceChart starts Helm once the chart can be rendered, and resumes it once its batch is through.
func (r *run) advanceChart(s *source) (moved bool) {
	if !s.helm.launched && r.gate(s).state == applied {
		s.helm.launched = true
		h := &host{run: r, source: s, index: s.Index, name: s.Name, chart: s.chart}
		r.charts.Go(h.drive)
		return true
	}
	for len(s.helm.batch) > 0 {
		if it := r.items[s.helm.batch[0]]; it.state != applied || it.Phase.IsHook() && !it.status.Ready {
			return false
		}
		s.helm.batch = s.helm.batch[1:]
	}
	if s.helm.resume != nil {
		close(s.helm.resume)
		s.helm.resume = nil
	}
	return false
}

// host is the scheduler as a chart's goroutine sees it. It touches source only within calls.
type host struct {
	*run
	source *source
	index  int
	name   string
	chart  chart
}

func (h *host) drive() {
	var err error
	if h.chart.TemplateOnly {
		var entries []plan.Entry
		if entries, err = h.chart.Template(h.ctx, h.client); err == nil {
			err = h.Rendered(entries, nil)
		}
		if err == nil {
			err = h.Apply(plan.Main, 0, len(entries))
		}
	} else {
		err = h.chart.Install(h.ctx, h.client, h)
	}
	h.post(func() {
		if h.source.helm.returned = err == nil; err != nil {
			h.fail(h.source, fmt.Sprintf("source %q failed", h.name), trail{lines: []string{err.Error()}})
		}
	})
}

// call runs a function on the scheduler's goroutine, and waits for it.
func (h *host) call(f func() error) error {
	result := make(chan error, 1)
	h.post(func() { result <- f() })
	select {
	case err := <-result:
		return err
	case <-h.ctx.Done():
		return h.ctx.Err()
	}
}

// Rendered replaces the chart's preview in the plan, and records its objects before any is written.
func (h *host) Rendered(entries []plan.Entry, previous []*object.Object) error {
	var mine claims
	var own []*plan.Node
	rivals := map[object.Key]*source{}
	err := h.call(func() error {
		h.input.Sources[h.index].Entries = h.plan.adopt(h.index, entries)
		if err := h.replan(); err != nil {
			return err
		}
		h.source.helm.rendered, h.source.helm.existed, own = true, previous != nil, h.source.Nodes
		mine = h.claims()
		// Another chart that has just been rendered may yet be refused what it claims.
		mine.entries = slices.DeleteFunc(mine.entries, func(e inventory.Entry) bool { return e.Release != "" && e.Source != h.name })
		mine.releases = slices.DeleteFunc(mine.releases, func(r inventory.Release) bool { return r.Source != h.name })
		mine.entries = append(h.takePrevious(previous), mine.entries...)
		for _, n := range h.order.Nodes {
			if other := h.sources[n.Stages[0].Index]; n.Shared && n.Phase == plan.Main && other != h.source && other.helm.rendered {
				rivals[n.Key] = other
			}
		}
		return nil
	})
	for _, n := range own {
		if err == nil && n.Phase == plan.Main {
			err = h.checkOwner(n.Key, rivals[n.Key])
		}
	}
	if err != nil {
		return err
	}
	return h.ledger.record(h.ctx, mine)
}

// takePrevious gives each item its object of the last revision, and returns entries for those that have left the
// release, which plain Helm may have installed.
func (h *host) takePrevious(previous []*object.Object) (left []inventory.Entry) {
	for _, o := range previous {
		key := object.KeyOf(o)
		if namespaced, known := h.order.Scopes[key.GroupKind]; known && !namespaced || object.ClusterScoped(key.GroupKind) {
			key.Namespace = ""
		} else if key.Namespace == "" {
			key.Namespace = h.chart.Namespace
		}
		if it := h.items[plan.ID{Key: key, Phase: plan.Main, Owner: h.name}]; it != nil {
			it.previous = withoutPlaceholderCA(o)
		} else if h.ledger.get(key).Name == "" {
			left = append(left, inventory.Entry{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Source: h.name, Release: h.chart.id()})
		}
	}
	return left
}

// checkOwner refuses an object of another release. One without Helm's marks, as Getdeck left them, is adopted.
func (h *host) checkOwner(key object.Key, rival *source) error {
	if h.chart.TakeOwnership {
		return nil
	}
	const advice = "Leave it out of one of them, or add --take-ownership to helmArgs"
	if rival != nil {
		return fmt.Errorf("%s also belongs to the Helm release %s. %s", key, rival.chart.id(), advice)
	}
	live, err := h.snapshot.Lookup(h.ctx, key)
	if live == nil {
		if errors.Is(err, kube.ErrUnknown) {
			return nil
		}
		return err
	}
	if owner := h.ledger.foreignRelease(live); owner != "" && owner != h.chart.id() {
		return fmt.Errorf("%s exists, and belongs to the Helm release %s. %s", key, owner, advice)
	}
	return nil
}

// Apply offers some of the rendered entries, and waits until they are through.
func (h *host) Apply(phase plan.Phase, from, to int) error {
	resume := make(chan struct{})
	h.post(func() {
		s := h.source
		s.helm.resume, s.helm.mainOffered = resume, s.helm.mainOffered || phase == plan.Main
		for _, n := range s.ByEntry[len(s.chart.crds):][from:to] {
			s.helm.batch = append(s.helm.batch, n.ID)
			h.offer(h.items[n.ID])
		}
	})
	select {
	case <-resume:
		return nil
	case <-h.ctx.Done():
		return errors.New("the run was stopped")
	}
}
