package schedule

import (
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// settleTime bounds the last look at objects whose readiness the run doesn't require.
const settleTime = time.Second

// reviewSources finds the sources that were as the run requires, and are no longer. Once all are done, it also finds
// those whose containers are too new to be trusted. Doing that only then makes a chain of sources pay for it once.
func (s *State) reviewSources() {
	allDone := !slices.ContainsFunc(s.Sources, func(source *Source) bool { return source.Skipped == "" && !source.SleepOver })
	if allDone && s.doneAt.IsZero() {
		s.doneAt = s.now
		s.judgeLateAnswers()
	}
	for _, source := range s.Sources {
		source.Relapsed = source.Ready && !source.IsReadyNow() && s.MustBeReady(source)
		source.Steadying = false
		if allDone && source.Skipped == "" {
			s.checkThatItLasts(source)
		}
	}
}

// checkThatItLasts looks at what the run requires of a source that is done: its items, and its waitFor on workloads.
func (s *State) checkThatItLasts(source *Source) {
	var required []*Item
	if s.MustBeReady(source) {
		required = slices.Clone(source.Items)
	}
	source.Unmet = nil
	for i, entry := range source.WaitFor {
		var targets []*object.Object
		var items []*Item
		for _, n := range source.Targets[i] {
			targets = append(targets, n.Object)
			items = append(items, s.Item(n))
		}
		if !readiness.ShouldLast(entry, targets) {
			continue
		}
		required = append(required, items...)
		if wait := s.checkEntry(source, i, isUnwritten); wait.Reason != "" && source.Unmet == nil {
			source.Unmet = wait
			source.Relapsed = true
		}
	}
	for _, it := range required {
		if !s.reached(it.Verdict.SteadyAt) {
			source.Steadying = true
			s.wakeAt(it.Verdict.SteadyAt)
		}
	}
}

func isUnwritten(it *Item) bool { return it.State != Applied }

// finished reports whether every source is done and has stayed so, and the run has had its look at what is still starting.
func (s *State) finished() bool {
	unfinished := func(source *Source) bool {
		return source.Skipped == "" && (source.Relapsed || source.Steadying || !source.AllApplied())
	}
	if s.doneAt.IsZero() || s.deleting > 0 || slices.ContainsFunc(s.Sources, unfinished) {
		return false
	}
	giveUp := s.doneAt.Add(settleTime)
	s.wakeAt(giveUp)
	return s.settled() || s.reached(giveUp)
}

func (s *State) settled() bool {
	for question := range s.probes {
		if !s.Facts.Answered(question) {
			return false
		}
	}
	return s.hasSeenAll()
}
