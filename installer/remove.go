package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/redact"
)

// ErrNotInstalled says that the cluster has no inventory of the deck.
var ErrNotInstalled = errors.New("the deck isn't installed")

// Remove deletes what the deck's inventory lists. It needs none of the deck's sources.
func Remove(ctx context.Context, cluster Cluster, deck Deck, options Options) (Removal, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := connect(ctx, cluster, deck, redact.NewMask(), options)
	if err != nil {
		return Removal{}, err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return Removal{}, err
	}
	defer unlock()
	if s.ledger, err = openLedger(ctx, s, []string{deck.Namespace}); err != nil {
		return Removal{}, err
	} else if !s.ledger.exists {
		return Removal{}, ErrNotInstalled
	}
	all := s.ledger.all()
	if other := s.otherOrigin(all); other != "" && !s.Confirm(fmt.Sprintf("Deck %q was installed from another Deckfile, %s. Remove it all the same?", deck.Name, other)) {
		return Removal{}, fmt.Errorf("nothing was removed: deck %q was installed from %s. Use that Deckfile, or pass -y", deck.Name, other)
	}
	w := &sweep{connection: s, deletesData: true}
	if err = w.run(ctx, all); err != nil || w.unfinished && !w.homeDeleted {
		// The inventory keeps the origins that it had, and what is left.
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout(ctx))
		defer cancel()
		if saveErr := s.ledger.save(saving); err == nil {
			err = saveErr
		}
		return w.Removal, err
	}
	return w.Removal, s.ledger.store.Delete(ctx, s.ledger.header())
}

// otherOrigin returns a Deckfile other than this run's that installed some of these, or "".
func (s *connection) otherOrigin(c claims) string {
	for _, entry := range c.entries {
		if entry.Origin != s.deck.Origin && !entry.Found {
			return entry.Origin
		}
	}
	return ""
}

// prune deletes what the inventory has and the deck no longer does.
func (s *connection) prune(ctx context.Context, current claims, order *plan.Plan) (Removal, error) {
	if s.deck.Sources == nil {
		return Removal{}, nil // a Deckfile that lost its sources key is more likely cut short than meant to be empty
	}
	wanted, idle := map[object.Key]bool{}, map[string]bool{}
	for _, entry := range current.entries {
		wanted[s.client.Resolve(entry.Key())] = true
	}
	ran := map[string]bool{}
	for _, stage := range order.Stages {
		idle[stage.Name], ran[stage.Name] = stage.Skipped != "", stage.Skipped == ""
		for _, entry := range stage.Entries {
			// An object may have moved to a source that this run leaves out.
			if key := object.KeyOf(entry.Object); stage.Omitted {
				key.Namespace = cmp.Or(key.Namespace, stage.Namespace)
				wanted[s.client.Resolve(key)] = true
			}
		}
	}
	spared := func(source string) bool { return idle[source] || len(s.deck.Only) > 0 && !ran[source] }
	left := s.ledger.all()
	left.releases = slices.DeleteFunc(left.releases, func(r inventory.Release) bool {
		return spared(r.Source) || slices.ContainsFunc(current.releases, sameRelease(r))
	})
	left.entries = slices.DeleteFunc(left.entries, func(e inventory.Entry) bool {
		// A hook stays for as long as its release, whether or not it ran this time.
		hookStays := e.Hook && !slices.ContainsFunc(left.releases, func(r inventory.Release) bool { return releaseID(r) == e.Release })
		return wanted[s.client.Resolve(e.Key())] || spared(e.Source) || hookStays
	})
	w := &sweep{connection: s}
	deletable := claims{entries: slices.DeleteFunc(slices.Clone(left.entries), func(e inventory.Entry) bool { return object.HoldsData(e.Key().GroupKind) })}
	if other := s.otherOrigin(deletable); other != "" {
		question := fmt.Sprintf("Deck %q was last installed from another Deckfile, %s. Delete the %s that only that one has?", s.deck.Name, other, count(len(deletable.entries), "object"))
		if !s.Confirm(question) {
			s.Warn(fmt.Sprintf("what deck %q got from another Deckfile, %s, isn't pruned. Pass -y to prune it.", s.deck.Name, other))
			left.entries = slices.DeleteFunc(left.entries, func(e inventory.Entry) bool { return e.Origin != s.deck.Origin })
			left.releases = slices.DeleteFunc(left.releases, func(r inventory.Release) bool { return r.Origin != s.deck.Origin })
		}
	}
	if len(left.entries)+len(left.releases) == 0 {
		return Removal{}, nil
	}
	err := w.run(ctx, left)
	return w.Removal, err
}
