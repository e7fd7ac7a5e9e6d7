package installer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/internal/redact"
)

// Installation is a deck as its cluster knows it.
type Installation struct {
	Name, Instance, Namespace string
	// Origin is the Deckfile of its latest run.
	Origin string
	// Expires is zero for never. ExpiryKnown is false if the cluster has no note of that, as after an earlier release.
	Created, Expires time.Time
	ExpiryKnown      bool
}

// Installations lists the decks in a cluster, by namespace and name. A user who may not read Secrets everywhere gets
// those of the namespaces that they may list or that are among the hints, and complete is then false.
func Installations(ctx context.Context, cluster Cluster, hints []string, options Options) (found []Installation, complete bool, err error) {
	c, err := connect(ctx, cluster, Deck{}, redact.From(ctx), options)
	if err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	inventories, complete, err := inventory.Search(ctx, c.client, hints)
	for _, stored := range inventories {
		if stored.Problem != nil {
			c.Warn(stored.Problem.Error() + ".")
			continue
		}
		found = append(found, Installation{
			Name: stored.Deck, Instance: stored.Instance, Namespace: stored.Namespace, Origin: stored.Origin,
			Created: cmp.Or(stored.Created, stored.Stored).UTC(), Expires: stored.Expires, ExpiryKnown: !stored.Created.IsZero(),
		})
	}
	slices.SortFunc(found, func(a, b Installation) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return found, complete, err
}

// ErrNotExpired says that a deck has been given more time.
var ErrNotExpired = errors.New("the deck hasn't expired")

// Remove is [Remove] for a deck that is known from its cluster alone. With ifExpired it looks again under the deck's
// lock, and returns ErrNotExpired if the cluster has a note that says otherwise.
func (i Installation) Remove(ctx context.Context, cluster Cluster, ifExpired bool, options Options) (Removal, error) {
	deck := Deck{Name: i.Name, Instance: i.Instance, Namespace: i.Namespace, Origin: i.Origin}
	return withPruner(ctx, cluster, deck, options, func(ctx context.Context, pruner prune.Pruner) (prune.Result, error) {
		notes := pruner.Ledger.Notes()
		isDue := notes.Created.IsZero() || !notes.Expires.IsZero() && time.Now().After(notes.Expires)
		if ifExpired && !isDue {
			return prune.Result{}, ErrNotExpired
		}
		// Each job of a pipeline may have the same Deckfile at another path.
		pruner.AnyOrigin = i.Instance != ""
		return removeAll(ctx, pruner)
	})
}
