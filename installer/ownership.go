package installer

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/prune"
)

func (c *deckClient) lock(ctx context.Context) (unlock func(), err error) {
	waiting := func(holder string) { c.Info(fmt.Sprintf("waiting for %s, which is working on this deck", holder)) }
	unlock, err = inventory.Lock(ctx, c.client.Retrying, c.deck.Namespace, inventory.Name(c.deck.Name, c.deck.Instance), c.Timeout, waiting)
	if err == nil || errors.Is(err, inventory.ErrBusy) || ctx.Err() != nil {
		return unlock, err
	}
	// Before 1.23 a namespace's admin may not hold a lease, and a broken webhook may be what this run is to fix.
	if !apierrors.IsNotFound(err) {
		c.Warn(fmt.Sprintf("the deck can't be locked, so don't run it twice at once: %v", err))
	}
	return func() {}, nil
}

func (c *deckClient) openLedger(ctx context.Context, namespaces []string) (*inventory.Ledger, error) {
	deck := inventory.Deck{Name: c.deck.Name, Instance: c.deck.Instance, Namespace: c.deck.Namespace, Origin: c.deck.Origin}
	return inventory.Open(ctx, c.client, deck, namespaces, c.Warn)
}

func (c *deckClient) pruner(ledger *inventory.Ledger) prune.Pruner {
	return prune.Pruner{
		Client: c.client, Ledger: ledger, Timeout: c.Timeout, NoPods: c.cluster.NoPods, NoControllers: c.cluster.NoControllers,
		DeleteClaims: c.DeleteClaims, Info: c.Info, Warn: c.Warn, Confirm: c.Confirm,
	}
}
