package installer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/plan"
)

// source is a stage with its progress. Its milestones, once reached, stay reached.
type source struct {
	*plan.Stage
	chart chart
	items []*item
	tally

	// startAt is when it starts, once all that it waits for is there but their sleeps.
	startAt time.Time
	// overAt is when its own sleep ends.
	overAt             time.Time
	startedAt, endedAt time.Time
	// used is the time that counts against its timeout.
	used time.Duration

	started, submitted, held, complete, ready, over bool

	helm helmProgress
	// unmet is the entry of waitFor that doesn't hold, with what was last seen of it.
	unmet unmetWait
	// skippedWaits holds the entries of waitFor that need a pod, where none runs.
	skippedWaits []string

	hint      hint
	diagnosis []string
	reported  SourceStatus
}

func (r *run) mustBeReady(s *source) bool {
	if r.Wait || s.IsChart && s.chart.Wait {
		return true
	}
	return slices.ContainsFunc(r.sources, func(other *source) bool { return other.Skipped == "" && slices.Contains(other.Dependencies, s.Stage) })
}

// blockers returns the sources that keep one from starting.
func (r *run) blockers(s *source) (blockers []*source) {
	for _, dependency := range s.Dependencies {
		if other := r.sources[dependency.Index]; !other.ready {
			blockers = append(blockers, other)
		}
	}
	if s.Follows != nil {
		if above := r.sources[s.Follows.Index]; !above.submitted || !above.held && !s.IgnoresWaitFor {
			blockers = append(blockers, above)
		}
	}
	return blockers
}

// delay returns the longest sleep of the sources that one waits on.
func (s *source) delay() (delay time.Duration, of string) {
	for _, other := range append(slices.Clone(s.Dependencies), s.Follows) {
		if other != nil && other.Sleep > delay {
			delay, of = other.Sleep, other.Name
		}
	}
	return delay, of
}

// advanceSource takes a source past every milestone that it has reached, and reports whether there was one.
func (r *run) advanceSource(s *source) (moved bool) {
	if s.Skipped != "" || s.over && s.ready {
		return false
	}
	reach := func(milestone *bool, now bool) {
		if now && !*milestone {
			*milestone, moved = true, true
		}
	}
	if !s.started {
		if !r.mayStart(s) {
			return false
		}
		moved = true
		r.start(s)
	}
	if s.IsChart && !r.observing {
		moved = r.advanceChart(s) || moved
	}
	listed := !s.IsChart || r.observing || s.helm.mainOffered
	reach(&s.submitted, s.in[busy] == 0 && (listed || r.chartIsParked(s)))
	reach(&s.held, !s.held && s.submitted && (listed || len(s.WaitFor) == 0) && r.waitForHolds(s))
	reach(&s.complete, s.held && s.in[applied] == len(s.items) && (!s.IsChart || r.observing || s.helm.returned))
	reach(&s.ready, s.complete && s.unready == 0)
	if s.endedAt.IsZero() && s.complete && (s.ready || !r.mustBeReady(s)) {
		s.endedAt = time.Now()
		s.overAt = s.endedAt.Add(s.Sleep)
	}
	if !s.endedAt.IsZero() && !s.over {
		if reach(&s.over, r.observing || !time.Now().Before(s.overAt)); !s.over {
			r.wakeAt(s.overAt)
		}
	}
	// The other states often last only until a watch has answered, so they are left to the next tick.
	if state := r.state(s); moved && !r.observing && state != s.reported.State && state != Waiting && state != Applied {
		r.reportSource(s)
	}
	return moved
}

func (r *run) mayStart(s *source) bool {
	if r.observing {
		return true
	}
	if s.startAt.IsZero() {
		if len(r.blockers(s)) > 0 {
			return false
		}
		delay, _ := s.delay()
		s.startAt = time.Now().Add(delay)
	}
	if time.Now().Before(s.startAt) {
		r.wakeAt(s.startAt)
		return false
	}
	return true
}

func (r *run) start(s *source) {
	s.started, s.startedAt = true, time.Now()
	for _, it := range s.items {
		if !s.IsChart || r.observing || !isObject(it.Node) {
			r.offer(it)
		}
	}
	for _, n := range s.ByEntry[:len(s.chart.crds)] {
		r.offer(r.items[n.ID])
	}
}

// keepTime runs the clocks, and fails the first source that is out of time.
func (r *run) keepTime(elapsed time.Duration) {
	verdicts := map[*source]bool{}
	for _, s := range r.sources {
		if !s.started || s.ready || r.excused(s, verdicts) {
			continue
		}
		if s.used += min(elapsed, time.Since(s.startedAt)); s.used < r.timeout(s) || !s.endedAt.IsZero() {
			continue
		}
		r.fail(s, fmt.Sprintf("source %q was not ready after %s", s.Name, compact(r.timeout(s))), r.trails(s)...)
	}
}

func (r *run) timeout(s *source) time.Duration { return cmp.Or(s.Timeout, r.Timeout) }

// excused reports whether a source waits only on others that are themselves within their time.
func (r *run) excused(s *source, verdicts map[*source]bool) bool {
	providers := r.providers(s)
	return len(providers) > 0 && !slices.ContainsFunc(providers, func(other *source) bool { return !r.withinTime(other, verdicts) })
}

// withinTime reports whether some running clock, or a sleep, bounds the wait for a source.
func (r *run) withinTime(s *source, verdicts map[*source]bool) bool {
	if verdict, known := verdicts[s]; known {
		return verdict
	}
	verdicts[s] = false // sources that wait only on each other are bounded by nothing
	within := func(other *source) bool { return r.withinTime(other, verdicts) }
	switch providers := r.providers(s); {
	case !s.started:
		verdicts[s] = !s.startAt.IsZero() || slices.ContainsFunc(r.blockers(s), within)
	case s.ready || s.used >= r.timeout(s):
	default:
		verdicts[s] = len(providers) == 0 || slices.ContainsFunc(providers, within)
	}
	return verdicts[s]
}

// providers returns the other sources that a started one waits for, or nil if it has work or waits of its own.
func (r *run) providers(s *source) (providers []*source) {
	if !s.started || s.in[busy] > len(r.refusals) {
		return nil
	}
	add := func(n *plan.Node) (foreign bool) {
		if n == nil {
			return false
		}
		it := r.items[n.ID]
		if slices.Contains(it.sources, s) {
			return it.state != applied // it speaks for itself
		}
		if !slices.Contains(providers, it.sources[0]) {
			providers = append(providers, it.sources[0])
		}
		return true
	}
	for _, it := range s.items {
		if it.state == busy && it.refusal == nil || it.state == applied && it.Phase.IsHook() && !it.status.Ready {
			return nil
		}
		if (it.state == parked || it.state == busy) && !add(r.provider(it)) {
			return nil
		}
	}
	if s.in[applied] == len(s.items) && s.unmet.WaitFor != nil && (s.unready == 0 || !r.mustBeReady(s)) {
		for _, n := range s.Targets[s.unmet.index] {
			add(n)
		}
	}
	return providers
}

// provider returns the node that a parked item waits for, if it is one of the deck's.
func (r *run) provider(it *item) *plan.Node {
	if it.refusal == nil {
		return it.Needs[it.need].On
	}
	if configuration := r.configurationOf(it.refusal); configuration != nil {
		return configuration.Node
	}
	return nil
}
