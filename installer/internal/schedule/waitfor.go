package schedule

import (
	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// UnmetWait is an entry of waitFor that doesn't hold.
type UnmetWait struct {
	Entry deckfile.WaitFor
	readiness.Shortfall
	// Behind is the deck's own item that has to be written first, if there is one.
	Behind *Item

	index int
}

// awaitWaitFor sets WaitForMet if a source's waitFor holds, and fails the run if it never can.
func (s *State) awaitWaitFor(source *Source) {
	// An object of a later source that hasn't started can't be what is meant, since that may be waiting for this one.
	isDue := func(it *Item) bool {
		return it.State != Applied && (it.Sources[0].Started || it.Sources[0].Index < source.Index)
	}
	unmet := s.checkWaitFor(source, isDue)
	source.WaitForMet = len(unmet) == 0
	for _, wait := range unmet {
		s.wakeAt(wait.RecheckAt)
		if wait.Hopeless != "" {
			s.fail(Failure{Source: source, Wait: wait})
		}
	}
}

// checkWaitFor returns the entries that don't hold, and notes the first. isDue says which items are yet to be written.
func (p *Progress) checkWaitFor(source *Source, isDue func(*Item) bool) (unmet []*UnmetWait) {
	source.Unmet = nil
	source.SkippedWaits = nil
	source.youngWaits = nil
	// Every entry is looked at, so that all watches and probes run side by side.
	for i, entry := range source.WaitFor {
		switch wait := p.checkEntry(source, i, isDue); {
		case wait.Skipped:
			source.SkippedWaits = append(source.SkippedWaits, "waitFor "+entry.String())
		case wait.Reason != "":
			unmet = append(unmet, wait)
		case !wait.SteadyAt.IsZero():
			source.youngWaits = append(source.youngWaits, i)
		}
	}
	if len(unmet) > 0 {
		source.Unmet = unmet[0]
	}
	return unmet
}

// checkEntry returns how one entry of a source's waitFor falls short. Its Reason is empty if it doesn't.
func (p *Progress) checkEntry(source *Source, index int, isDue func(*Item) bool) *UnmetWait {
	result := &UnmetWait{Entry: source.WaitFor[index], index: index}
	wait := readiness.Wait{WaitFor: result.Entry, Source: source.Name}
	var firstDue *Item
	for _, n := range source.Targets[index] {
		it := p.Item(n)
		target := readiness.Target{Subject: p.subject(it), Verdict: it.Verdict, Due: isDue(it), Skipped: it.Skipped != ""}
		wait.Targets = append(wait.Targets, target)
		if target.Due && firstDue == nil {
			firstDue = it
		}
	}
	result.Shortfall = p.Facts.CheckWait(wait)
	if result.Due {
		result.Behind = firstDue
	}
	return result
}
