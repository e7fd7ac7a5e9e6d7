package schedule

import (
	"slices"
	"time"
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

// checkThatItLasts looks at what the run has required of a source that is done: its items, and its waitFor.
func (s *State) checkThatItLasts(source *Source) {
	awaitSteady := func(at time.Time) {
		if !s.reached(at) {
			source.Steadying = true
			s.wakeAt(at)
		}
	}
	if s.MustBeReady(source) {
		for _, it := range source.Items {
			awaitSteady(it.Verdict.SteadyAt)
		}
	}
	source.Unmet = nil
	for _, index := range source.youngWaits {
		wait := s.checkEntry(source, index, isUnwritten)
		awaitSteady(wait.SteadyAt)
		if wait.Reason != "" {
			source.Unmet = wait
			source.Relapsed = true
			return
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
