package installer

import (
	"context"
	"errors"

	"github.com/getdeck/deck/internal/redact"
)

// ErrNotInstalled says that the cluster has no inventory of the deck.
var ErrNotInstalled = errors.New("the deck isn't installed")

// Remove deletes what the deck's inventory lists. It needs none of the deck's sources.
func Remove(ctx context.Context, cluster Cluster, deck Deck, options Options) (Removal, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := connect(ctx, cluster, deck, redact.NewMask(), options)
	if err != nil {
		return Removal{}, err
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return Removal{}, err
	}
	defer unlock()
	ledger, err := c.openLedger(ctx, []string{deck.Namespace})
	if err != nil {
		return Removal{}, err
	}
	if !ledger.Installed {
		return Removal{}, ErrNotInstalled
	}
	removed, err := c.pruner(ledger).RemoveAll(ctx)
	return newRemoval(removed), err
}
