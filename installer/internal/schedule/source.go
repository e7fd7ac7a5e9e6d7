package schedule

import (
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/plan"
)

// Source is a source with its progress. Its Stage is what the plan says of it.
type Source struct {
	*plan.Stage
	Items []*Item
	Milestones
	Helm Helm
	// StartAt is when it starts, once all that it waits for is there but their sleeps.
	StartAt            time.Time
	StartedAt, EndedAt time.Time
	// Relapsed says that something which the run requires of it has held, and doesn't now. Steadying says that the
	// run's end waits for its new containers to stay up.
	Relapsed, Steadying bool
	// Unmet is the first entry of its waitFor that doesn't hold, if they have been looked at and there is one.
	Unmet *UnmetWait
	// SkippedWaits holds the entries that need a pod, where none runs.
	SkippedWaits []string

	// youngWaits holds the indexes of the entries of waitFor that were met by new containers.
	youngWaits []int

	tally
	// used is the time that counts against its timeout.
	used time.Duration
}

// Milestones are what a source has reached. Once reached, each stays so.
type Milestones struct {
	Started bool
	// Submitted: each object is applied or parked. The source below it starts when WaitForMet is set too.
	Submitted bool
	// WaitForMet: each entry of its waitFor holds.
	WaitForMet bool
	// Complete: each object is applied, and Helm has returned.
	Complete bool
	// Ready: each object is ready too. What depends on it starts.
	Ready bool
	// Ended: it is complete, and also ready if the run requires that. Its sleep begins.
	Ended bool
	// SleepOver: the run has nothing more to wait for from it.
	SleepOver bool
}

// AllApplied reports whether each of the source's items is applied.
func (source *Source) AllApplied() bool { return source.in[Applied] == len(source.Items) }

// IsReadyNow reports whether the source has become ready, and nothing in it has stopped being so since.
func (source *Source) IsReadyNow() bool {
	return source.Ready && source.unready == 0 && source.AllApplied()
}

// IsAwaited reports whether the source has started, and the run waits for more from it than its sleep.
func (source *Source) IsAwaited() bool {
	return source.Started && (!source.Ended || source.Relapsed || !source.AllApplied())
}

// Delay returns the longest sleep of the sources that one waits on, and whose that is.
func (source *Source) Delay() (delay time.Duration, of string) {
	for _, other := range append(slices.Clone(source.Dependencies), source.Follows) {
		if other != nil && other.Sleep > delay {
			delay, of = other.Sleep, other.Name
		}
	}
	return delay, of
}

// advanceSource takes a source past every milestone that it has reached, and reports whether there was one.
func (s *State) advanceSource(source *Source) (moved bool) {
	if source.Skipped != "" || source.SleepOver && source.Ready {
		return false
	}
	before := source.Milestones
	if !source.Started {
		s.startIfDue(source)
	}
	if !source.Started {
		return false
	}
	if source.IsChart {
		s.advanceHelm(source)
	}

	// Until Helm has come to a chart's manifest, most of its items are dormant.
	allOffered := !source.IsChart || source.Helm.offeredManifest
	if source.in[Busy] == 0 && (allOffered || s.chartIsParked(source)) {
		source.Submitted = true
	}
	if source.Submitted && !source.WaitForMet && (allOffered || len(source.WaitFor) == 0) {
		s.awaitWaitFor(source)
	}
	if source.WaitForMet && source.AllApplied() && (!source.IsChart || source.Helm.returned) {
		source.Complete = true
	}
	if source.Complete && source.unready == 0 {
		source.Ready = true
	}
	if source.Complete && !source.Ended && (source.Ready || !s.MustBeReady(source)) {
		source.Ended = true
		source.EndedAt = s.now
	}
	if source.Ended && !source.SleepOver {
		overAt := source.EndedAt.Add(source.Sleep)
		s.wakeAt(overAt)
		source.SleepOver = s.reached(overAt)
	}

	moved = source.Milestones != before
	if moved && !slices.Contains(s.out.Moved, source) {
		s.out.Moved = append(s.out.Moved, source)
	}
	return moved
}

func (s *State) startIfDue(source *Source) {
	if source.StartAt.IsZero() {
		if len(s.Blockers(source)) > 0 {
			return
		}
		delay, _ := source.Delay()
		source.StartAt = s.now.Add(delay)
	}
	s.wakeAt(source.StartAt)
	if !s.reached(source.StartAt) {
		return
	}
	source.Started = true
	source.StartedAt = s.now
	s.lookAgain()
	for _, it := range source.Items {
		// Helm offers the objects of a chart's templates, each in its turn.
		if !source.IsChart || !it.IsObject() {
			s.offer(it)
		}
	}
	for _, n := range source.ChartCRDs() {
		s.offer(s.Item(n))
	}
}
