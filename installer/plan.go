package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/patches"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/render"
	"github.com/getdeck/deck/internal/worker"
)

// Plan is a deck with its order worked out, as far as that can be done without a cluster.
type Plan struct {
	deck  Deck
	input plan.Input
	order *plan.Plan
	// charts holds one for each source, and crds the entries of each one's crds/ folders.
	charts []engine.Chart
	crds   [][]plan.Entry
	// inputs holds each source's inputDigest.
	inputs []string
	mask   *redact.Redactor
}

// NewPlan is NewPlanContext with no context and no timeout.
func NewPlan(deck Deck) (*Plan, error) { return NewPlanContext(context.Background(), deck, 0) }

// NewPlanContext plans a deck. A source that couldn't be loaded is an error, unless Only leaves it out.
//
// Charts are rendered in child processes of this program, within limits of time and memory. The timeout, if not zero,
// also bounds each whose source has none of its own. If going over a limit is all that went wrong, the error comes with
// a plan that lacks those charts' objects.
func NewPlanContext(ctx context.Context, deck Deck, timeout time.Duration) (*Plan, error) {
	defer worker.Keep()()
	count := len(deck.Sources)
	p := &Plan{deck: deck, charts: make([]engine.Chart, count), crds: make([][]plan.Entry, count), mask: redact.From(ctx)}
	p.inputs = make([]string, count)
	p.input.Rules = deck.Readiness
	p.input.Builds = deck.Builds
	p.input.Produces = health.New(deck.Readiness).Secrets
	p.input.Sources = make([]plan.Source, count)
	lists, problems := deck.parsePatches()
	if len(problems) > 0 {
		return nil, masked(p.mask, errors.Join(problems...))
	}
	problems = make([]error, count)
	var group sync.WaitGroup
	for i := range deck.Sources {
		group.Go(func() { problems[i] = p.addSource(ctx, i, lists[i], timeout) })
	}
	group.Wait()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	var err error
	p.order, err = plan.New(p.input)
	if len(deck.Only) > 0 {
		included := p.order.Closure(deck.Only)
		for i, source := range deck.Sources {
			if !included[source.Name] {
				p.input.Sources[i].Omitted = true
				problems[i] = nil
			}
		}
		p.order, err = plan.New(p.input)
	}
	if len(p.order.Nodes) > manifest.MaxObjects+2*count {
		return nil, manifest.ErrTooMany
	}
	problems = append(problems, p.checkPatches(ctx, lists, problems)...)
	problems = append(problems, err, p.checkReleaseNames(), p.checkComposed())
	if err = errors.Join(problems...); err == nil {
		return p, nil
	}
	err = errors.New(p.mask.Text(err.Error()))
	if slices.ContainsFunc(problems, func(problem error) bool { return problem != nil && !render.OverLimit(problem) }) {
		return nil, err
	}
	return p, err
}

func (p *Plan) addSource(ctx context.Context, i int, list patches.List, timeout time.Duration) error {
	loaded, in := p.deck.Sources[i], &p.input.Sources[i]
	in.Source = loaded.Source
	in.Namespace = list.Namespace
	in.WaitFor = slices.Clone(in.WaitFor)
	for j := range in.WaitFor {
		in.WaitFor[j].Namespace = p.deck.namespaceFor(cmp.Or(in.WaitFor[j].Namespace, in.Namespace))
	}
	if loaded.Err != nil {
		return loaded.Err
	}
	p.inputs[i] = inputDigest(loaded)
	objects, err := list.ApplyToAll(loaded.Objects)
	if err != nil {
		return fmt.Errorf("%s: source %q: %w", in.Pos, in.Name, err)
	}
	for _, o := range object.WithNames(objects) {
		in.Entries = append(in.Entries, plan.Entry{Object: o})
	}
	if loaded.Release != nil {
		c := &p.charts[i]
		c.Chart = release.Chart{Release: loaded.Release, Namespace: in.Namespace, TemplateOnly: loaded.TemplateOnly, Timeout: in.Timeout, Patches: list}
		in.IsChart = true
		in.MustBeReady = c.Wait
		p.mask.LearnValues(c.Values)
		bounded := c.Chart
		bounded.Timeout = cmp.Or(in.Timeout, timeout)
		preview, err := bounded.Preview(ctx)
		c.PreviewError = cmp.Or(err, preview.Problem)
		if err != nil {
			return fmt.Errorf("%s: source %q: %w", in.Pos, in.Name, err)
		}
		p.crds[i] = preview.CRDs
		// Only a build, a pin, or a dependency that is made anew, can give those hooks a reason to run.
		if len(p.deck.Builds) > 0 || len(p.deck.Pins) > 0 || len(in.Dependencies()) > 0 {
			upgrade, removal := bounded.LaterHooks(ctx)
			c.UpgradeHooks = upgrade
			in.HookImages = slices.Concat(upgrade.Images, removal.Images)
		}
		in.Entries = preview.Entries
		for _, value := range preview.Garbled {
			in.Warnings = append(in.Warnings, fmt.Sprintf("source %q: the chart loses the digits of the value %s, which Helm reads as a float, as in 1e+06. Put it in quotes.", in.Name, value))
		}
	}
	in.Entries = p.prepareEntries(i, in.Entries)
	return nil
}

