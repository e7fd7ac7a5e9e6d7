package plan

import (
	"fmt"
	"slices"
)

// graph holds moments in an install as vertices. An edge says that one moment can't come before another.
type graph struct {
	edges [][]int
	// candidates are edges that are added only if they close no cycle, the hard needs first.
	hard, soft []candidate
	// dependsOn marks the edges that the user wrote.
	dependsOn map[[2]int][2]*Stage
}

// candidate is an edge with the need that it stands for. Without a need it is a fact, which only shapes the order.
type candidate struct {
	from, to int
	node     *Node
	need     Need
	// dropped, if set, is called if a fact closes a cycle.
	dropped func()
}

// Each source has these moments, and each node the two after them.
const perStage = 4

func started(s *Stage) int { return s.Index * perStage }
func waited(s *Stage) int  { return s.Index*perStage + 1 }
func ready(s *Stage) int   { return s.Index*perStage + 2 }

// operating is when the controllers that a source installs are at work.
func operating(s *Stage) int { return s.Index*perStage + 3 }

func applied(n *Node) int { return n.vertex }

// usable is when a workload runs, a webhook answers, a hook has completed, or a controller has acted on an object.
func usable(n *Node) int { return n.vertex + 1 }

func newGraph(p *Plan) *graph {
	size := len(p.Stages) * perStage
	for _, n := range p.Nodes {
		n.vertex = size
		size += 2
	}
	return &graph{edges: make([][]int, size), dependsOn: map[[2]int][2]*Stage{}}
}

// require adds an edge that is known to close no cycle.
func (g *graph) require(from, to int) { g.edges[from] = append(g.edges[from], to) }

func (g *graph) moment() int {
	g.edges = append(g.edges, nil)
	return len(g.edges) - 1
}

func (g *graph) fact(from, to int) { g.soft = append(g.soft, candidate{from: from, to: to}) }

// need makes n wait, until the moment given.
func (g *graph) need(n *Node, until int, need Need) {
	c := candidate{from: applied(n), to: until, node: n, need: need}
	if need.Hard {
		g.hard = append(g.hard, c)
	} else {
		g.soft = append(g.soft, c)
	}
}

// resolve adds the candidates in order, dropping each that would close a cycle.
func (g *graph) resolve() (problems []error) {
	candidates := slices.Concat(g.hard, g.soft)
	all := make([][]int, len(g.edges))
	for from, to := range g.edges {
		all[from] = slices.Clone(to)
	}
	for _, c := range candidates {
		all[c.from] = append(all[c.from], c.to)
	}
	// Only an edge within a strongly connected component can close a cycle, so most need no search.
	component := components(all)
	reported := map[[2]*Stage]bool{}
	for _, c := range candidates {
		var cycle []int
		if component[c.from] == component[c.to] {
			cycle = g.path(c.to, c.from, func(v int) bool { return component[v] == component[c.from] })
		}
		if cycle == nil {
			g.require(c.from, c.to)
		} else if c.dropped != nil {
			c.dropped()
		}
		if c.node == nil {
			continue
		}
		if cycle == nil {
			c.node.Needs = append(c.node.Needs, c.need)
			continue
		}
		// An object that waits for the webhook is the better outcome of that rule, not a loss.
		if !c.need.OrderOnly {
			c.node.Dropped = append(c.node.Dropped, c.need)
		}
		for i := 1; i < len(cycle) && c.need.Hard; i++ {
			if link, written := g.dependsOn[[2]int{cycle[i-1], cycle[i]}]; written && !reported[link] {
				reported[link] = true
				problems = append(problems, fmt.Errorf("%s: source %q depends on %q, but %s of source %q needs %s from source %q first. Move that, or change dependsOn",
					link[0].Pos, link[0].Name, link[1].Name, c.node.Key, c.node.Stages[0].Name, c.need.On.Key, c.need.On.Stages[0].Name))
				break
			}
		}
	}
	return problems
}

// path returns a way from one vertex to another through vertices that within accepts, or nil.
func (g *graph) path(from, to int, within func(int) bool) []int {
	cameFrom := map[int]int{from: from}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if v == to {
			way := []int{v}
			for ; v != from; v = cameFrom[v] {
				way = append(way, cameFrom[v])
			}
			slices.Reverse(way)
			return way
		}
		for _, next := range g.edges[v] {
			if _, seen := cameFrom[next]; !seen && within(next) {
				cameFrom[next] = v
				queue = append(queue, next)
			}
		}
	}
	return nil
}

// components numbers the strongly connected components, by Tarjan's method.
func components(edges [][]int) []int {
	component, order, low := make([]int, len(edges)), make([]int, len(edges)), make([]int, len(edges))
	var stack []int
	count := 0
	var visit func(v int)
	visit = func(v int) {
		count++
		order[v], low[v] = count, count
		base := len(stack)
		stack = append(stack, v)
		for _, next := range edges[v] {
			if order[next] == 0 {
				visit(next)
			}
			if component[next] == 0 {
				low[v] = min(low[v], low[next])
			}
		}
		if low[v] == order[v] {
			for _, member := range stack[base:] {
				component[member] = order[v]
			}
			stack = stack[:base]
		}
	}
	for v := range edges {
		if order[v] == 0 {
			visit(v)
		}
	}
	return component
}
