package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// Options is what a run needs beyond its plan.
type Options struct {
	// Wait requires every source to be ready.
	Wait bool
	// Timeout bounds each source that has none of its own.
	Timeout time.Duration
	// These are the first of the Facts.
	Kinds      *kube.Kinds
	NoPods     bool
	HostPorts  readiness.HostPorts
	Rules      *health.Rules
	NodeStarts map[string]time.Time
}

// Progress is how far each source and each object of a plan is. Only this package changes it.
type Progress struct {
	Plan    *plan.Plan
	Sources []*Source
	Facts   *readiness.Facts

	options Options
	items   map[plan.ID]*Item
	// webhooks holds the applied webhook configurations.
	webhooks []*Item
	// conditions holds each condition that an item has come to, and unmet those that don't hold yet.
	conditions map[conditionKey]*condition
	unmet      []*condition
	// builds holds each image that has been asked for, and whether it is built.
	builds map[string]bool
}

func newProgress(order *plan.Plan, options Options) Progress {
	facts := &readiness.Facts{Kinds: options.Kinds, NoPods: options.NoPods, HostPorts: options.HostPorts, Rules: options.Rules, NodeStarts: options.NodeStarts}
	p := Progress{options: options, Facts: facts, builds: map[string]bool{}}
	for range order.Stages {
		p.Sources = append(p.Sources, &Source{})
	}
	p.setPlan(order)
	return p
}

// setPlan gives each node an item: the one that it had in the plan before, if any.
func (p *Progress) setPlan(order *plan.Plan) {
	old := p.items
	for _, it := range old {
		it.Sources = nil // and stays so if a chart's preview had it, and the real chart doesn't
		it.waiters = nil
	}
	p.Plan = order
	p.items = make(map[plan.ID]*Item, len(order.Nodes))
	p.conditions = map[conditionKey]*condition{}
	p.unmet = nil
	p.Facts.HasWorkloads = order.HasWorkloads
	p.Facts.Planned = order.Keys()
	for i, source := range p.Sources {
		source.Stage = order.Stages[i]
		source.Items = nil
		source.tally = tally{}
	}
	for _, n := range order.Nodes {
		it := cmp.Or(old[n.ID], &Item{})
		it.Node = n
		for _, stage := range n.Stages {
			it.Sources = append(it.Sources, p.Sources[stage.Index])
		}
		it.count(+1)
		p.items[n.ID] = it
	}
	for _, source := range p.Sources {
		for _, n := range source.Nodes {
			source.Items = append(source.Items, p.Item(n))
		}
	}
}

// Item returns the item of a node.
func (p *Progress) Item(n *plan.Node) *Item { return p.items[n.ID] }

// MustBeReady reports whether the run waits for a source to be ready, and not only applied.
func (p *Progress) MustBeReady(source *Source) bool {
	dependsOnIt := func(other *Source) bool {
		return other.Skipped == "" && slices.Contains(other.Dependencies, source.Stage)
	}
	return p.options.Wait || source.Stage.MustBeReady || slices.ContainsFunc(p.Sources, dependsOnIt)
}

// Timeout returns how long a source may take.
func (p *Progress) Timeout(source *Source) time.Duration {
	return cmp.Or(source.Timeout, p.options.Timeout)
}

// Blockers returns the sources that keep one from starting.
func (p *Progress) Blockers(source *Source) (blockers []*Source) {
	for _, dependency := range source.Dependencies {
		if other := p.Sources[dependency.Index]; !other.IsReadyNow() {
			blockers = append(blockers, other)
		}
	}
	if source.Follows != nil {
		above := p.Sources[source.Follows.Index]
		if !above.Submitted || !above.WaitForMet && !source.IgnoresWaitFor {
			blockers = append(blockers, above)
		}
	}
	return blockers
}

// subject returns an item as it is to be judged.
func (p *Progress) subject(it *Item) readiness.Subject {
	s := readiness.Subject{Key: it.Key, ResourceVersion: it.resourceVersion, Hook: it.Phase.IsHook(), ChangedAt: it.changedAt, HasOperator: len(it.Operators) > 0}
	if len(it.Sources) > 0 {
		s.Timeout = p.Timeout(it.Sources[0])
	}
	for _, n := range it.Operators {
		switch operator := p.Item(n); {
		case operator == nil: // a plan before this one had it
		case !operator.Verdict.Ready:
			s.StartingOperator = operator.Key
		case operator.readyAt.After(s.OperatorReadyAt):
			s.OperatorReadyAt = operator.readyAt
		}
	}
	return s
}

// WebhookProblem says why one webhook of an applied configuration, or any of them for "", doesn't answer.
func (p *Progress) WebhookProblem(configuration *Item, name string) readiness.WebhookProblem {
	if configuration.Skipped != "" {
		return readiness.WebhookProblem{}
	}
	return p.Facts.WebhookProblem(p.subject(configuration), name)
}

// ConfigurationOf returns the deck's own configuration of the webhook that a refusal names, if there is one.
func (p *Progress) ConfigurationOf(refusal *Refusal) *Item {
	if refusal.Cause != kube.WebhookDown {
		return nil
	}
	isNamed := func(webhook map[string]any) bool { return webhook["name"] == refusal.Subject }
	for _, it := range p.webhooks {
		if len(it.Sources) > 0 && slices.ContainsFunc(object.Maps(it.Object.Object, "webhooks"), isNamed) {
			return it
		}
	}
	return nil
}

// hasSeenAll reports whether the watches have shown everything once.
func (p *Progress) hasSeenAll() bool {
	return !p.Facts.Loading() && !slices.ContainsFunc(p.Sources, func(source *Source) bool { return source.unseen > 0 })
}
