package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/getdeck/deck/installer/internal/object"
)

const whyIntercepted = "which it would otherwise intercept before it can answer"

// configuration is a webhook configuration with its webhooks.
type configuration struct {
	*Node
	webhooks []object.Webhook
}

func (p *planner) configurations() (found []configuration) {
	for _, n := range p.Nodes {
		if object.IsWebhookConfiguration(n.GroupKind) && n.Skipped == "" {
			found = append(found, configuration{n, object.Webhooks(n.Object)})
		}
	}
	return found
}

// backendNeeds records what a webhook or an APIService can't answer without, and registers it after its backend.
func (p *planner) backendNeeds() {
	for _, n := range p.Nodes {
		if n.Object == nil || n.GroupKind == object.CRD || n.Skipped != "" {
			continue
		}
		for _, key := range object.Services(n.Object) {
			service := p.find(n, key)
			if service == nil {
				continue
			}
			p.graph.fact(usable(n), applied(service))
			p.after(n, service, "which is its backend")
			n.Backends = append(n.Backends, p.behind(service)...)
		}
		for _, backend := range n.Backends {
			p.graph.fact(usable(n), usable(backend))
			p.after(n, backend, "which is its backend")
		}
		n.CAFrom = p.caSource(n)
		if n.CAFrom != nil {
			p.graph.fact(usable(n), usable(n.CAFrom))
		}
	}
	for _, c := range p.configurations() {
		for _, w := range p.workloads {
			if slices.Contains(c.Backends, w.Node) && c.blocks(p.podWrite(w)) {
				what := "the pods of " + w.Key.String() + " to exist"
				p.graph.need(c.Node, applied(w.Node), Need{Kind: HasPods, On: w.Node, OrderOnly: true, What: what, Why: whyIntercepted})
			}
		}
	}
}

// behind returns the workloads whose pods a Service selects.
func (p *planner) behind(service *Node) []*Node {
	selector, err := labels.Parse(object.PodSelector(service.Object))
	if err != nil || selector.Empty() {
		return nil
	}
	return p.selected(service.Namespace, selector)
}

// backendComesLater reports whether a webhook or an APIService is served by a source that depends on its own, as with
// Istio's base and istiod. A backend that the deck doesn't show can only come later if its own source runs nothing.
func (p *planner) backendComesLater(n *Node) bool {
	if n.Object == nil || n.GroupKind == object.CRD {
		return false
	}
	own := n.Stages[0]
	waitsForOwn := func(part *Node) bool { return part.Stages[0].dependsOn(own) }
	for _, key := range object.Services(n.Object) {
		if service := p.find(n, key); service != nil {
			if slices.ContainsFunc(append(p.behind(service), service), waitsForOwn) {
				return true
			}
			continue
		}
		runsPods := slices.ContainsFunc(own.Nodes, func(other *Node) bool { return object.IsWorkload(other.GroupKind) && !other.Phase.IsHook() })
		if !runsPods && slices.ContainsFunc(p.Stages, func(s *Stage) bool { return s.dependsOn(own) }) {
			return true
		}
	}
	return false
}

// blocks reports whether a write fails while the configuration's backend is down.
func (c configuration) blocks(write object.Write) bool {
	return slices.ContainsFunc(c.webhooks, func(w object.Webhook) bool { return w.FailsClosed && w.Matches(write) != object.NoMatch })
}

// caSource returns the node that will fill in a caBundle: a producer that an annotation names, or a hook of the same release.
func (p *planner) caSource(n *Node) *Node {
	lacks := slices.ContainsFunc(object.ClientConfigs(n.Object), func(client map[string]any) bool { return !object.IsCA(object.Text(client, "caBundle")) })
	if !lacks {
		return nil
	}
	annotations := n.Object.GetAnnotations()
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if producer := p.producersByName[annotations[name]]; producer != nil {
			return producer
		}
	}
	var last *Node
	mentioned := false
	for _, hook := range n.Stages[0].Nodes {
		if hook.Phase == PostHook && n.Phase == Main {
			text, _ := json.Marshal([]any{hook.Object.Object["spec"], hook.Object.Object["rules"], hook.Object.Object["data"]})
			mentioned = mentioned || strings.Contains(strings.ToLower(string(text)), "webhookconfiguration") || strings.Contains(string(text), n.Name)
			last = hook
		}
	}
	if !mentioned {
		return nil
	}
	return last
}

