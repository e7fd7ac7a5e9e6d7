package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/installer/internal/diff"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
)

// Preview is what an install would do before it prunes.
type Preview struct {
	// Effects are in an order that works.
	Effects []*diff.Effect
	// Revisions says, by source, what would be done to its release.
	Revisions []release.Revision
	// Problems says, by source, why its chart can't be previewed.
	Problems []error
}

// Diff is Install for a client that makes dry runs. Nothing has to be waited for, so it needs no scheduler.
func Diff(ctx context.Context, deck *Deck, options Options) (*Preview, error) {
	for _, image := range deck.Order.Builds() {
		ref, err := options.AwaitBuild(ctx, image)
		if err != nil {
			return nil, err
		}
		options.Ledger.SetBuild(image, ref)
	}
	r := newRenderings(deck, options.Writer)
	preview := previewCharts(ctx, r)
	nodes := slices.DeleteFunc(deck.Order.Sequence(), func(n *plan.Node) bool {
		return n.Object == nil || n.Skipped != "" || n.Phase != plan.Ensure && preview.Problems[n.Stages[0].Index] != nil
	})
	home := object.NewNamespace(deck.Namespace)
	nodes = append(nodes, &plan.Node{ID: plan.ID{Key: object.KeyOf(home), Phase: plan.Ensure}, Object: home, Stages: []*plan.Stage{{}}})

	options.RememberConfig(ctx, nodes)
	for pass := range lastPass + 1 {
		if err := previewAll(ctx, r, slices.DeleteFunc(slices.Clone(nodes), func(n *plan.Node) bool { return passOf(n) != pass })); err != nil {
			return nil, err
		}
		options.NoteDefinitions()
	}
	listed := map[*diff.Effect]bool{nil: true}
	for _, n := range nodes {
		if effect := options.Effect(n.Key); !listed[effect] {
			listed[effect] = true
			preview.Effects = append(preview.Effects, effect)
		}
	}
	return preview, ctx.Err()
}

const lastPass = 2

// passOf puts first what bears on the preview of others: where they go, what they are, and the config that restarts them.
func passOf(n *plan.Node) int {
	switch n.GroupKind {
	case object.Namespace, object.CRD:
		return 0
	case object.ConfigMap, object.Secret:
		return 1
	}
	return lastPass
}

func previewAll(ctx context.Context, r *renderings, nodes []*plan.Node) error {
	copies := map[object.Key][]*plan.Node{}
	for _, n := range nodes {
		copies[n.Key] = append(copies[n.Key], n)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(kube.Workers)
	for _, inOrder := range copies {
		group.Go(func() error {
			for _, n := range inOrder {
				if err := r.writer.Preview(ctx, r.taskFor(n)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// previewCharts has Helm go through each release, side by side, so that the plan holds what they would write.
func previewCharts(ctx context.Context, r *renderings) *Preview {
	stages := r.deck.Order.Stages
	preview := &Preview{Revisions: make([]release.Revision, len(stages)), Problems: make([]error, len(stages))}
	var planning sync.Mutex
	var previews []*chartPreview
	for i, stage := range stages {
		if stage.IsChart && stage.Skipped == "" {
			previews = append(previews, &chartPreview{ctx: ctx, renderings: r, planning: &planning, source: i, chart: r.chartToInstall(i).Knowing(stage.KindsServedBefore())})
		}
	}
	var group sync.WaitGroup
	for _, c := range previews {
		group.Go(func() {
			var err error
			preview.Revisions[c.source], err = c.run()
			if err != nil {
				stage := stages[c.source]
				preview.Problems[c.source] = fmt.Errorf("%s: source %q is left out: %w", stage.Pos, stage.Name, err)
			}
		})
	}
	group.Wait()
	return preview
}

// chartPreview is the release.Applier of a dry run. It leaves the writes for later, when all charts have been rendered.
type chartPreview struct {
	ctx        context.Context
	renderings *renderings
	// planning guards the deck's plan.
	planning *sync.Mutex
	source   int
	chart    release.Chart
	// keys holds the key of each entry, and written those whose step has been taken.
	keys    []object.Key
	written []object.Key
}

func (c *chartPreview) run() (release.Revision, error) {
	client := c.renderings.writer.Client
	if !c.chart.TemplateOnly {
		return c.chart.Rehearse(c.ctx, client, c)
	}
	entries, err := c.chart.Template(c.ctx, client)
	if err != nil {
		return "", err
	}
	return "", c.Rendered(entries, nil)
}

func (c *chartPreview) Busy(string) {}

func (c *chartPreview) Overtaken() error {
	return errors.New("another client is at work on the release")
}

func (c *chartPreview) Rendered(entries []plan.Entry, previous []*object.Object) error {
	c.planning.Lock()
	defer c.planning.Unlock()
	taken, err := c.renderings.take(c.source, entries, previous)
	if err != nil {
		return err
	}
	for _, n := range c.renderings.deck.Order.Stages[c.source].Rendered() {
		c.keys = append(c.keys, n.Key)
	}
	return c.renderings.record(c.ctx, c.chart, taken)
}

func (c *chartPreview) Apply(_ plan.Phase, from, to int) error {
	c.written = append(c.written, c.keys[from:to]...)
	return nil
}

// DeleteHook notes the deletion that makes room for a hook, and not the one that cleans up after it.
func (c *chartPreview) DeleteHook(key object.Key) error {
	writer := c.renderings.writer
	if slices.Contains(c.written, writer.Client.Resolve(key)) {
		return nil
	}
	return writer.Discarder().ByPolicy(c.ctx, key)
}
