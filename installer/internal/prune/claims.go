package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/deletion"
)

// settleData finds the data that would go with the targets, asks about it, and keeps what the rest depends on.
func (s *sweep) settleData(ctx context.Context) error {
	lineage, err := traceLineage(ctx, s.Client, s.targets)
	if err != nil {
		return fmt.Errorf("can't find out which claims would go with the deck's objects: %w", err)
	}
	if err := s.addDerivedClaims(ctx, lineage); err != nil {
		return err
	}
	for _, t := range s.disowned {
		if t.wave() != storage {
			lineage.add(ctx, member{t.key, t.live})
		}
	}
	blindSpots := slices.DeleteFunc(lineage.blindSpots, func(b blindSpot) bool { return !slices.ContainsFunc(s.targets, b.covers) })
	var staying []member
	if agreed := s.askAboutData(blindSpots); !agreed {
		for _, b := range blindSpots {
			for _, t := range s.takeTargets(b.covers) {
				s.postpone(t.key, "deck can't tell whether it owns "+b.what+". deck remove -y deletes it")
				staying = append(staying, member{t.key, t.live})
			}
		}
	}
	staying = append(staying, s.spareOwners(lineage.holders)...)
	// An operator's source may have claims and finalizers of its own.
	for len(staying) > 0 {
		staying = s.spareOperators(ctx, staying)
		staying = append(staying, s.spareOwners(lineage.holders)...)
	}
	return nil
}

// addDerivedClaims adds the claims and volumes that would go with the targets, and the claims that a StatefulSet among
// them has made, which would stay behind.
func (s *sweep) addDerivedClaims(ctx context.Context, lineage *lineage) error {
	var derived []inventory.Entry
	adopt := func(h holder, maker target) {
		if s.Ledger.Has(h.key) {
			return
		}
		entry := inventory.EntryFor(h.key, maker.Source)
		entry.Origin = maker.Origin
		entry.UID = inventory.ShortUID(h.live)
		other, _ := s.Ledger.SharesObject(h.key)
		entry.Found = other.Found()
		s.Ledger.Adopt(entry)
		derived = append(derived, entry)
	}
	for _, t := range s.targets {
		templates := s.claimTemplates(ctx, t)
		for _, h := range lineage.holders {
			if t.made(h.live, templates) {
				adopt(h, t)
			}
		}
	}
	for _, h := range lineage.holders {
		if h.doomed {
			adopt(h, lineage.firstTarget(h))
		}
	}
	return s.choose(ctx, derived)
}

// made reports whether a StatefulSet with these claim templates made a claim.
func (t target) made(claim *kube.Meta, templates []map[string]any) bool {
	// A claim of that name that is older than the set was put there for it, perhaps from a backup.
	if claim.Namespace != t.key.Namespace || claim.CreationTimestamp.Before(&t.live.CreationTimestamp) {
		return false
	}
	return isNamedAfter(claim.Name, t.Name, templates)
}

// isNamedAfter reports whether a claim has a name that a StatefulSet gives to those that it makes from its templates.
func isNamedAfter(claim, set string, templates []map[string]any) bool {
	return slices.ContainsFunc(templates, func(template map[string]any) bool {
		ordinal, named := strings.CutPrefix(claim, object.Text(template, "metadata", "name")+"-"+set+"-")
		return named && ordinal != "" && strings.Trim(ordinal, "0123456789") == ""
	})
}

func (s *sweep) claimTemplates(ctx context.Context, t target) []map[string]any {
	if t.key.GroupKind != object.StatefulSet {
		return nil
	}
	set, err := s.Client.Get(ctx, t.key)
	if err != nil {
		return nil
	}
	return object.Maps(set.Object, "spec", "volumeClaimTemplates")
}

// askAboutData takes the claims and volumes off the list unless the user agrees, also to what may be in the blind spots.
func (s *sweep) askAboutData(blindSpots []blindSpot) (agreed bool) {
	verdict := deletion.Decide(deletion.Facts{Maker: deletion.Deck, HoldsData: true, Agreed: s.deletesData && s.DeleteClaims})
	if verdict.Action == deletion.Delete {
		return true
	}
	isUnasked := func(t target) bool { return t.wave() == storage && !t.agreed }
	var names []string
	for _, t := range s.targets {
		if isUnasked(t) {
			names = append(names, t.key.String())
		}
	}
	for _, b := range blindSpots {
		names = append(names, "perhaps "+b.what)
	}
	if len(names) == 0 || !s.deletesData {
		return false
	}
	agreed = s.Confirm(fmt.Sprintf("Delete these, and the data in them?\n  %s\n", strings.Join(slices.Compact(names), "\n  ")))
	for _, t := range s.takeTargets(isUnasked) {
		if agreed {
			t.agreed = true
			s.targets = append(s.targets, t)
		} else {
			s.postpone(t.key, verdict.Reason+". deck remove -y deletes it")
		}
	}
	return agreed
}

// spareOwners keeps what a holder that stays depends on, since the garbage collector would take that too. It returns
// the ancestors of each holder for which it kept something.
func (s *sweep) spareOwners(holders []holder) (spared []member) {
	going := map[object.Key]bool{}
	for _, t := range s.targets {
		going[t.key] = true
	}
	for _, h := range holders {
		if going[h.key] {
			continue
		}
		for _, ancestor := range h.ancestors {
			s.guarded[ancestor.key] = h.key
		}
		if !h.doomed {
			continue
		}
		owners := s.takeTargets(func(t target) bool { return h.descendsFrom(t.key) })
		for _, t := range owners {
			s.postpone(t.key, s.whyOwnerStays(h.key))
		}
		if len(owners) > 0 {
			spared = append(spared, h.ancestors...)
		}
	}
	return spared
}

func (s *sweep) whyOwnerStays(dependent object.Key) string {
	name := dependent.String()
	switch dependent.GroupKind {
	case object.Claim:
		name = "the claim " + dependent.Name
	case object.Volume:
		name = "the volume " + dependent.Name
	}
	reason := "deleting it would delete " + name
	if slices.ContainsFunc(s.disowned, func(t target) bool { return t.key == dependent }) {
		reason += ". It can go once that has no owner reference, or has gone"
	}
	return reason
}
