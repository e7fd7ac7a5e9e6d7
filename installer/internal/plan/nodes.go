package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
)

func (p *planner) makeStages() {
	byName := map[string]*Stage{}
	for i, source := range p.input.Sources {
		stage := &Stage{Source: source, Index: i}
		p.Stages = append(p.Stages, stage)
		byName[source.Name] = stage
	}
	done := map[*Stage]bool{}
	var settle func(s *Stage)
	settle = func(s *Stage) {
		if done[s] {
			return
		}
		done[s] = true
		for _, name := range s.Source.Dependencies() {
			if dependency := byName[name]; dependency != nil {
				settle(dependency)
				s.Dependencies = append(s.Dependencies, dependency)
				if dependency.Skip {
					s.Skip = true
					s.Skipped = fmt.Sprintf("it depends on %q, which is skipped", name)
				}
			}
		}
		if p.input.Sources[s.Index].Skip {
			s.Skipped = "its when is false"
		} else if s.Omitted && !s.Skip {
			s.Skipped = "--only leaves it out"
		}
	}
	for _, s := range p.Stages {
		settle(s)
	}
}

// dependsOn reports whether s waits for other through dependsOn, at any distance.
func (s *Stage) dependsOn(other *Stage) bool { return s.allDependencies()[other] }

func (s *Stage) allDependencies() map[*Stage]bool {
	seen, queue := map[*Stage]bool{}, slices.Clone(s.Dependencies)
	for ; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen[next] {
			seen[next] = true
			queue = append(queue, next.Dependencies...)
		}
	}
	return seen
}

func (p *planner) namespaced(kind schema.GroupKind) bool {
	namespaced, known := p.Scopes[kind]
	if !known {
		// A kind that nothing defines yet gets the namespace, and loses it at the write if it turns out to have none.
		definition, defined := p.definitions[kind]
		namespaced = !object.ClusterScoped(kind) && (!defined || definition.Namespaced)
		p.Scopes[kind] = namespaced
	}
	return namespaced
}

// serverFields are set by the server, and come along when a manifest was exported from a cluster.
var serverFields = []string{"resourceVersion", "uid", "managedFields", "creationTimestamp", "generation", "selfLink"}

// place returns the object with the namespace that it will have.
func (p *planner) place(o *object.Object, s *Stage) *object.Object {
	key := object.KeyOf(o)
	if object.IsBinding(key.GroupKind) {
		o = o.DeepCopy()
		for _, subject := range object.Maps(o.Object, "subjects") {
			if subject["kind"] == "ServiceAccount" && object.Text(subject, "namespace") == "" {
				subject["namespace"] = s.Namespace
			}
		}
	}
	o = object.WithOwnMetadata(o)
	if !p.namespaced(key.GroupKind) {
		o.SetNamespace("")
	} else if key.Namespace == "" {
		o.SetNamespace(s.Namespace)
	}
	for _, field := range serverFields {
		delete(object.Map(o.Object, "metadata"), field)
	}
	return o
}

// define notes what a CRD says of its kind. The later copy counts, unless it is one from crds/ that lacks a version.
func (p *planner) define(entry Entry) {
	definition := object.Defines(entry.Object)
	isLost := func(version string) bool { return !slices.Contains(definition.Versions, version) }
	if entry.Phase != ChartCRD || !slices.ContainsFunc(p.definitions[definition.Kind].Versions, isLost) {
		p.definitions[definition.Kind] = definition
	}
}

func (p *planner) makeNodes() {
	for _, s := range p.Stages {
		for _, entry := range s.Entries {
			if object.KeyOf(entry.Object).GroupKind == object.CRD && !s.Skip {
				p.define(entry)
			}
		}
	}
	for _, s := range p.Stages {
		if s.Skip {
			continue
		}
		if s.Type != deckfile.Wait {
			namespace := object.NewNamespace(s.Namespace)
			p.add(s, ID{object.KeyOf(namespace), Ensure, s.Name}, Entry{Object: namespace})
		}
		if s.IsChart {
			p.add(s, ID{object.Named(schema.GroupKind{Kind: "chart"}, "", s.Name), Render, s.Name}, Entry{})
		}
		for _, entry := range s.Entries {
			entry.Object = p.place(entry.Object, s)
			id := ID{Key: object.KeyOf(entry.Object)}
			if entry.Phase >= PreHook {
				id = ID{id.Key, entry.Phase, s.Name}
			}
			s.ByEntry = append(s.ByEntry, p.add(s, id, entry))
		}
	}
	p.Nodes = slices.DeleteFunc(p.Nodes, func(n *Node) bool { return len(n.Stages) == 0 })
}

