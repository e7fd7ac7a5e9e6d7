package schedule

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// denialTries is how often a denial is taken after the last change, since a webhook's cache lags behind.
const denialTries = 4

// Refusal holds the items that the server has refused for one reason. One of them tries again, and frees the rest.
type Refusal struct {
	Reason
	// Err is the server's latest answer.
	Err error

	waiters []*Item
	// retrying is the item that is trying again, if one is.
	retrying *Item
	pacing
}

// Reason is why a write was refused. Items with equal reasons share one Refusal.
type Reason struct {
	kube.Refusal
	// Kind is set for a kind that the server doesn't know.
	Kind schema.GroupKind
	// Only is set for a refusal that says nothing about any other item.
	Only *Item
}

func (p *Progress) reasonFor(it *Item, err error) Reason {
	reason := Reason{Refusal: kube.Classify(err)}
	switch {
	case kube.IsNotServed(err) && object.BuiltIn(it.Group):
		reason.Cause = kube.Permanent
	case reason.Cause == kube.UnknownKind:
		reason.Kind = it.GroupKind
	case reason.Cause == kube.Permanent && p.schemaJustChanged(it):
		reason.Cause = kube.Denied // the server takes a moment to use a CRD's new schema
	}
	if reason.Cause == kube.Denied || reason.Cause == kube.Permanent {
		reason.Only = it
	}
	return reason
}

func (p *Progress) schemaJustChanged(it *Item) bool {
	return slices.ContainsFunc(it.Needs, func(need plan.Need) bool {
		return need.Kind == plan.Served && need.On != nil && !p.Item(need.On).changedAt.IsZero()
	})
}

// refused parks an item whose write failed, and fails the run if trying again can't help.
func (s *State) refused(e Refused) {
	it := s.endWrite(e.ID)
	reason := s.reasonFor(it, e.Err)
	if it.refusedAt != s.changes {
		it.refusedTimes = 0
		it.refusedAt = s.changes
	}
	it.refusedTimes++
	if it.Refusal != nil && it.Refusal.Reason != reason {
		s.passRefusal(it)
	}

	refusal := s.refusalFor(reason)
	if refusal.retrying == it {
		refusal.retrying = nil
	}
	// Writes that were in flight together are one try, and mustn't each lengthen the pause.
	pausing := refusal.retrying != nil || refusal.next.After(s.now)
	if len(refusal.waiters) == 0 || !pausing {
		refusal.failed(s.now)
	}
	refusal.Err = e.Err
	refusal.waiters = append(refusal.waiters, it)
	it.Refusal = refusal
	it.setState(Parked)

	switch reason.Cause {
	case kube.WebhookDown:
		s.Facts.FollowWebhook(reason.Subject)
	case kube.Permanent:
		s.failItem(it)
	}
}

func (s *State) refusalFor(reason Reason) *Refusal {
	if at := slices.IndexFunc(s.refusals, func(r *Refusal) bool { return r.Reason == reason }); at >= 0 {
		return s.refusals[at]
	}
	refusal := &Refusal{Reason: reason, pacing: newPacing()}
	s.refusals = append(s.refusals, refusal)
	return refusal
}

// passRefusal ends the refusal that an item has got past on another try. So can the others.
func (s *State) passRefusal(it *Item) {
	refusal := it.Refusal
	it.Refusal = nil
	s.refusals = slices.DeleteFunc(s.refusals, func(r *Refusal) bool { return r == refusal })
	for _, other := range refusal.waiters {
		other.Refusal = nil
		s.enqueue(other)
	}
}

// failItem blames the first of the item's sources that has started.
func (s *State) failItem(it *Item) {
	started := slices.IndexFunc(it.Sources, func(source *Source) bool { return source.Started })
	s.fail(Failure{Source: it.Sources[max(0, started)], Item: it})
}

// retryRefused sends one item of each refusal whose pause is over.
func (s *State) retryRefused() {
	for _, refusal := range s.refusals {
		if refusal.retrying != nil {
			continue
		}
		s.planTry(&refusal.pacing)
		if !s.reached(refusal.next) {
			continue
		}
		it := refusal.waiters[0]
		if s.isFinalDenial(it) {
			s.failItem(it)
			return
		}
		refusal.retrying = it
		refusal.waiters = refusal.waiters[1:]
		s.enqueue(it)
	}
}

// isFinalDenial reports whether to give up. A denial is an answer: only another change can alter it, and none
// alters the verdict of a schema.
func (s *State) isFinalDenial(it *Item) bool {
	if it.Refusal.Cause != kube.Denied || it.refusedTimes < denialTries || it.refusedAt != s.changes {
		return false
	}
	bySchema := it.Refusal.Subject == ""
	return bySchema || !s.moreMayChange()
}

// moreMayChange reports whether any write is on its way that doesn't itself hang on a denied item.
func (s *State) moreMayChange() bool {
	denied := map[*Source]bool{}
	retries := 0
	for _, refusal := range s.refusals {
		if refusal.Cause != kube.Denied {
			return true
		}
		if refusal.retrying != nil {
			retries++
		}
		for _, source := range refusal.Only.Sources {
			denied[source] = true
		}
	}
	if s.busyCount() > retries || slices.ContainsFunc(s.unmet, func(c *condition) bool { return c.need.On != nil }) {
		return true
	}
	return slices.ContainsFunc(s.Sources, func(source *Source) bool { return !denied[source] && s.leadsToWrites(source) })
}

// leadsToWrites reports whether a source will start in time, or is on its way to letting Helm or another source go on.
func (s *State) leadsToWrites(source *Source) bool {
	if !source.Started {
		return !source.StartAt.IsZero()
	}
	waitsForIt := func(other *Source) bool { return !other.Started && slices.Contains(s.Blockers(other), source) }
	return source.in[Parked] == 0 && (source.Helm.AtWork() || slices.ContainsFunc(s.Sources, waitsForIt))
}
