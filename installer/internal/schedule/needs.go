package schedule

import (
	"github.com/getdeck/deck/installer/internal/plan"
)

// condition is a need that only the cluster can show to be met. Items with the same need share one, and once it is
// met it stays so.
type condition struct {
	need    plan.Need
	met     bool
	waiters []*Item
}

type conditionKey struct {
	kind plan.NeedKind
	on   *plan.Node
	what string
	hard bool
}

// passMetNeeds takes an item past those of its needs that are met, and reports whether that is all of them.
// A need has two halves: the deck's own node must be applied, and then the cluster must show the condition.
func (p *Progress) passMetNeeds(it *Item) bool {
	for ; it.need < len(it.Needs); it.need++ {
		need := it.Need()
		if !p.isApplied(need.On) || need.Kind != plan.Applied && !p.condition(need).met {
			return false
		}
	}
	return true
}

// isApplied is true of no node at all, too.
func (p *Progress) isApplied(n *plan.Node) bool { return n == nil || p.Item(n).State == Applied }

// WaitsForCluster reports whether an item is parked on a condition, and not on another item or a refusal.
func (p *Progress) WaitsForCluster(it *Item) bool {
	return it.State == Parked && it.Refusal == nil && p.isApplied(it.Need().On)
}

func (p *Progress) condition(need plan.Need) *condition {
	key := conditionKey{need.Kind, need.On, need.What, need.Hard}
	c := p.conditions[key]
	if c == nil {
		c = &condition{need: need, met: p.holds(need)}
		p.conditions[key] = c
		if !c.met {
			p.unmet = append(p.unmet, c)
		}
	}
	return c
}

func (p *Progress) holds(need plan.Need) bool {
	switch need.Kind {
	case plan.Served:
		// A CRD that was kept may never serve the version of the deck's copy. Only an object of that version needs it to.
		return p.Facts.Served(need.Served) || !need.Hard && p.Item(need.On).kept
	case plan.Answers:
		return p.WebhookProblem(p.Item(need.On), need.Webhook).Reason == ""
	case plan.Exists:
		return p.Facts.Exists(need.Key)
	case plan.Built:
		return p.builds[need.Image]
	case plan.HasPods:
		return p.Facts.HasPods(need.On.Object) || p.Item(need.On).Verdict.Ready
	}
	return true
}

// checkConditions advances the items whose conditions have come to hold, and reports whether there were any.
func (s *State) checkConditions() (moved bool) {
	var freed []*Item
	conditions := s.unmet
	s.unmet = nil
	for _, c := range conditions {
		c.met = s.holds(c.need)
		if c.met {
			freed = append(freed, c.waiters...)
		} else {
			s.unmet = append(s.unmet, c)
		}
	}
	for _, it := range freed {
		s.lookAgain()
		s.advance(it)
	}
	return len(freed) > 0
}
