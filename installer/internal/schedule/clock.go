package schedule

import (
	"slices"
)

// keepTime runs the sources' clocks, and fails the first source that is out of time.
func (s *State) keepTime() {
	// A build has a deadline of its own, and a first one often takes longer than any source may.
	if s.isBuilding() {
		s.lastTick = s.now
		return
	}
	c := clocks{State: s, verdicts: map[*Source]bool{}}
	for _, source := range s.Sources {
		// The clock of one that the run doesn't wait for still runs until it is ready, since it bounds those that do.
		running := source.IsAwaited() || source.Started && !source.IsReadyNow()
		if !running || c.clockPaused(source) {
			continue
		}
		since := s.lastTick
		if source.StartedAt.After(since) {
			since = source.StartedAt
		}
		source.used += s.now.Sub(since)
		if source.IsAwaited() && source.used >= s.Timeout(source) {
			s.fail(Failure{Source: source})
		}
	}
	s.lastTick = s.now
}

// clocks works out whose clock runs at one moment.
type clocks struct {
	*State
	// verdicts holds the results of withinTime.
	verdicts map[*Source]bool
}

// clockPaused reports whether a source waits only on others that are themselves within their time.
func (c clocks) clockPaused(source *Source) bool {
	awaited := c.awaitedSources(source)
	return len(awaited) > 0 && !slices.ContainsFunc(awaited, func(other *Source) bool { return !c.withinTime(other) })
}

// withinTime reports whether some running clock, or a sleep, bounds the wait for a source.
func (c clocks) withinTime(source *Source) bool {
	if verdict, known := c.verdicts[source]; known {
		return verdict
	}
	c.verdicts[source] = false // sources that wait only on each other are bounded by nothing
	switch {
	case !source.Started:
		c.verdicts[source] = !source.StartAt.IsZero() || slices.ContainsFunc(c.Blockers(source), c.withinTime)
	case !source.IsReadyNow() && source.used < c.Timeout(source):
		awaited := c.awaitedSources(source)
		c.verdicts[source] = len(awaited) == 0 || slices.ContainsFunc(awaited, c.withinTime)
	}
	return c.verdicts[source]
}

// awaitedSources returns the other sources that a started one waits for, or nil if it has work or waits of its own.
func (s *State) awaitedSources(source *Source) (awaited []*Source) {
	if source.in[Busy] > len(s.refusals) {
		return nil // more are busy than could be trying again
	}
	var needed []*Item
	for _, it := range source.Items {
		if it.IsBeingWritten() || it.IsRunningHook() {
			return nil
		}
		if it.State != Parked && it.State != Busy {
			continue
		}
		on := s.awaitedItem(it)
		// An item of its own that isn't applied has its own turn in this loop.
		if on == nil || on.State == Applied && slices.Contains(on.Sources, source) {
			return nil
		}
		needed = append(needed, on)
	}
	onlyWaitForIsLeft := source.AllApplied() && source.Unmet != nil && (source.unready == 0 || !s.MustBeReady(source))
	if onlyWaitForIsLeft {
		for _, n := range source.Targets[source.Unmet.index] {
			needed = append(needed, s.Item(n))
		}
	}
	for _, it := range needed {
		if !slices.Contains(it.Sources, source) && !slices.Contains(awaited, it.Sources[0]) {
			awaited = append(awaited, it.Sources[0])
		}
	}
	return awaited
}

// awaitedItem returns the item that a parked or retrying one waits for, if that is one of the deck's.
func (s *State) awaitedItem(it *Item) *Item {
	if it.Refusal != nil {
		return s.ConfigurationOf(it.Refusal)
	}
	if on := it.Need().On; on != nil {
		return s.Item(on)
	}
	return nil
}
