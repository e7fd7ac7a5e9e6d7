package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
)

// sourceStructure lays down what no rule can change: dependsOn, and the order within a Helm release.
func (p *planner) sourceStructure() {
	g := p.graph
	for _, s := range p.Stages {
		g.require(ready(s), waited(s))
		g.require(waited(s), started(s))
		for _, dependency := range s.Dependencies {
			g.require(started(s), ready(dependency))
			g.dependsOn[[2]int{started(s), ready(dependency)}] = [2]*Stage{s, dependency}
		}
		early := map[*Node]bool{}
		for i, n := range s.ByEntry {
			early[n] = early[n] || s.Entries[i].Phase == ChartCRD
		}
		// after is the moment that the next step of a chart waits for.
		after, main := started(s), g.moment()
		for _, n := range s.Nodes {
			n.AnswersLater = p.backendComesLater(n)
			if n.AnswersLater {
				g.require(ready(s), applied(n))
			} else {
				g.require(ready(s), usable(n))
			}
			if n.Stages[0] != s {
				continue
			}
			g.require(usable(n), applied(n))
			switch {
			case early[n]:
				g.require(applied(n), started(s))
				continue
			case n.Phase == PostHook:
				g.require(applied(n), main)
			case n.Phase == Main:
				g.require(main, applied(n))
			}
			g.require(applied(n), after)
			if n.Phase == Render || n.Phase.IsHook() {
				after = usable(n)
			}
		}
	}
}

// renderNeeds holds a chart back until the kinds that it may ask about are served: its own crds/, and those above it.
func (p *planner) renderNeeds() {
	var above []*Node
	for _, s := range p.Stages {
		var own, all []*Node
		for i, n := range s.ByEntry {
			if n.GroupKind == object.CRD && !s.Omitted && !n.Phase.IsHook() {
				all = append(all, n)
				if s.Entries[i].Phase == ChartCRD {
					own = append(own, n)
				}
			}
		}
		if at := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Phase == Render }); at >= 0 {
			if s.DependsOn == nil {
				own = append(own, above...)
			}
			for _, crd := range own {
				if d := object.Defines(crd.Object); len(d.Versions) > 0 {
					need := servedNeed(d.Kind.WithVersion(d.Versions[0]), crd)
					need.Hard = false
					p.graph.need(s.Nodes[at], applied(crd), need)
				}
			}
		}
		above = append(above, all...)
	}
}

// waitForFacts finds the deck's own objects that each waitFor refers to.
func (p *planner) waitForFacts() {
	byName := map[string][]*Node{}
	for _, n := range p.Nodes {
		if n.Object != nil && n.Phase != Ensure && !n.Phase.IsHook() {
			byName[n.Name] = append(byName[n.Name], n)
		}
	}
	for _, s := range p.Stages {
		for i, w := range s.WaitFor {
			s.Targets = append(s.Targets, p.targets(w, cmp.Or(w.Namespace, s.Namespace), byName[w.Name]))
			for _, n := range s.Targets[i] {
				p.graph.hard = append(p.graph.hard, candidate{from: waited(s), to: usable(n), dropped: func() { p.dropTarget(s, i, n) }})
			}
			for _, n := range s.Nodes {
				// An address is most likely served by the source's own workloads.
				if w.Resource == "" && object.IsWorkload(n.GroupKind) {
					p.graph.fact(waited(s), usable(n))
				}
			}
		}
	}
}

// dropTarget deals with an object that can't come before a waitFor that refers to it. A selector may match others.
func (p *planner) dropTarget(s *Stage, index int, n *Node) {
	s.Targets[index] = slices.DeleteFunc(s.Targets[index], func(target *Node) bool { return target == n })
	if w := s.WaitFor[index]; w.Name != "" && s.Skipped == "" {
		p.problems = append(p.problems, fmt.Errorf("%s: source %q has waitFor %s, but %s of source %q can't come until %[2]q is ready. Move that, or change dependsOn",
			s.Pos, s.Name, w, n.Key, n.Stages[0].Name))
	}
}

// shortNames holds kubectl's abbreviations for the built-in kinds that are worth waiting for.
var shortNames = map[string]string{
	"po": "Pod", "deploy": "Deployment", "sts": "StatefulSet", "ds": "DaemonSet", "rs": "ReplicaSet", "svc": "Service", "cm": "ConfigMap",
	"pvc": "PersistentVolumeClaim", "ns": "Namespace", "sa": "ServiceAccount", "ing": "Ingress", "crd": "CustomResourceDefinition",
}

