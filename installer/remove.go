package installer

import (
	"cmp"
	"context"
	"errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/internal/redact"
)

// ErrNotInstalled says that the cluster has no inventory of the deck.
var ErrNotInstalled = errors.New("the deck isn't installed")

// Remove deletes what the deck's inventory lists. It needs none of the deck's sources.
func Remove(ctx context.Context, cluster Cluster, deck Deck, options Options) (Removal, error) {
	return withPruner(ctx, cluster, deck, options, removeAll)
}

// RemoveSources is Remove for some of the deck's sources, by name. "platform/" means all of that included deck.
// It returns ErrNotInstalled if the inventory has nothing of them.
// When Install makes one anew, the Jobs of the sources that depend on it run again.
func RemoveSources(ctx context.Context, cluster Cluster, deck Deck, sources []string, options Options) (Removal, error) {
	return withPruner(ctx, cluster, deck, options, func(ctx context.Context, pruner prune.Pruner) (prune.Result, error) {
		if !pruner.Ledger.All().Lists(sources) {
			return prune.Result{}, ErrNotInstalled
		}
		return pruner.RemoveSources(ctx, sources)
	})
}

// withPruner runs a removal under the deck's lock.
func withPruner(ctx context.Context, cluster Cluster, deck Deck, options Options, remove func(context.Context, prune.Pruner) (prune.Result, error)) (Removal, error) {
	var removed prune.Result
	err := underLease(ctx, cluster, deck, func(ctx context.Context, cluster Cluster, lease *inventory.Lease) error {
		c, err := connect(ctx, cluster, deck, redact.From(ctx), options)
		if err != nil {
			return err
		}
		unlock, err := c.lock(ctx, lease)
		if err != nil {
			return err
		}
		defer unlock()
		ledger, err := c.openLedger(ctx, []string{deck.Namespace})
		if err != nil {
			return err
		}
		removed, err = remove(ctx, c.pruner(ledger, lease))
		return err
	})
	return newRemoval(removed), err
}

func removeAll(ctx context.Context, pruner prune.Pruner) (prune.Result, error) {
	ledger := pruner.Ledger
	if !ledger.Installed {
		adopted, err := ledger.AdoptHome(ctx)
		if !adopted {
			return prune.Result{}, cmp.Or(err, ErrNotInstalled)
		}
	}
	removed, err := pruner.RemoveAll(ctx)
	if err == nil && !ledger.Installed && len(removed.Deleted) == 0 {
		return prune.Result{}, ErrNotInstalled
	}
	return removed, err
}
