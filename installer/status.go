package installer

import (
	"cmp"
	"context"

	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/worker"
)

// Status returns each source's state now, and why it isn't ready. It changes nothing.
func Status(ctx context.Context, cluster Cluster, p *Plan, options Options) (*Result, error) {
	ctx, cancel := context.WithTimeout(ctx, options.withDefaults().Timeout)
	defer cancel()
	defer worker.Keep()()
	result, err := status(redact.With(ctx, p.mask), cluster, p, options)
	return cmp.Or(result, emptyResult()), masked(p.mask, err)
}

func status(ctx context.Context, cluster Cluster, p *Plan, options Options) (*Result, error) {
	c, err := connect(ctx, cluster, p.deck, p.mask, options)
	if err != nil {
		return nil, err
	}
	deck, err := c.planLive(ctx, p)
	if err != nil {
		return nil, err
	}
	ledger, err := c.openLedger(ctx, p.namespaces())
	if err != nil {
		return nil, err
	}
	summaries, err := engine.Status(ctx, deck, c.engineOptions(ledger, c.client.Existing()))
	if err != nil {
		return nil, err
	}
	result := newResult(summaries, deck.Order)
	result.Expires = ledger.Notes().Expires
	c.addAddresses(ctx, deck.Order, result)
	return result, nil
}