// isType reports whether a type, as kubectl takes it, means this kind.
func (p *planner) isType(text string, kind schema.GroupKind) bool {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	named := name == strings.ToLower(kind.Kind) || name == p.resource(kind).Resource || shortNames[name] == kind.Kind || slices.Contains(p.definitions[kind].ShortNames, name)
	return named && (group == "" || strings.HasPrefix(kind.Group, group) || strings.HasSuffix(group, "."+kind.Group))
}

func (p *planner) resource(kind schema.GroupKind) schema.GroupResource {
	guess, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	return schema.GroupResource{Group: kind.Group, Resource: cmp.Or(p.definitions[kind].Plural, guess.Resource)}
}

func (p *planner) targets(w deckfile.WaitFor, namespace string, named []*Node) (targets []*Node) {
	is := func(n *Node) bool {
		return (n.Namespace == "" || n.Namespace == namespace) && p.isType(w.Resource, n.GroupKind)
	}
	if w.Selector == "" {
		if producer := p.producers[object.Named(object.Secret, namespace, w.Name)]; producer != nil && p.isType(w.Resource, object.Secret) {
			return []*Node{producer}
		}
		if set := p.statefulSetOf(namespace, w.Name); set != nil && p.isType(w.Resource, object.Pod) {
			return []*Node{set}
		}
		return slices.DeleteFunc(slices.Clone(named), func(n *Node) bool { return !is(n) })
	}
	selector, err := labels.Parse(w.Selector)
	if err != nil {
		return nil
	}
	if p.isType(w.Resource, object.Pod) {
		return p.selected(namespace, selector)
	}
	for _, n := range p.Nodes {
		if n.Object != nil && !n.Phase.IsHook() && is(n) && selector.Matches(labels.Set(n.Object.GetLabels())) {
			targets = append(targets, n)
		}
	}
	return targets
}

var statefulPod = regexp.MustCompile(`^(.+)-\d+$`)

// statefulSetOf returns the StatefulSet that would have a pod of this name, or nil.
func (p *planner) statefulSetOf(namespace, pod string) *Node {
	if match := statefulPod.FindStringSubmatch(pod); match != nil {
		if nodes := p.byKey[object.Named(object.StatefulSet, namespace, match[1])]; len(nodes) > 0 {
			return nodes[0]
		}
	}
	return nil
}

// selected returns the workloads whose pods a selector picks.
func (p *planner) selected(namespace string, selector labels.Selector) (nodes []*Node) {
	for _, w := range p.workloads {
		if w.Namespace == namespace && !w.Phase.IsHook() && selector.Matches(labels.Set(w.template.Labels)) {
			nodes = append(nodes, w.Node)
		}
	}
	return nodes
}

// listOrder makes each source without dependsOn follow the one above it, or else the nearest one that it can.
func (p *planner) listOrder() {
	g := p.graph
	var above []*Stage
	for _, s := range p.Stages {
		if s.Skipped != "" {
			continue
		}
		free := func(moment int) bool { return g.path(moment, started(s), func(int) bool { return true }) == nil }
		for i := len(above) - 1; i >= 0 && s.DependsOn == nil && s.Follows == nil; i-- {
			switch before := above[i]; {
			case free(waited(before)):
				g.require(started(s), waited(before))
				s.Follows = before
			case free(started(before)):
				g.require(started(s), started(before))
				s.Follows = before
				s.IgnoresWaitFor = true
				s.GaveWay = cmp.Or(s.GaveWay, fmt.Sprintf("it doesn't wait for the waitFor of %q, which needs it", before.Name))
			default:
				s.GaveWay = cmp.Or(s.GaveWay, fmt.Sprintf("it doesn't follow %q, which waits for it", before.Name))
			}
		}
		above = append(above, s)
	}
}

// Closure returns the names of the given sources and of all that they need, by dependsOn or by an object's need.
// A source that is switched off needs nothing.
func (p *Plan) Closure(names []string) map[string]bool {
	included := map[string]bool{}
	var include func(s *Stage)
	include = func(s *Stage) {
		if included[s.Name] {
			return
		}
		included[s.Name] = true
		if s.Skip {
			return
		}
		for _, dependency := range s.Dependencies {
			include(dependency)
		}
		provide := func(n *Node) {
			if n != nil && !slices.ContainsFunc(n.Stages, func(owner *Stage) bool { return included[owner.Name] }) {
				include(n.Stages[0])
			}
		}
		for _, n := range slices.Concat(s.Targets...) {
			provide(n)
		}
		for _, n := range s.Nodes {
			for _, need := range n.Needs {
				// A chart renders without the kinds above it, too.
				if n.Phase != Render && !need.OrderOnly {
					provide(need.On)
				}
			}
		}
	}
	for _, s := range p.Stages {
		if slices.Contains(names, s.Name) {
			include(s)
		}
	}
	return included
}
