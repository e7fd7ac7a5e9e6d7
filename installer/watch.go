package installer

import (
	"context"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/wake"
)

// Installed is an object that a deck has put into a cluster.
type Installed struct {
	Group, Kind, Namespace, Name string
	Source                       string
}

// Watch reports the objects in the deck's inventory, at once and whenever that has changed, until ctx ends or the
// inventory can't be read. A deck that isn't installed has none. It needs none of the deck's sources, and takes no lock.
func Watch(ctx context.Context, cluster Cluster, deck Deck, report func([]Installed)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c, err := connect(ctx, cluster, deck, redact.From(ctx), Options{})
	if err != nil {
		return err
	}
	changed := wake.New()
	stored := kube.Query{Kind: object.Secret, Namespace: deck.Namespace, Labels: inventory.Label + "=" + inventory.Name(deck.Name, deck.Instance)}
	go c.client.Watch(ctx, stored, func(kube.Update) { changed.Send() })
	for {
		ledger, err := c.openLedger(ctx, []string{deck.Namespace})
		if err != nil {
			return err
		}
		var objects []Installed
		for _, e := range ledger.All().Entries {
			objects = append(objects, Installed{e.Group, e.Kind, e.Namespace, e.Name, e.Source})
		}
		report(objects)
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
