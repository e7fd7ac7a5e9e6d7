// Package prune deletes what a deck no longer has, or all of it, in an order that works. It keeps whatever
// isn't the deck's alone, or may hold data, and says why.
package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/words"
)

// Pruner deletes from one deck.
type Pruner struct {
	Client *kube.Client
	Ledger *inventory.Ledger
	// Timeout bounds each batch of deletions, and each hook.
	Timeout time.Duration
	// NoPods skips the hooks that run, and NoControllers says that nothing would finish deleting a namespace.
	NoPods, NoControllers bool
	// DeleteClaims spares the question about claims and volumes.
	DeleteClaims bool
	Info, Warn   func(message string)
	Confirm      func(question string) bool
}

// Result is what was deleted, and what was not.
type Result struct {
	Deleted []string
	Kept    []Kept
}

// Kept is an object that is no longer wanted but wasn't deleted.
type Kept struct{ Object, Reason string }

// Wanted is what a run has installed.
type Wanted struct {
	inventory.Records
	Stages []*plan.Stage
	// Partial says that the run was limited to some sources, so that one which has left the deck stays too.
	Partial bool
}

// Prune deletes what the inventory has and the deck no longer does.
func (p Pruner) Prune(ctx context.Context, wanted Wanted) (Result, error) {
	left := leftovers(p.Ledger.All(), wanted, p.Client.Kinds())
	left = p.confirmOtherOrigin(left)
	if len(left.Entries)+len(left.Releases) == 0 {
		return Result{}, nil
	}
	s := &sweep{Pruner: p}
	err := s.run(ctx, left)
	return s.Result, err
}

// RemoveAll deletes all that the inventory lists, and then the inventory, unless that has to remember something.
func (p Pruner) RemoveAll(ctx context.Context) (Result, error) {
	all, name := p.Ledger.All(), p.Ledger.Deck.Name
	if other := p.Ledger.OtherOrigin(all.Entries); other != "" {
		agreed := p.Confirm(fmt.Sprintf("Deck %q was installed from another Deckfile, %s. Remove it all the same?", name, other))
		if !agreed {
			return Result{}, fmt.Errorf("nothing was removed: deck %q was installed from %s. Use that Deckfile, or pass -y", name, other)
		}
	}
	s := &sweep{Pruner: p, deletesData: true}
	err := s.run(ctx, all)
	if err != nil || s.unfinished && !s.homeDeleted {
		// The inventory keeps the origins that it had, and what is left.
		saveErr := p.Ledger.Flush(ctx)
		return s.Result, cmp.Or(err, saveErr)
	}
	return s.Result, p.Ledger.Delete(ctx)
}

// leftovers returns those of the stored records that are no longer wanted.
func leftovers(stored inventory.Records, wanted Wanted, kinds *kube.Kinds) inventory.Records {
	keys, skipped := map[object.Key]bool{}, map[string]bool{}
	for _, entry := range wanted.Entries {
		keys[kinds.Resolve(entry.Key())] = true
	}
	for _, stage := range wanted.Stages {
		skipped[stage.Name] = stage.Skipped != ""
		if !stage.Omitted {
			continue
		}
		// An object may have moved to a source that this run leaves out.
		for _, entry := range stage.Entries {
			key := object.KeyOf(entry.Object)
			key.Namespace = cmp.Or(key.Namespace, stage.Namespace)
			keys[kinds.Resolve(key)] = true
		}
	}
	spared := func(source string) bool {
		isSkipped, inDeck := skipped[source]
		return isSkipped || wanted.Partial && !inDeck
	}
	stored.Releases = slices.DeleteFunc(stored.Releases, func(r inventory.Release) bool {
		return spared(r.Source) || slices.ContainsFunc(wanted.Releases, r.Is)
	})
	stored.Entries = slices.DeleteFunc(stored.Entries, func(e inventory.Entry) bool {
		// A hook stays for as long as its release, whether or not it ran this time.
		hookStays := e.Hook && !slices.ContainsFunc(stored.Releases, func(r inventory.Release) bool { return r.ID() == e.Release })
		return keys[kinds.Resolve(e.Key())] || spared(e.Source) || hookStays
	})
	return stored
}

// confirmOtherOrigin takes out what another Deckfile installed under this deck's name, unless the user agrees.
func (p Pruner) confirmOtherOrigin(left inventory.Records) inventory.Records {
	deck := p.Ledger.Deck
	deletable := slices.DeleteFunc(slices.Clone(left.Entries), func(e inventory.Entry) bool { return object.HoldsData(e.Key().GroupKind) })
	other := p.Ledger.OtherOrigin(deletable)
	if other == "" {
		return left
	}
	agreed := p.Confirm(fmt.Sprintf("Deck %q was last installed from another Deckfile, %s. Delete the %s that only that one has?",
		deck.Name, other, words.Count(len(deletable), "object")))
	if agreed {
		return left
	}
	p.Warn(fmt.Sprintf("what deck %q got from another Deckfile, %s, isn't pruned. Pass -y to prune it.", deck.Name, other))
	left.Entries = slices.DeleteFunc(left.Entries, func(e inventory.Entry) bool { return e.Origin != deck.Origin })
	left.Releases = slices.DeleteFunc(left.Releases, func(r inventory.Release) bool { return r.Origin != deck.Origin })
	return left
}