// add makes a node, or merges another copy into the one that exists.
func (p *planner) add(s *Stage, id ID, entry Entry) *Node {
	n := p.byID[id]
	if n == nil {
		n = &Node{ID: id, Object: entry.Object, ShippedBy: entry.ShippedBy}
		p.byID[id] = n
		p.Nodes = append(p.Nodes, n)
	} else {
		p.addCopy(n, entry, s)
	}
	if s.Omitted || slices.Contains(n.Stages, s) {
		return n
	}
	s.Nodes = append(s.Nodes, n)
	if len(n.Stages) > 0 && n.Stages[0].dependsOn(s) {
		n.Stages = slices.Insert(n.Stages, 0, s)
	} else {
		n.Stages = append(n.Stages, s)
	}
	return n
}

// workload is a node that makes pods, with its template.
type workload struct {
	*Node
	template *corev1.PodTemplateSpec
}

func (p *planner) indexNodes() {
	for i, n := range p.Nodes {
		n.index = i
		if !n.IsObject() {
			continue
		}
		p.byKey[n.Key] = append(p.byKey[n.Key], n)
		if template := object.Template(n.Object); template != nil {
			p.workloads = append(p.workloads, workload{n, template})
			p.HasWorkloads = true
		}
		if p.input.Produces != nil {
			p.indexProducer(n)
		}
		switch spec := object.Map(n.Object.Object, "spec"); {
		case n.GroupKind == object.CRD:
			if kind := object.Defines(n.Object).Kind; p.definers[kind] == nil {
				p.definers[kind] = n
			}
		case n.GroupKind == object.APIService && len(object.Services(n.Object)) > 0:
			p.apiServices[schema.GroupVersion{Group: object.Text(spec, "group"), Version: object.Text(spec, "version")}] = n
		case object.IsBinding(n.GroupKind):
			for _, account := range object.Subjects(n.Object, n.Namespace) {
				p.bindings[account] = append(p.bindings[account], n)
			}
		}
	}
	if p.input.NoPods {
		for _, n := range p.Nodes {
			p.withoutPods(n)
		}
	}
}

func (p *planner) indexProducer(n *Node) {
	name := n.Namespace + "/" + n.Name
	for _, secret := range p.input.Produces(n.Object) {
		p.producers[secret] = n
		// An annotation that names a source of a CA means a Certificate, whatever else has that name.
		if p.producersByName[name] == nil || n.Kind == "Certificate" {
			p.producersByName[name] = n
		}
	}
}

// withoutPods takes out what would make the API server call a Service, or would wait for a pod to run.
func (p *planner) withoutPods(n *Node) {
	switch {
	case n.Object == nil:
	case n.Phase.IsHook() && object.RunsToCompletion(n.GroupKind):
		n.Skipped = "the hook " + n.Key.String()
	case p.apiServices[n.Object.GroupVersionKind().GroupVersion()] != nil:
		n.Skipped = n.Key.String() + ", whose API a pod serves"
	case len(object.Services(n.Object)) == 0:
	case n.GroupKind == object.CRD:
		n.Object = object.WithOwnMetadata(n.Object)
		spec := maps.Clone(object.Map(n.Object.Object, "spec"))
		delete(spec, "conversion")
		n.Object.Object["spec"] = spec
		p.Warnings = append(p.Warnings, fmt.Sprintf("the conversion webhook of %s is skipped: this cluster runs no pods.", n.Key))
	default:
		var byURL []any
		for _, webhook := range object.Maps(n.Object.Object, "webhooks") {
			if object.Map(webhook, "clientConfig", "service") == nil {
				byURL = append(byURL, webhook)
			}
		}
		if len(byURL) == 0 {
			n.Skipped = n.Key.String()
			return
		}
		n.Object = object.WithOwnMetadata(n.Object)
		n.Object.Object["webhooks"] = byURL
		p.Warnings = append(p.Warnings, fmt.Sprintf("the webhooks of %s that are behind a Service are skipped: this cluster runs no pods.", n.Key))
	}
}

// find returns the node that writes key as seen from another node: one of its own phase and release if there is one.
func (p *planner) find(from *Node, key object.Key) *Node {
	nodes := p.byKey[key]
	if len(nodes) == 0 {
		return nil
	}
	own := slices.IndexFunc(nodes, func(n *Node) bool { return n.Owner == from.Owner && n.Phase == from.Phase })
	return nodes[max(own, 0)]
}
