package plan

import (
	"slices"

	"github.com/getdeck/deck/installer/internal/object"
)

// Sequence returns the nodes in an order in which they could be written one by one. Where nothing else decides, that
// is the order of the deck.
func (p *Plan) Sequence() (sequence []*Node) {
	nodeAt := map[int]*Node{}
	for _, n := range p.Nodes {
		nodeAt[applied(n)] = n
	}
	visited := make([]bool, len(p.edges))
	var visit func(moment int)
	visit = func(moment int) {
		if visited[moment] {
			return
		}
		visited[moment] = true
		for _, earlier := range p.edges[moment] {
			visit(earlier)
		}
		if n := nodeAt[moment]; n != nil {
			sequence = append(sequence, n)
		}
	}
	for _, n := range p.Nodes {
		visit(applied(n))
	}
	return sequence
}

// ByNeed returns the nodes in the order in which a run is likely to reach them: by how many workloads and
// controllers, one after another, have to be at work first.
func (p *Plan) ByNeed() []*Node {
	takesTime := map[int]bool{}
	for _, n := range p.Nodes {
		takesTime[usable(n)] = object.MayRunPods(n.GroupKind)
	}
	depths := map[int]int{}
	var depthOf func(moment int) int
	depthOf = func(moment int) int {
		depth, known := depths[moment]
		if known {
			return depth
		}
		for _, earlier := range p.edges[moment] {
			depth = max(depth, depthOf(earlier))
		}
		if takesTime[moment] {
			depth++
		}
		depths[moment] = depth
		return depth
	}
	nodes := p.Sequence()
	slices.SortStableFunc(nodes, func(a, b *Node) int { return depthOf(applied(a)) - depthOf(applied(b)) })
	return nodes
}

// KindsServedBefore returns what the deck's CRDs add to the API by the time that a chart is rendered, as Helm's
// capabilities spell it.
func (s *Stage) KindsServedBefore() (served []string) {
	var crds []*Node
	for _, n := range s.Nodes {
		for _, need := range n.Needs {
			if n.Phase == Render && need.Kind == Served {
				crds = append(crds, need.On)
			}
		}
	}
	for dependency := range s.allDependencies() {
		crds = append(crds, dependency.Nodes...)
	}
	for _, n := range crds {
		if n.GroupKind != object.CRD {
			continue
		}
		defined := object.Defines(n.Object)
		for _, version := range defined.Versions {
			served = append(served, defined.Kind.Group+"/"+version, defined.Kind.Group+"/"+version+"/"+defined.Kind.Kind)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(served)))
}
