package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/prune"
)

// underLease runs work with a cluster that takes no write, and a context that ends, once the deck's lease is lost.
// It is for work to take the lease.
func underLease(ctx context.Context, cluster Cluster, deck Deck, work func(context.Context, Cluster, *inventory.Lease) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lease := inventory.NewLease(inventory.Name(deck.Name, deck.Instance), cancel)
	cluster.Config = lease.Guard(cluster.Config)
	err := work(ctx, cluster, lease)
	return cmp.Or(lease.Err(), err)
}

func (c *deckClient) lock(ctx context.Context, lease *inventory.Lease) (unlock func(), err error) {
	waiting := func(holder string) { c.Info(fmt.Sprintf("waiting for %s, which is working on this deck", holder)) }
	unlock, err = lease.Take(ctx, c.client.Retrying, c.deck.Namespace, c.Timeout, waiting)
	if err == nil || errors.Is(err, inventory.ErrBusy) || ctx.Err() != nil {
		return unlock, err
	}
	// Before 1.23 a namespace's admin may not hold a lease, and a broken webhook may be what this run is to fix.
	if !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		c.Warn(fmt.Sprintf("the deck can't be locked, so don't run it twice at once: %v", err))
	}
	return func() {}, nil
}

func (c *deckClient) openLedger(ctx context.Context, namespaces []string) (*inventory.Ledger, error) {
	deck := inventory.Deck{Name: c.deck.Name, Instance: c.deck.Instance, Namespace: c.deck.Namespace, Origin: c.deck.Origin}
	return inventory.Open(ctx, c.client, deck, namespaces, c.Warn)
}

func (c *deckClient) pruner(ledger *inventory.Ledger, lease *inventory.Lease) prune.Pruner {
	return prune.Pruner{
		Client: c.client, Ledger: ledger, Lease: lease, Timeout: c.Timeout, NoPods: c.cluster.NoPods, NoControllers: c.cluster.NoControllers,
		DeleteClaims: c.DeleteClaims, NoHooks: c.NoHooks, Info: c.Info, Warn: c.Warn, Confirm: c.Confirm,
	}
}