func (p *planner) namespaceLabels(name string) labels.Set {
	set := labels.Set{"kubernetes.io/metadata.name": name}
	maps.Copy(set, p.input.NamespaceLabels[name])
	for _, declared := range p.byKey[object.Named(object.Namespace, "", name)] {
		maps.Copy(set, declared.Object.GetLabels())
	}
	return set
}

func (p *planner) write(n *Node) object.Write {
	write := object.Write{Resource: p.resource(n.GroupKind), Namespaced: n.Namespace != "", Labels: n.Object.GetLabels()}
	if write.Namespaced {
		write.NamespaceLabels = p.namespaceLabels(n.Namespace)
	} else if n.GroupKind == object.Namespace {
		write.NamespaceLabels = p.namespaceLabels(n.Name)
	}
	return write
}

func (p *planner) podWrite(w workload) object.Write {
	return object.Write{Resource: p.resource(object.Pod), Namespaced: true, Labels: w.template.Labels, NamespaceLabels: p.namespaceLabels(w.Namespace)}
}

// eachWrite calls do for each node that a webhook could see, with its own write and that of its pods.
func (p *planner) eachWrite(do func(n *Node, writes []object.Write)) {
	pods := map[*Node]workload{}
	for _, w := range p.workloads {
		pods[w.Node] = w
	}
	for _, n := range p.Nodes {
		// The API server never sends webhook configurations to a webhook.
		if n.Object == nil || n.Phase == Ensure || object.IsWebhookConfiguration(n.GroupKind) {
			continue
		}
		writes := []object.Write{p.write(n)}
		if w, ok := pods[n]; ok {
			writes = append(writes, p.podWrite(w))
		}
		do(n, writes)
	}
}

// webhookNeeds holds an object back until the webhooks that should see it answer, also those that fail open:
// a missed mutation raises no error.
func (p *planner) webhookNeeds() {
	configurations := p.configurations()
	if len(configurations) == 0 {
		return
	}
	p.eachWrite(func(n *Node, writes []object.Write) {
		for _, c := range configurations {
			for _, webhook := range c.webhooks {
				match := object.NoMatch
				for _, write := range writes {
					match = max(match, webhook.Matches(write))
				}
				// The plural of a kind that nothing defines yet is only a guess.
				unsure := p.definers[n.GroupKind] == nil
				custom := !object.BuiltIn(n.Group) && webhook.NamesGroup(n.Group) && (match != object.NoMatch || unsure)
				earlier := match != object.NoMatch && c.Stages[0].Index < n.Stages[0].Index
				if (custom || earlier || match == object.ByName && c.guards(n, webhook)) && !slices.Contains(c.Backends, n) {
					p.graph.need(n, usable(c.Node), Need{Kind: Answers, On: c.Node, Webhook: webhook.Name, What: fmt.Sprintf("webhook %s to answer", webhook.Name)})
				}
			}
		}
	})
}

// guards reports whether a built-in object of the webhook's own source, which a rule names, is meant to go through it.
// What stands beside the backend may be part of it, in ways that the deck doesn't show.
func (c configuration) guards(n *Node, webhook object.Webhook) bool {
	if c.Stages[0] != n.Stages[0] || n.Phase.IsHook() {
		return false
	}
	// Helm sorts a chart's objects by kind, so their order says nothing.
	below := n.index > c.index || n.Stages[0].IsChart
	apart := n.Namespace != "" && n.Namespace != webhook.Service.Namespace
	plumbing := n.Namespace == "" || n.Group == object.Role.Group || n.GroupKind == object.ServiceAccount || n.GroupKind == object.Secret || object.IsWorkload(n.GroupKind)
	return webhook.PicksObjects && n.Namespace != "" || apart && below || below && !plumbing
}

// interceptedFirst registers a fail-closed webhook after the objects of its own source that it would block and
// that don't wait for it. The backend may need them in order to start.
func (p *planner) interceptedFirst() {
	configurations := p.configurations()
	if len(configurations) == 0 {
		return
	}
	p.eachWrite(func(n *Node, writes []object.Write) {
		for _, c := range configurations {
			if c.Stages[0] == n.Stages[0] && slices.ContainsFunc(writes, c.blocks) {
				p.graph.need(c.Node, applied(n), Need{Kind: Applied, On: n, OrderOnly: true, What: n.Key.String(), Why: whyIntercepted})
			}
		}
	})
}
