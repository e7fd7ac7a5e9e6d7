// Package prune deletes what a deck no longer has, or all of it, in an order that works. It keeps whatever
// isn't the deck's alone, or may hold data, and says why.
package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/deletion"
	"github.com/getdeck/deck/internal/sourcename"
	"github.com/getdeck/deck/internal/words"
)

// Pruner deletes from one deck.
type Pruner struct {
	Client *kube.Client
	Ledger *inventory.Ledger
	Lease  *inventory.Lease
	// Timeout bounds each batch of deletions, and each hook.
	Timeout time.Duration
	// NoPods skips the hooks that run, and NoControllers says that nothing would finish deleting a namespace.
	NoPods, NoControllers bool
	// DeleteClaims spares the question about claims and volumes.
	DeleteClaims bool
	// AnyOrigin spares the one about what another Deckfile has installed.
	AnyOrigin bool
	// NoHooks skips the delete hooks of releases.
	NoHooks    bool
	Info, Warn func(message string)
	Confirm    func(question string) bool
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
	// BeforePrune, if set, is told what may be deleted, if there is anything. Its error prevents that.
	BeforePrune func(ctx context.Context, objects []string) error
}

// Prune deletes what the inventory has and the deck no longer does.
func (p Pruner) Prune(ctx context.Context, wanted Wanted) (Result, error) {
	left := leftovers(p.Ledger.All(), wanted, p.Client.Kinds())
	if names := prunable(left); wanted.BeforePrune != nil && len(names) > 0 {
		if err := wanted.BeforePrune(ctx, names); err != nil {
			return Result{}, err
		}
	}
	left = p.confirmOtherOrigin(left)
	if len(left.Entries)+len(left.Releases) == 0 {
		return Result{}, nil
	}
	if err := p.Ledger.RereadOthers(ctx); err != nil {
		return Result{}, err
	}
	s := p.newSweep()
	err := s.run(ctx, left)
	return s.Result, err
}

// prunable names those of a deck's leftovers that are of a kind which pruning deletes.
func prunable(left inventory.Records) (names []string) {
	for _, r := range left.Releases {
		names = append(names, "Helm release "+r.ID())
	}
	for _, entry := range left.Entries {
		if !object.HoldsData(entry.Key().GroupKind) {
			names = append(names, entry.Key().String())
		}
	}
	return names
}

// RemoveAll deletes all that the inventory lists, and then the inventory, unless that has to remember something.
func (p Pruner) RemoveAll(ctx context.Context) (Result, error) {
	all := p.Ledger.All()
	if err := p.confirmRemoval(all); err != nil {
		return Result{}, err
	}
	s := p.newSweep()
	s.deletesData = true
	s.removesAll = true
	err := s.run(ctx, all)
	p.Ledger.SetLeaving(false) // for whatever stays of the inventory
	if !p.Ledger.Installed {
		return s.Result, err
	}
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
	var unread []string
	for _, stage := range wanted.Stages {
		for _, name := range stage.Names() {
			skipped[name] = stage.Skipped != ""
		}
		if stage.Type == deckfile.Include {
			unread = append(unread, stage.Patterns()...)
		}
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
	isSpared := func(source string) bool {
		isSkipped, inDeck := skipped[source]
		return isSkipped || !inDeck && (wanted.Partial || sourcename.Matches(unread, source))
	}
	spared := func(sources []string) bool { return slices.ContainsFunc(sources, isSpared) }
	recorded := slices.Clone(stored.Releases)
	stored.Releases = slices.DeleteFunc(stored.Releases, func(r inventory.Release) bool {
		return spared(r.Sources()) || slices.ContainsFunc(wanted.Releases, r.Is)
	})
	stored.Entries = slices.DeleteFunc(stored.Entries, func(e inventory.Entry) bool {
		// A hook stays for as long as its release, whether or not it ran this time.
		isItsRelease := func(r inventory.Release) bool { return r.ID() == e.Release }
		hookStays := e.Hook && !slices.ContainsFunc(stored.Releases, isItsRelease)
		if e.IsDeleteOrTestHook() && !slices.ContainsFunc(recorded, isItsRelease) {
			return keys[kinds.Resolve(e.Key())]
		}
		// No source lists what one of its objects has made.
		_, sourceStays := skipped[e.Source]
		return keys[kinds.Resolve(e.Key())] || spared(e.Sources()) || hookStays || e.IsDerived() && sourceStays
	})
	return stored
}

// otherOrigin returns a Deckfile that installed some of the records, if the rule is to ask about those, or else "".
func (p Pruner) otherOrigin(records inventory.Records) string {
	other := p.Ledger.OtherOrigin(records.Entries)
	for _, r := range records.Releases {
		if r.Origin != p.Ledger.Deck.Origin && !r.Found {
			other = cmp.Or(other, r.Origin)
		}
	}
	if p.AnyOrigin || deletion.Decide(deletion.Facts{Maker: deletion.Deck, OtherProject: other}).Action == deletion.Delete {
		return ""
	}
	return other
}

// confirmOtherOrigin takes out what another Deckfile installed under this deck's name, unless the user agrees.
func (p Pruner) confirmOtherOrigin(left inventory.Records) inventory.Records {
	deck := p.Ledger.Deck
	deletable := slices.DeleteFunc(slices.Clone(left.Entries), func(e inventory.Entry) bool { return object.HoldsData(e.Key().GroupKind) })
	other := p.otherOrigin(inventory.Records{Entries: deletable, Releases: left.Releases})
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
