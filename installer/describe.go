package installer

import (
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/plan"
)

// Description is a plan as people and programs read it.
type Description struct {
	Sources  []PlannedSource `json:"sources"`
	Warnings []string        `json:"warnings,omitempty"`
}

// PlannedSource is when a source starts, and what its objects wait for.
type PlannedSource struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Namespace string `json:"namespace"`
	// Skipped says why it isn't installed.
	Skipped   string   `json:"skipped,omitempty"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// Follows is the source that must be submitted first, by list order.
	Follows string `json:"follows,omitempty"`
	// GaveWay says why that isn't simply the source above it.
	GaveWay      string          `json:"gaveWay,omitempty"`
	WaitFor      []string        `json:"waitFor,omitempty"`
	SleepSeconds float64         `json:"sleepSeconds,omitempty"`
	Objects      []PlannedObject `json:"objects"`
	// Error says why a chart can't be rendered without a cluster.
	Error string `json:"error,omitempty"`
}

// PlannedObject is one object with its needs.
type PlannedObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Hook is pre or post for a Helm hook.
	Hook  string        `json:"hook,omitempty"`
	Needs []PlannedNeed `json:"needs,omitempty"`
}

// PlannedNeed is one thing that an object waits for.
type PlannedNeed struct {
	// Type is applied, served, webhook, secret, pods or build.
	Type   string `json:"type"`
	Reason string `json:"reason"`
	// Source is the one that provides it, if the deck does.
	Source string `json:"source,omitempty"`
	Hard   bool   `json:"hard"`
	// Dropped says that the need isn't honoured, because it would close a cycle.
	Dropped bool `json:"dropped,omitempty"`
}

var (
	needTypes = map[plan.NeedKind]string{plan.Applied: "applied", plan.Served: "served", plan.Answers: "webhook", plan.Exists: "secret", plan.HasPods: "pods", plan.Built: "build"}
	hookNames = map[plan.Phase]string{plan.PreHook: "pre", plan.PostHook: "post"}
)

// Describe returns the plan. It holds no object's content.
func (p *Plan) Describe() Description {
	d := Description{Sources: []PlannedSource{}, Warnings: slices.Compact(slices.Clone(p.order.Warnings))}
	for i, s := range p.order.Stages {
		source := PlannedSource{
			Name: s.Name, Type: string(s.Type), Namespace: s.Namespace, Skipped: s.Skipped, DependsOn: s.Source.Dependencies(),
			GaveWay: s.GaveWay, SleepSeconds: s.Sleep.Seconds(), Objects: []PlannedObject{},
		}
		if s.Follows != nil {
			source.Follows = s.Follows.Name
		}
		if err := p.charts[i].PreviewError; err != nil && s.Skipped == "" {
			source.Error = p.mask.Text(fmt.Sprintf("%s: source %q: %v", s.Pos, s.Name, err))
		}
		for _, w := range s.WaitFor {
			source.WaitFor = append(source.WaitFor, w.String())
		}
		for _, n := range s.Nodes {
			if n.IsObject() {
				source.Objects = append(source.Objects, describeNode(n))
			}
		}
		d.Sources = append(d.Sources, source)
	}
	return d
}

func describeNode(n *plan.Node) PlannedObject {
	o := PlannedObject{APIVersion: n.Object.GetAPIVersion(), Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, Hook: hookNames[n.Phase]}
	for i, need := range slices.Concat(n.Needs, n.Dropped) {
		planned := PlannedNeed{Type: needTypes[need.Kind], Reason: need.String(), Hard: need.Hard, Dropped: i >= len(n.Needs)}
		if need.On != nil {
			planned.Source = need.On.Stages[0].Name
		}
		if !slices.Contains(o.Needs, planned) {
			o.Needs = append(o.Needs, planned)
		}
	}
	return o
}
