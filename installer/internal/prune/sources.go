package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
)

// RemoveSources is RemoveAll for some sources. The rest of the deck and the inventory stay.
func (p Pruner) RemoveSources(ctx context.Context, sources []string) (Result, error) {
	s := p.newSweep()
	s.deletesData = true
	records := p.Ledger.All().Of(sources...)
	if err := p.confirmRemoval(records); err != nil {
		return Result{}, err
	}
	if !p.Ledger.Notes().KnowsSharing {
		agreed := p.Confirm("An earlier release installed this deck, and didn't note which objects several sources list. Delete those too?")
		if !agreed {
			return Result{}, errors.New("nothing was removed. Run deck get once, which notes that, or pass -y")
		}
	}
	records.Entries = slices.DeleteFunc(records.Entries, func(e inventory.Entry) bool {
		// Any source may count on a namespace, whichever was the first to name it.
		return e.Key().GroupKind == object.Namespace
	})
	records.Entries = slices.DeleteFunc(records.Entries, func(e inventory.Entry) bool {
		others := slices.DeleteFunc(e.OtherSources(), func(other string) bool { return slices.Contains(sources, other) })
		if len(others) > 0 {
			s.keep(e.Key(), fmt.Sprintf("source %q has it too", others[0]))
			p.Ledger.HandOver(e.Key(), others)
		}
		return len(others) > 0
	})
	for _, source := range sources {
		p.Ledger.SetRemoved(source, true) // the sweep stores this before its first deletion
	}
	err := s.run(ctx, records)
	saveErr := p.Ledger.Flush(ctx)
	return s.Result, cmp.Or(err, saveErr)
}

// confirmRemoval returns an error unless the records are this Deckfile's to remove, or the user says so.
func (p Pruner) confirmRemoval(records inventory.Records) error {
	if err := p.Ledger.Unreadable(); err != nil {
		return fmt.Errorf("nothing was removed: %w", err)
	}
	other, name := p.otherOrigin(records), p.Ledger.Deck.Name
	if other == "" {
		return nil
	}
	agreed := p.Confirm(fmt.Sprintf("Deck %q was installed from another Deckfile, %s. Remove it all the same?", name, other))
	if !agreed {
		return fmt.Errorf("nothing was removed: deck %q was installed from %s. Use that Deckfile, or pass -y", name, other)
	}
	return nil
}
