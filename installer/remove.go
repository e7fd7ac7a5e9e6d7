package installer

import (
	"cmp"
	"context"
	"errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/redact"
)

// ErrNotInstalled says that the cluster has no inventory of the deck.
var ErrNotInstalled = errors.New("the deck isn't installed")

// Remove deletes what the deck's inventory lists. It needs none of the deck's sources.
func Remove(ctx context.Context, cluster Cluster, deck Deck, options Options) (Removal, error) {
	var removal Removal
	err := underLease(ctx, cluster, deck, func(ctx context.Context, cluster Cluster, lease *inventory.Lease) (err error) {
		removal, err = remove(ctx, cluster, lease, deck, options)
		return err
	})
	return removal, err
}

func remove(ctx context.Context, cluster Cluster, lease *inventory.Lease, deck Deck, options Options) (Removal, error) {
	c, err := connect(ctx, cluster, deck, redact.From(ctx), options)
	if err != nil {
		return Removal{}, err
	}
	unlock, err := c.lock(ctx, lease)
	if err != nil {
		return Removal{}, err
	}
	defer unlock()
	ledger, err := c.openLedger(ctx, []string{deck.Namespace})
	if err != nil {
		return Removal{}, err
	}
	if !ledger.Installed {
		adopted, err := ledger.AdoptHome(ctx)
		if !adopted {
			return Removal{}, cmp.Or(err, ErrNotInstalled)
		}
	}
	removed, err := c.pruner(ledger, lease).RemoveAll(ctx)
	if err == nil && !ledger.Installed && len(removed.Deleted) == 0 {
		return Removal{}, ErrNotInstalled
	}
	return newRemoval(removed), err
}