// prepareEntries returns a source's full list of entries, given those that it has or renders, and learns their secrets.
func (p *Plan) prepareEntries(source int, entries []plan.Entry) []plan.Entry {
	entries = slices.Concat(p.crds[source], entries)
	for i, entry := range entries {
		p.mask.LearnObject(entry.Object)
		if entry.Phase == plan.Plain && p.deck.Replaces != "" {
			entries[i].Object = p.deck.rehome(entry.Object)
		}
	}
	return entries
}

func (d Deck) namespaceOf(s deckfile.Source) string {
	return d.namespaceFor(cmp.Or(s.Namespace, s.Included.Namespace))
}

func (d Deck) namespaceFor(name string) string {
	if name == "" || name == d.Replaces {
		return d.Namespace
	}
	return name
}

// rehome moves an object that names the Deckfile's namespace into the instance's.
func (d Deck) rehome(o *object.Object) *object.Object {
	o = o.DeepCopy()
	kind := object.KeyOf(o).GroupKind
	if kind == object.Namespace && o.GetName() == d.Replaces {
		o.SetName(d.Namespace)
	}
	holders := append(object.Maps(o.Object, "subjects"), object.Map(o.Object, "metadata"))
	for _, client := range object.ClientConfigs(o) {
		holders = append(holders, object.Map(client, "service"))
	}
	for _, fields := range holders {
		if fields["namespace"] == d.Replaces {
			fields["namespace"] = d.Namespace
		}
	}
	return o
}

func (p *Plan) checkReleaseNames() error {
	owners := map[string]string{}
	for i, c := range p.charts {
		if s := p.order.Stages[i]; c.Release != nil && !c.TemplateOnly && !s.Skip {
			if other, taken := owners[c.ID()]; taken {
				return fmt.Errorf("%s: sources %q and %q are both the Helm release %s. Give each a releaseName of its own", s.Pos, other, s.Name, c.ID())
			}
			owners[c.ID()] = s.Name
		}
	}
	return nil
}

// checkComposed keeps a deck that hasn't been read from counting as empty, which would prune it.
func (p *Plan) checkComposed() error {
	for _, s := range p.order.Stages {
		if s.Type == deckfile.Include && s.Skipped == "" {
			return fmt.Errorf("%s: the deck of source %q hasn't been read. sources.Project.Compose does that", s.Pos, s.Name)
		}
	}
	return nil
}

// Objects returns every object of the deck, a chart's as rendered without a cluster.
func (p *Plan) Objects() []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, source := range p.input.Sources {
		for _, entry := range source.Entries {
			objects = append(objects, entry.Object)
		}
	}
	return objects
}

// Builds returns those of Deck.Builds that the planned objects name.
func (p *Plan) Builds() []string { return p.order.Builds() }

// Hide returns text without the values of the secrets that the plan knows.
func (p *Plan) Hide(text string) string { return p.mask.Text(text) }

// namespaces returns the deck's namespace, and then the others that it writes to.
func (p *Plan) namespaces() []string {
	names, seen := []string{p.deck.Namespace}, map[string]bool{p.deck.Namespace: true, "": true}
	for _, n := range p.order.Nodes {
		if !seen[n.Namespace] {
			seen[n.Namespace] = true
			names = append(names, n.Namespace)
		}
	}
	return names
}
