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

// RemoveSources is RemoveAll for the sources that some patterns of package sourcename match. The rest of the deck and
// the inventory stay.
func (p Pruner) RemoveSources(ctx context.Context, patterns []string) (Result, error) {
	s := p.newSweep()
	s.deletesData = true
	sources := p.Ledger.All().SourcesLike(patterns...)
	if err := p.confirmRemoval(p.Ledger.All().Of(sources...)); err != nil {
		return Result{}, err
	}
	if !p.Ledger.Notes().KnowsSharing {
		agreed := p.Confirm("An earlier release installed this deck, and didn't note which objects several sources list. Delete those too?")
		if !agreed {
			return Result{}, errors.New("nothing was removed. Run deck get once, which notes that, or pass -y")
		}
	}
	s.handOver(sources)
	records := p.Ledger.All().Of(sources...)
	records.Entries = slices.DeleteFunc(records.Entries, func(e inventory.Entry) bool {
		// Any source may count on a namespace, whichever was the first to name it.
		return e.Key().GroupKind == object.Namespace
	})
	for _, source := range records.SourcesLike(sources...) {
		p.Ledger.SetRemoved(source, true) // the sweep stores this before its first deletion
	}
	err := s.run(ctx, records)
	saveErr := p.Ledger.Flush(ctx)
	return s.Result, cmp.Or(err, saveErr)
}

// handOver leaves what some sources share to the others that have it.
func (s *sweep) handOver(leaving []string) {
	// heirs returns nil unless the list has sources that leave, and others.
	heirs := func(sources []string) []string {
		others := slices.DeleteFunc(slices.Clone(sources), func(name string) bool { return slices.Contains(leaving, name) })
		if len(others) == 0 || len(others) == len(sources) {
			return nil
		}
		return others
	}
	all := s.Ledger.All()
	for _, r := range all.Releases {
		if others := heirs(r.Sources()); others != nil {
			s.Kept = append(s.Kept, Kept{"Helm release " + r.ID(), fmt.Sprintf("source %q has it too", others[0])})
			r.SetSources(others)
			s.Ledger.UpdateRelease(r)
		}
	}
	for _, e := range all.Entries {
		others := heirs(e.Sources())
		if others == nil {
			continue
		}
		s.Ledger.HandOver(e.Key(), others)
		if e.Release == "" && e.Key().GroupKind != object.Namespace {
			s.keep(e.Key(), fmt.Sprintf("source %q has it too", others[0]))
		}
	}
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
