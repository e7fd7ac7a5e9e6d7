package installer

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/apply"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/redact"
)

// deckClient is the way into a cluster on behalf of one deck. It sets the inner packages up for the entry points.
type deckClient struct {
	Options
	deck    Deck
	cluster Cluster
	client  *kube.Client
}

func connect(ctx context.Context, cluster Cluster, deck Deck, mask *redact.Redactor, options Options) (*deckClient, error) {
	c := &deckClient{Options: options.withDefaults(), deck: deck, cluster: cluster}
	var said sync.Map
	warn := c.Warn
	c.Warn = func(message string) {
		if _, repeated := said.LoadOrStore(message, true); !repeated {
			warn(mask.Text(message))
		}
	}
	var err error
	c.client, err = kube.Connect(ctx, cluster.Config, kube.Options{DryRun: cluster.dryRun, Timeout: c.Timeout, Info: c.Info, Warn: c.Warn})
	return c, err
}

// planLive plans the deck again, with what the cluster knows.
func (c *deckClient) planLive(ctx context.Context, p *Plan) (*engine.Deck, error) {
	input := p.input
	input.Sources = slices.Clone(input.Sources)
	input.NoPods = c.cluster.NoPods
	input.Scopes = map[schema.GroupKind]bool{}
	for _, r := range c.client.Kinds().All() {
		input.Scopes[r.GroupKind()] = r.Namespaced
	}
	input.NamespaceLabels = map[string]map[string]string{}
	// This look comes before the deck is locked, so it mustn't be the one that the inventory goes by.
	early := c.client.Existing()
	for _, name := range p.namespaces() {
		if meta, _ := early.Lookup(ctx, object.Named(object.Namespace, "", name)); meta != nil {
			input.NamespaceLabels[name] = maps.Clone(meta.Labels)
		}
	}
	deck := &engine.Deck{
		Namespace: c.deck.Namespace, Instance: c.deck.Instance, Input: input, Charts: slices.Clone(p.charts), PrepareEntries: p.prepareEntries,
		Pins: c.deck.Pins, Mask: p.mask, Warn: c.Warn,
	}
	return deck, deck.Replan()
}

func (c *deckClient) writer(ledger *inventory.Ledger, existing *kube.Existing) *apply.Writer {
	return &apply.Writer{
		Client: c.client, Existing: existing, Ledger: ledger, Info: c.Info, Warn: c.Warn,
		Images: c.cluster.Images, Pins: c.deck.Pins, BuildsInNodes: c.BuildsInNodes,
	}
}

func (c *deckClient) engineOptions(ledger *inventory.Ledger, existing *kube.Existing) engine.Options {
	return engine.Options{
		Writer: c.writer(ledger, existing), NoPods: c.cluster.NoPods, HostPorts: c.cluster.HostPorts, NodeStarts: c.cluster.NodeStarts,
		Rules: health.New(c.deck.Readiness), Wait: c.Wait, Timeout: c.Timeout, AwaitBuild: c.AwaitBuild, AwaitImage: c.AwaitImage,
		Progress: func(summary explain.Summary) { c.Progress(newSourceStatus(summary)) },
	}
}
