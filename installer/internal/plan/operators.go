package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/suggest"
)

// operatorFacts records that nothing acts on a custom object until the source that defines its kind is at work.
func (p *planner) operatorFacts() {
	var operators []*Stage
	for _, n := range p.Nodes {
		if crd := p.definers[n.GroupKind]; crd != nil {
			p.graph.fact(usable(n), operating(crd.Stages[0]))
			if !slices.Contains(operators, crd.Stages[0]) {
				operators = append(operators, crd.Stages[0])
			}
		}
	}
	for _, s := range operators {
		for _, n := range s.Nodes {
			if object.IsWorkload(n.GroupKind) {
				p.graph.fact(operating(s), usable(n))
			} else if object.BuiltIn(n.Group) {
				p.graph.fact(operating(s), applied(n))
			}
		}
	}
}

// operatorWorkloads finds the workloads that a custom object's silence may be down to: those that a role lets act on
// its API group, or else those that come with its CRD and may act on anything. One that can only come after it is left out.
func (p *planner) operatorWorkloads() {
	byGroup := p.workloadsByGrantedGroup()
	for _, n := range p.Nodes {
		if !n.IsObject() || object.BuiltIn(n.Group) {
			continue
		}
		n.Operators = slices.Clone(byGroup[n.Group])
		if crd := p.definers[n.GroupKind]; crd != nil && n.Operators == nil {
			n.Operators = slices.DeleteFunc(slices.Clone(byGroup[rbacv1.APIGroupAll]), func(other *Node) bool { return !slices.Contains(other.Stages, crd.Stages[0]) })
		}
		for _, operator := range n.Operators {
			leaveOut := func() {
				n.Operators = slices.DeleteFunc(n.Operators, func(other *Node) bool { return other == operator })
			}
			p.graph.soft = append(p.graph.soft, candidate{from: usable(n), to: usable(operator), dropped: leaveOut})
		}
	}
}

func keepsRunning(n *Node) bool {
	return n.IsObject() && !n.Phase.IsHook() && object.KeepsRunning(n.Object)
}

// workloadsByGrantedGroup returns, for each custom API group, the workloads whose account may write to it.
// Those that may write to all are under "*".
func (p *planner) workloadsByGrantedGroup() map[string][]*Node {
	byGroup := map[string][]*Node{}
	for _, w := range p.workloads {
		if !keepsRunning(w.Node) {
			continue
		}
		for _, binding := range p.bindings[object.Account(w.Namespace, &w.template.Spec)] {
			for _, group := range p.writableGroups(binding) {
				if !object.BuiltIn(group) && !slices.Contains(byGroup[group], w.Node) {
					byGroup[group] = append(byGroup[group], w.Node)
				}
			}
		}
	}
	return byGroup
}

// writableGroups returns the API groups in which a binding allows updates.
func (p *planner) writableGroups(binding *Node) []string {
	role := p.roleOf(binding)
	if role == nil && object.Text(binding.Object.Object, "roleRef", "name") == "cluster-admin" {
		return []string{rbacv1.APIGroupAll}
	} else if role == nil {
		return nil
	}
	return object.WritableGroups(role.Object)
}

// misspeltRules warns of a readiness rule that applies to nothing in the deck, but nearly does. One that is far from
// all may be for another deck, or for an object that an operator makes.
func (p *planner) misspeltRules() {
	kinds := map[string]schema.GroupKind{}
	for _, n := range p.Nodes {
		if n.IsObject() && !object.BuiltIn(n.Group) && len(p.input.Rules) > 0 {
			kinds[n.GroupKind.String()] = n.GroupKind
		}
	}
	isFor := func(rule deckfile.ReadinessRule, kind schema.GroupKind) bool {
		return strings.EqualFold(rule.Kind, kind.String()) || strings.EqualFold(rule.Kind, p.resource(kind).String())
	}
	var unused []deckfile.ReadinessRule
	for _, rule := range p.input.Rules {
		before := len(kinds)
		maps.DeleteFunc(kinds, func(_ string, kind schema.GroupKind) bool { return isFor(rule, kind) })
		if len(kinds) == before {
			unused = append(unused, rule)
		}
	}
	for _, rule := range unused {
		if hint := suggest.Hint(rule.Kind, slices.Sorted(maps.Keys(kinds))); hint != "" {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s: the readiness rule for %s applies to nothing in this deck.%s", rule.Pos, rule.Kind, hint))
		}
	}
}
