package schedule

import (
	"cmp"
	"errors"
	"time"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// ErrAbsent stands in for the refusal of an object that isn't in the cluster, although the server would take it.
var ErrAbsent = errors.New("it isn't in the cluster")

// Presence is what a lookup has found of an object.
type Presence int

// The outcomes of a lookup.
const (
	Absent Presence = iota
	Present
	// Expired is a Job that has run, and that its TTL has taken since.
	Expired
	// Outdated is a Job that has to run again.
	Outdated
)

// Survey works out the Progress of a deck from what is in the cluster now. It decides on no write.
type Survey struct {
	Progress
	presence map[plan.ID]Presence
	// asked holds the probes that have been decided on. Each is tried once.
	asked map[readiness.Probe]bool
}

// NewSurvey returns a survey of what a lookup of the plan's nodes has found by now.
func NewSurvey(order *plan.Plan, options Options, presence map[plan.ID]Presence, now time.Time) *Survey {
	options.Wait = true
	survey := &Survey{Progress: newProgress(order, options), presence: presence, asked: map[readiness.Probe]bool{}}
	survey.Facts.Now = now
	return survey
}

// Step takes in what watches and probes have found, and judges the deck anew. It decides only on more watches and
// probes, and is Done when all of those have answered.
func (s *Survey) Step(events ...Event) (decisions Decisions) {
	for _, event := range events {
		Tell(s.Facts, event)
	}
	s.judgeAll()

	watches, probes := s.Facts.Questions()
	decisions.Watches = watches
	for _, probe := range probes {
		if !s.asked[probe] {
			s.asked[probe] = true
			decisions.Probes = append(decisions.Probes, probe)
		}
	}
	decisions.Done = s.hasSeenAll()
	for probe := range s.asked {
		decisions.Done = decisions.Done && s.Facts.Answered(probe)
	}
	return decisions
}

// Tell gives the facts what an event has found out about the cluster.
func Tell(facts *readiness.Facts, event Event) {
	switch e := event.(type) {
	case Discovered:
		facts.Kinds = e.Kinds
	case Observed:
		facts.Observe(e.Update)
	case Answered:
		facts.Answer(e.Probe, e.Err)
	}
}

func (s *Survey) judgeAll() {
	s.items = nil
	s.webhooks = nil
	s.setPlan(s.Plan)
	for _, image := range s.Plan.Builds() {
		s.builds[image] = true // a survey builds nothing, so nothing is waiting for that
	}
	// The verdict on a custom object may rest on that on its operator.
	for _, builtIn := range []bool{true, false} {
		for _, n := range s.Plan.Nodes {
			if object.BuiltIn(n.Group) == builtIn {
				s.judgeIfPresent(s.Item(n))
			}
		}
	}
	for _, n := range s.Plan.Nodes {
		if it := s.Item(n); it.State != Applied {
			s.parkAbsent(it)
		}
	}
	for _, source := range s.Sources {
		if source.Skipped != "" {
			continue
		}
		unmet := s.checkWaitFor(source, func(*Item) bool { return false })
		met := len(unmet) == 0
		complete := met && source.AllApplied()
		ready := complete && source.unready == 0
		source.Milestones = Milestones{Started: true, Submitted: true, WaitForMet: met, Complete: complete, Ready: ready, Ended: ready, SleepOver: ready}
	}
}

func (s *Survey) judgeIfPresent(it *Item) {
	presence := s.presence[it.ID]
	it.kept = presence == Present && (it.ShippedBy != nil || it.GroupKind == object.CRD && it.IsIncluded()) // a run may have left another's CRD in its place
	switch {
	case presence == Outdated:
		it.setVerdict(readiness.Verdict{Status: object.Status{Reason: "has yet to run again, since a source that it depends on was made anew"}})
	case presence == Present && it.canBeUnready() && it.Skipped == "":
		it.setVerdict(s.Facts.Judge(s.subject(it)))
		if object.IsWebhookConfiguration(it.GroupKind) {
			s.webhooks = append(s.webhooks, it)
		}
	case presence != Absent, it.Skipped != "", it.Phase == plan.Ensure:
		it.setVerdict(readiness.Ready)
	default:
		return
	}
	it.setState(Applied)
}

// parkAbsent parks an item on its first unmet need, or else on ErrAbsent.
func (s *Survey) parkAbsent(it *Item) {
	it.setState(Parked)
	allMet := s.passMetNeeds(it)
	if allMet && it.Phase == plan.Render {
		it.setVerdict(readiness.Ready)
		it.setState(Applied)
	} else if allMet {
		s.Refuse(it, nil)
	}
}

// Unexplained returns the items that are absent although their needs are met. A dry run may say why.
func (s *Survey) Unexplained() (items []*Item) {
	for _, n := range s.Plan.Nodes {
		if it := s.Item(n); it.Refusal != nil {
			items = append(items, it)
		}
	}
	return items
}

// Refuse notes what the dry run of an unexplained item met, which may be nil. It holds until the next Step.
func (s *Survey) Refuse(it *Item, err error) {
	err = cmp.Or(err, ErrAbsent)
	it.Refusal = &Refusal{Reason: s.reasonFor(it, err), Err: err}
}
