package plan

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/getdeck/deck/installer/internal/object"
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
// its API group, or else those of the source that defines its kind. One that can only come after the object is left out.
func (p *planner) operatorWorkloads() {
	byGroup := p.workloadsByGrantedGroup()
	for _, n := range p.Nodes {
		if !n.IsObject() || object.BuiltIn(n.Group) {
			continue
		}
		n.Operators = slices.Clone(byGroup[n.Group])
		if crd := p.definers[n.GroupKind]; crd != nil && n.Operators == nil {
			n.Operators = slices.DeleteFunc(slices.Clone(crd.Stages[0].Nodes), func(other *Node) bool { return !keepsRunning(other) })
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

// workloadsByGrantedGroup returns, for each custom API group, the workloads whose account may write to it by name.
func (p *planner) workloadsByGrantedGroup() map[string][]*Node {
	byGroup := map[string][]*Node{}
	for _, w := range p.workloads {
		if !keepsRunning(w.Node) {
			continue
		}
		for _, binding := range p.bindings[object.Account(w.Namespace, &w.template.Spec)] {
			for _, group := range writableGroups(p.roleOf(binding)) {
				if !object.BuiltIn(group) && !slices.Contains(byGroup[group], w.Node) {
					byGroup[group] = append(byGroup[group], w.Node)
				}
			}
		}
	}
	return byGroup
}

// writableGroups returns the API groups in which a role, which may be nil, may update something, as a status.
func writableGroups(role *Node) (groups []string) {
	if role == nil {
		return nil
	}
	updates := func(verb string) bool { return verb == "update" || verb == "patch" || verb == rbacv1.VerbAll }
	for _, rule := range object.As[rbacv1.Role](role.Object.Object).Rules {
		if slices.ContainsFunc(rule.Verbs, updates) {
			groups = append(groups, rule.APIGroups...)
		}
	}
	return groups
}
