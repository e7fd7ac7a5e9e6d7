package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/object"
)

// after makes n wait until another node, if there is one, is applied.
func (p *planner) after(n, other *Node, why string) {
	if other != nil && other != n {
		p.graph.need(n, applied(other), Need{Kind: Applied, On: other, What: other.Key.String(), Why: why})
	}
}

// namespaceNeeds puts an object after its Namespace. A source's own is made if it is missing, so a declared one
// is waited for, but isn't a hard need.
func (p *planner) namespaceNeeds() {
	ensured := map[string]*Node{}
	for _, n := range p.Nodes {
		if n.Phase != Ensure {
			continue
		}
		if ensured[n.Name] == nil {
			ensured[n.Name] = n
		}
		// A chart's own Namespace comes too late for its release, which is stored in it.
		if declared := p.find(n, n.Key); declared != nil && (declared.Stages[0] != n.Stages[0] || !n.Stages[0].IsChart) {
			p.after(n, declared, "")
		}
	}
	for _, n := range p.Nodes {
		s := n.Stages[0]
		key := object.Named(object.Namespace, "", n.Namespace)
		if n.Phase == Render {
			key.Name = s.Namespace
		}
		if key.Name == "" {
			continue
		}
		own, declared := p.byID[ID{key, Ensure, s.Name}], p.find(n, key)
		need := Need{Kind: Applied, What: key.String()}
		switch {
		case own != nil:
			need.On = own
			need.Hard = true
		case declared != nil:
			alwaysThere := key.Name == "default" || strings.HasPrefix(key.Name, "kube-")
			need.On = declared
			need.Hard = ensured[key.Name] == nil && !alwaysThere
		case ensured[key.Name] != nil && p.input.NamespaceLabels[key.Name] == nil:
			need.On = ensured[key.Name]
		default:
			continue
		}
		p.graph.need(n, applied(need.On), need)
	}
}

func servedNeed(kind schema.GroupVersionKind, on *Node) Need {
	need := Need{Kind: Served, On: on, Served: kind, Hard: true, What: fmt.Sprintf("kind %s (%s) to be served", kind.Kind, kind.GroupVersion())}
	if on == nil {
		need.Why = "which no CRD in the deck defines"
	}
	return need
}

// kindNeeds puts an object of a custom kind after what serves that kind.
func (p *planner) kindNeeds() {
	for _, n := range p.Nodes {
		if n.Object == nil || object.BuiltIn(n.Group) {
			continue
		}
		kind := n.Object.GroupVersionKind()
		switch crd, service := p.definers[n.GroupKind], p.apiServices[kind.GroupVersion()]; {
		case crd != nil:
			if versions := p.definitions[n.GroupKind].Versions; !slices.Contains(versions, kind.Version) && len(versions) > 0 {
				p.problems = append(p.problems, fmt.Errorf("%s: source %q: %s has version %s, and its CRD serves only %s. Change its apiVersion",
					n.Stages[0].Pos, n.Stages[0].Name, n.Key, kind.Version, strings.Join(versions, ", ")))
			}
			p.graph.need(n, applied(crd), servedNeed(kind, crd))
		case service != nil:
			p.graph.need(n, usable(service), servedNeed(kind, service))
		default:
			n.Needs = append(n.Needs, servedNeed(kind, nil))
		}
	}
}

// copyNeeds writes copies of one object that can't be merged, because a release owns one, in list order.
func (p *planner) copyNeeds() {
	for _, n := range p.Nodes {
		copies := p.byKey[n.Key]
		at := slices.Index(copies, n)
		n.Shared = len(copies) > 1 && at >= 0
		if at > 0 && !n.Phase.IsHook() && !copies[at-1].Phase.IsHook() {
			if n.ShippedBy == nil { // whether one from crds/ wins shows only in the cluster
				p.warnOfConflicts(copies[at-1].Object, n.Object, n.Stages[0])
			}
			p.after(n, copies[at-1], fmt.Sprintf("as source %q has it", copies[at-1].Stages[0].Name))
		}
	}
}

// roleNeeds puts a binding after its role. Only a cluster's admin may bind a role that doesn't exist.
func (p *planner) roleNeeds() {
	for _, n := range p.Nodes {
		if object.IsBinding(n.GroupKind) {
			p.after(n, p.roleOf(n), "")
		}
	}
}

// roleOf returns a binding's role, if the deck holds it.
func (p *planner) roleOf(binding *Node) *Node {
	return p.find(binding, object.RoleOf(binding.Object, binding.Namespace))
}

// workloadNeeds puts a workload after what its pods name. A pod that starts too soon backs off for minutes.
func (p *planner) workloadNeeds() {
	for _, n := range p.Nodes {
		if n.GroupKind == object.Claim {
			p.after(n, p.find(n, object.Named(object.StorageClass, "", object.Text(n.Object.Object, "spec", "storageClassName"))), "")
		}
	}
	for _, w := range p.workloads {
		for _, key := range object.References(w.Object, &w.template.Spec) {
			if held := p.find(w.Node, key); held != nil {
				p.graph.fact(usable(w.Node), applied(held))
				p.after(w.Node, held, "")
			} else if producer := p.producers[key]; producer != nil && !p.input.NoPods {
				p.graph.fact(usable(w.Node), usable(producer))
				why := fmt.Sprintf("which %s %s will produce", producer.Kind, producer.Name)
				p.graph.need(w.Node, usable(producer), Need{Kind: Exists, On: producer, Key: key, What: key.String(), Why: why})
			}
		}
		for _, binding := range p.bindings[object.Account(w.Namespace, &w.template.Spec)] {
			// A hook's binding is there only while that hook's phase lasts.
			if !binding.Phase.IsHook() || binding.Phase == w.Phase && binding.Owner == w.Owner {
				p.after(w.Node, binding, "which gives its account a role")
			}
		}
	}
}
