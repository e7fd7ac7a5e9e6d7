package schedule

import (
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// ItemState is where an item is on its way.
type ItemState int

// The states of an item.
const (
	// Dormant: its source hasn't started, or Helm hasn't come to it.
	Dormant ItemState = iota
	// Parked: it waits for a need, or the server has refused it.
	Parked
	// Busy: it is queued, or being written.
	Busy
	Applied
	itemStates
)

// Item is a node with its progress.
type Item struct {
	*plan.Node
	Sources []*Source
	State   ItemState
	// Refusal is set while it is parked on one, or is trying again on behalf of one.
	Refusal *Refusal
	// Verdict is set once it is applied.
	Verdict readiness.Verdict

	// need is the index of its first need that isn't known to be met.
	need int
	// waiters holds the items that are parked until this one is applied.
	waiters []*Item

	resourceVersion string
	// changedAt is when a write changed it, and readyAt when it was seen to become ready. Either may be zero.
	changedAt, readyAt time.Time
	// kept says that it is a CRD whose live copy may not be the deck's.
	kept bool
	// writeAgain says that config which it reads has changed during its write.
	writeAgain bool
	// refusedTimes counts its refusals since any write changed anything, and refusedAt is the count of changes then.
	refusedTimes, refusedAt int
}

// Need returns what an item waits for that is parked and has no refusal.
func (it *Item) Need() plan.Need { return it.Needs[it.need] }

// IsRunningHook reports whether the item is a hook that is applied and hasn't completed.
func (it *Item) IsRunningHook() bool {
	return it.State == Applied && it.Phase.IsHook() && !it.Verdict.Ready
}

// IsBeingWritten reports whether the item is busy, and not merely trying again after a refusal.
func (it *Item) IsBeingWritten() bool { return it.State == Busy && it.Refusal == nil }

// canBeUnready reports whether an item has more to show than that it is applied.
func (it *Item) canBeUnready() bool {
	hasStatus := object.HasStatus(it.GroupKind) || object.IsWebhookConfiguration(it.GroupKind)
	return it.IsObject() && (hasStatus || object.IsLoadBalancer(it.Object))
}

// tally counts a source's items, so that no step has to go through them all.
type tally struct {
	in [itemStates]int
	// unready and unseen count applied items.
	unready, unseen int
}

// count adds the item to its sources' tallies, or takes it out.
func (it *Item) count(delta int) {
	for _, source := range it.Sources {
		source.in[it.State] += delta
		if it.State == Applied && !it.Verdict.Ready {
			source.unready += delta
		}
		if it.State == Applied && it.Verdict.Unseen {
			source.unseen += delta
		}
	}
}

func (it *Item) setState(state ItemState) {
	it.count(-1)
	it.State = state
	it.count(+1)
}

func (it *Item) setVerdict(verdict readiness.Verdict) {
	it.count(-1)
	it.Verdict = verdict
	it.count(+1)
}

// offer lets an item go ahead, unless another source that has it too has done so already.
func (s *State) offer(it *Item) {
	if it.State == Dormant {
		s.advance(it)
	}
}

// advance parks an item on its first unmet need, or else queues it.
func (s *State) advance(it *Item) {
	if it.Skipped != "" {
		s.markApplied(it, Written{Finished: true})
		return
	}
	allMet := s.passMetNeeds(it)
	switch {
	case !allMet:
		s.park(it)
	case it.Phase == plan.Render:
		s.markApplied(it, Written{Finished: true}) // it is a moment, with nothing to write
	default:
		s.enqueue(it)
	}
}

// park leaves an item with whatever will advance it again.
func (s *State) park(it *Item) {
	it.setState(Parked)
	if s.WaitsForCluster(it) {
		c := s.condition(it.Need())
		c.waiters = append(c.waiters, it)
	} else {
		on := s.Item(it.Need().On)
		on.waiters = append(on.waiters, it)
	}
}

func (s *State) enqueue(it *Item) {
	it.setState(Busy)
	if it.GroupKind == object.Job {
		s.unwatchedJobs = append(s.unwatchedJobs, it)
	} else {
		s.queue = append(s.queue, it)
	}
}

// queueWatchedJobs lets a Job go once its watch has begun. With a TTL, a quick one could otherwise come and go unseen.
func (s *State) queueWatchedJobs() {
	jobs := s.unwatchedJobs
	s.unwatchedJobs = nil
	for _, it := range jobs {
		if s.Facts.Watching(kube.Siblings(it.Key)) {
			s.queue = append(s.queue, it)
		} else {
			s.unwatchedJobs = append(s.unwatchedJobs, it)
		}
	}
}

// busyCount returns how many items are busy.
func (s *State) busyCount() int { return len(s.unwatchedJobs) + len(s.queue) + len(s.writing) }

// endWrite returns the item whose write has ended, and frees its worker.
func (s *State) endWrite(id plan.ID) *Item {
	it := s.writing[id]
	delete(s.writing, id)
	return it
}

func (s *State) written(e Written) {
	it := s.endWrite(e.ID)
	if e.Changed {
		s.changes++
		s.retrySooner = true
	}
	if it.Refusal != nil {
		s.passRefusal(it)
	}
	if e.RestartsReaders {
		s.restartReaders(it)
	}
	s.markApplied(it, e)
	if it.writeAgain {
		s.rewrite(it)
	}
}

// restartReaders sees to those readers of changed config that didn't wait for it, since it is optional or comes later.
func (s *State) restartReaders(config *Item) {
	for _, n := range s.Plan.Nodes {
		if !slices.Contains(n.Reads, config.Key) {
			continue
		}
		if reader := s.Item(n); reader.State == Applied {
			s.rewrite(reader)
		} else if s.writing[n.ID] != nil {
			reader.writeAgain = true
		}
	}
}

func (s *State) rewrite(it *Item) {
	it.writeAgain = false
	it.setVerdict(readiness.Verdict{})
	s.out.LookAgain = true
	s.enqueue(it)
}

// markApplied records that an item is applied, and advances what waited for that.
func (s *State) markApplied(it *Item, outcome Written) {
	it.resourceVersion = outcome.ResourceVersion
	if outcome.Changed {
		it.changedAt = s.now
	}
	it.setState(Applied)
	it.kept = outcome.Kept
	if it.canBeUnready() && !outcome.Finished {
		s.follow(it)
	} else {
		it.setVerdict(readiness.Ready)
	}
	waiters := it.waiters
	it.waiters = nil
	for _, waiter := range waiters {
		s.advance(waiter)
	}
}
