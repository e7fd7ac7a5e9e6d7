package installer

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/installer/internal/diff"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/worker"
)

// Diff returns what Install would do now, and changes nothing. A cluster with no Config stands for one that is yet to
// be made. If a chart can't be previewed, it returns the rest with an error. After any other error the result is nil.
func Diff(ctx context.Context, cluster Cluster, p *Plan, options Options) (*Difference, error) {
	ctx, cancel := context.WithTimeout(redact.With(ctx, p.mask), options.withDefaults().Timeout)
	defer cancel()
	defer worker.Keep()()
	if cluster.Config == nil {
		return p.diffWithoutCluster(ctx, cluster.NoPods)
	}
	cluster.dryRun = true
	c, err := connect(ctx, cluster, p.deck, p.mask, options)
	if err != nil {
		return nil, masked(p.mask, err)
	}
	difference, err := c.diff(ctx, p)
	return difference, masked(p.mask, err)
}

// diff takes the steps of install, but for the lock, which would be a write.
func (c *deckClient) diff(ctx context.Context, p *Plan) (*Difference, error) {
	deck, err := c.planLive(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := c.checkConflicts(ctx, p, deck); err != nil {
		return nil, err
	}
	ledger, existing, err := c.readCluster(ctx, p, deck.Order)
	if err == nil {
		err = c.recordPlan(ctx, deck, ledger, existing)
	}
	if err != nil {
		return nil, err
	}
	preview, err := engine.Diff(ctx, deck, c.engineOptions(ledger, existing))
	if err != nil {
		return nil, err
	}
	d := &differences{plan: p, kinds: c.client.Kinds(), ledger: ledger, effects: preview.Effects}
	for i, revision := range preview.Revisions {
		if stage := deck.Order.Stages[i]; revision != "" && preview.Problems[i] == nil {
			d.releases = append(d.releases, ReleaseChange{string(revision), stage.Namespace, deck.Charts[i].Name, stage.Name})
		}
	}
	if c.prunes() {
		if err := c.previewPruning(ctx, deck, ledger, preview.Problems, d); err != nil {
			return nil, err
		}
	}
	return d.describe(), errors.Join(preview.Problems...)
}

func (c *deckClient) previewPruning(ctx context.Context, deck *engine.Deck, ledger *inventory.Ledger, problems []error, d *differences) error {
	wanted := c.wanted(deck)
	wanted.Stages = slices.Clone(wanted.Stages)
	for i, problem := range problems {
		if problem != nil {
			wanted.Stages[i] = &plan.Stage{Source: wanted.Stages[i].Source, Skipped: "nothing says what it keeps"}
		}
	}
	pruning, err := c.pruner(ledger, nil).Preview(ctx, wanted)
	if err != nil {
		return err
	}
	d.kept = newRemoval(prune.Result{Kept: pruning.Kept}).Kept
	for _, r := range pruning.Releases {
		d.releases = append(d.releases, ReleaseChange{"uninstall", r.Namespace, r.Name, r.Source})
	}
	for _, hook := range pruning.Hooks {
		d.effects = append(d.effects, &diff.Effect{Key: hook.Key, After: patch.Normal(hook.Object), Source: hook.Source, Hook: hook.Event})
	}
	var group errgroup.Group
	group.SetLimit(kube.Workers)
	for _, entry := range pruning.Deleted {
		effect := &diff.Effect{Key: entry.Key(), Source: entry.Source}
		d.effects = append(d.effects, effect)
		group.Go(func() error {
			if live, err := c.client.Get(ctx, effect.Key); err == nil {
				effect.Before = live // without it, only its content isn't shown
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (p *Plan) diffWithoutCluster(ctx context.Context, noPods bool) (*Difference, error) {
	order, err := p.withoutCluster(ctx, noPods)
	if order == nil {
		return nil, err
	}
	d := &differences{plan: p}
	home := object.NewNamespace(p.deck.Namespace)
	nodes := firstInstall(order)
	isHome := func(n *plan.Node) bool { return n.Key == object.KeyOf(home) }
	if !slices.ContainsFunc(nodes, isHome) && !isAlwaysThere(p.deck.Namespace) {
		d.effects = append(d.effects, &diff.Effect{Key: object.KeyOf(home), After: home})
	}
	for _, n := range nodes {
		d.effects = append(d.effects, &diff.Effect{Key: n.Key, Node: n, After: patch.WithoutNulls(patch.Normal(object.WithPins(n.Object, p.deck.Pins)))})
	}
	for i, stage := range order.Stages {
		if stage.IsChart && !stage.TemplateOnly && stage.Skipped == "" {
			d.releases = append(d.releases, ReleaseChange{string(release.Installed), stage.Namespace, p.charts[i].Name, stage.Name})
		}
	}
	return d.describe(), err
}
