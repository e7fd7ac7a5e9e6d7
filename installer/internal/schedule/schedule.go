// Package schedule decides what happens next in an install. State.Step takes the time and what has happened, and
// returns what to do. It is pure: it has no goroutine, no clock and no connection, and the same steps always give the
// same decisions.
//
// Each object of the plan is an Item, which goes one way:
//
//	Dormant -> Parked <-> Busy -> Applied -> ready
//
// It is dormant until its source starts, parked while a need is unmet or the server refuses it, and busy from when it
// may be written until the server has answered. item.go moves items, source.go moves sources, refusal.go decides on
// another try, judge.go follows readiness, clock.go keeps the timeouts, and finish.go decides when the run is over.
package schedule

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// State is the scheduler's state for one install.
type State struct {
	Progress
	// Failure is the first thing that went wrong. Nothing is written after it.
	Failure *Failure

	// now and out are the input and the output of the step in progress.
	now time.Time
	out Decisions

	// queue holds the busy items that wait for a worker, unwatchedJobs those that wait for their watch to begin,
	// and writing those that are with a worker.
	queue, unwatchedJobs []*Item
	writing              map[plan.ID]*Item
	// followed holds the applied items whose readiness follows a watch, and followedByKey the same by their live keys.
	followed      []*Item
	followedByKey map[object.Key][]*Item
	refusals      []*Refusal
	probes        map[readiness.Probe]*probe
	// stuckPods holds the pods whose deletion has been decided on, and deleting counts those that are under way.
	stuckPods map[types.UID]bool
	deleting  int

	// verdictsAreStale says that this step has news of something that an item's verdict may rest on.
	verdictsAreStale bool
	// recheckAt is when the first verdict changes by itself.
	recheckAt time.Time

	// retrySooner says that something changed in this step which may let a refused write or a failed probe succeed.
	retrySooner bool
	// changes counts the writes that changed something.
	changes int
	// beganAt is the time of the first step, lastTick when the clocks were last brought up to date, and doneAt when
	// the last source was done.
	beganAt, lastTick, doneAt time.Time
}

// Failure is what ended a run. At most one of Item, Wait and Err is set. With none, the source ran out of time.
type Failure struct {
	Source *Source
	// Item was refused for good, or has failed.
	Item *Item
	// Wait can never hold.
	Wait *UnmetWait
	// Err is Helm's, or a build's.
	Err error
}

// New returns the state before anything has happened. Its first Step starts the sources that wait for nothing.
func New(order *plan.Plan, options Options) *State {
	return &State{
		Progress: newProgress(order, options),
		writing:  map[plan.ID]*Item{}, followedByKey: map[object.Key][]*Item{}, probes: map[readiness.Probe]*probe{},
		stuckPods: map[types.UID]bool{},
	}
}

// Step takes in some events, moves everything as far as it can go, and returns what to do next.
// It must be called again when there is another event, and at Decisions.WakeAt.
func (s *State) Step(now time.Time, events ...Event) Decisions {
	s.now = now
	s.Facts.Now = now
	s.out = Decisions{}
	if s.beganAt.IsZero() {
		s.beganAt = now
		s.askForBuilds()
	}
	s.retrySooner = false
	for _, event := range events {
		s.take(event)
	}
	s.judgeAgain()
	s.advanceAll()
	s.reviewSources()
	if slices.Contains(events, Event(Tick{})) {
		s.keepTime()
	}
	s.retryRefused()
	s.dispatch()
	s.ask()
	s.wakeAt(s.recheckAt)
	s.out.Done = s.Failure != nil || s.finished()
	return s.out
}

func (s *State) take(event Event) {
	switch e := event.(type) {
	case Discovered:
		s.Facts.Kinds = e.Kinds
	case Observed:
		s.Facts.Observe(e.Update)
		s.judgeAfter(e.Update)
		s.retrySooner = true
	case Answered:
		s.answered(e)
	case Written:
		s.written(e)
	case PodDeleted:
		s.deleting--
	case Refused:
		s.refused(e)
	case Built:
		s.built(e)
	case Replanned:
		s.replan(e.Plan)
	case HelmOffered:
		s.helmOffered(e)
	case HelmReturned:
		s.helmReturned(e)
	}
}

// advanceAll repeats until nothing moves, since each move may free something else.
func (s *State) advanceAll() {
	for moved := true; moved && s.Failure == nil; {
		moved = s.checkConditions()
		for _, source := range s.Sources {
			sourceMoved := s.advanceSource(source)
			moved = moved || sourceMoved
		}
	}
}

// dispatch hands queued items to the workers that are free.
func (s *State) dispatch() {
	s.queueWatchedJobs()
	for len(s.queue) > 0 && len(s.writing) < kube.Workers && s.Failure == nil {
		it := s.queue[0]
		s.queue = s.queue[1:]
		s.writing[it.ID] = it
		s.out.Writes = append(s.out.Writes, it.Node)
	}
}

// replan carries every item's progress over to another plan of the same deck.
func (s *State) replan(order *plan.Plan) {
	s.setPlan(order)
	s.askForBuilds()
	var waiting []*Item
	for _, n := range order.Nodes {
		if it := s.Item(n); it.State == Parked && it.Refusal == nil {
			it.need = 0
			waiting = append(waiting, it)
		}
	}
	for _, it := range waiting {
		s.advance(it)
	}
}

// lookAgain is for when something goes ahead that had to wait. Until then, the look from before the run holds.
func (s *State) lookAgain() { s.out.LookAgain = s.out.LookAgain || s.now.After(s.beganAt) }

func (s *State) reached(moment time.Time) bool { return !s.now.Before(moment) }

// wakeAt asks for a step at a moment, unless that has come already.
func (s *State) wakeAt(moment time.Time) {
	if !s.reached(moment) && (s.out.WakeAt.IsZero() || moment.Before(s.out.WakeAt)) {
		s.out.WakeAt = moment
	}
}

func (s *State) fail(failure Failure) {
	if s.Failure == nil {
		s.Failure = &failure
	}
}
