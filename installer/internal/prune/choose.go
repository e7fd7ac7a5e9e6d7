package prune

import (
	"context"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/deletion"
)

// choose looks each entry up, and sorts out what is gone and what isn't deck's to delete.
func (s *sweep) choose(ctx context.Context, entries []inventory.Entry) error {
	now := s.Client.Existing()
	var keys []object.Key
	for _, entry := range entries {
		keys = append(keys, entry.Key())
	}
	if err := now.Preload(ctx, keys); err != nil {
		return err
	}
	for _, entry := range entries {
		key := s.Client.Resolve(entry.Key())
		live, err := now.Lookup(ctx, key)
		switch {
		case entry.Found && (key.GroupKind == object.Namespace || live == nil):
			s.forget(entry)
		case err != nil:
			s.postpone(key, "it can't be read")
		case live == nil:
			s.Ledger.Forget(entry.Key())
		case entry.IsDerived() && entry.UID != inventory.ShortUID(live):
			s.Ledger.Forget(entry.Key()) // its successor is judged by its own owners
		default:
			s.consider(ctx, target{Entry: entry, key: key, live: live})
		}
	}
	return nil
}

// consider adds an object that exists to the targets, or keeps it. Only deck remove goes on to ask about data.
func (s *sweep) consider(ctx context.Context, t target) {
	// A Namespace or a CRD goes only if it turns out to be empty.
	t.agreed = s.deletesData && (s.DeleteClaims || t.wave() != storage)
	verdict := s.judge(ctx, t)
	switch {
	case verdict.Action == deletion.Delete, verdict.Action == deletion.Ask && s.deletesData:
		s.targets = append(s.targets, t)
	case verdict.Action == deletion.Ask:
		s.keep(t.key, "it has left the deck, but may hold data. deck remove deletes it")
	default:
		s.spare(t, verdict)
	}
}

// judge applies the rule to an object.
func (s *sweep) judge(ctx context.Context, t target) deletion.Verdict {
	return deletion.Decide(deletion.Facts{
		Maker: s.Ledger.MakerOf(t.Entry, t.live), Needed: s.whoNeeds(ctx, t), Doubt: doubtOf(s.Ledger),
		HoldsData: object.HoldsData(t.key.GroupKind), Agreed: t.agreed,
	})
}

// spare reports an object that stays, and forgets it if it will never be deck's to delete.
func (s *sweep) spare(t target, verdict deletion.Verdict) {
	if verdict.Action != deletion.Disown {
		s.postpone(t.key, verdict.Reason)
		return
	}
	s.keep(t.key, verdict.Reason)
	if s.Ledger.SharesAsInstance(t.key) {
		s.shared.Entries = append(s.shared.Entries, t.Entry)
	}
	if s.Ledger.MergesSubjects(t.key) {
		s.bindings = append(s.bindings, t)
		return
	}
	if t.wave() == storage || len(t.live.OwnerReferences) > 0 || t.key == s.Ledger.Home() {
		s.disowned = append(s.disowned, t)
		return
	}
	s.forget(t.Entry)
}

// forgetDisowned drops those entries, unless a later sweep may need them to spare the same objects.
func (s *sweep) forgetDisowned() {
	if s.needsHome {
		return
	}
	for _, t := range s.disowned {
		// Pruning leaves the rest of the deck, and so perhaps an owner.
		if s.deletesData || t.wave() != storage || len(t.live.OwnerReferences) == 0 {
			s.Ledger.Forget(t.Entry.Key())
		}
	}
}

func doubtOf(ledger *inventory.Ledger) string {
	if ledger.Unreadable() != nil {
		return "a deck whose inventory can't be read may have it too"
	}
	return ""
}

func hasItToo(other inventory.OtherDeck) string { return "deck " + other.Name + " has it too" }

// whoNeeds says who else has an object or wants it to stay, or returns "".
func (s *sweep) whoNeeds(ctx context.Context, t target) string {
	if other, shared := s.Ledger.SharesObject(t.key); shared {
		return hasItToo(other)
	}
	if s.Ledger.MayShareUnseen(t.key) {
		return "another instance may have it too, and you may not read their inventories"
	}
	// An object that has outlived one of the deck's releases still has its marks, and one that was shared may have another's.
	release := s.Ledger.ForeignRelease(t.live)
	wasDecks := release == t.Release || release == t.FormerRelease || t.Release != "" && t.Digest != ""
	if release != "" && (!wasDecks || s.isInstalled(ctx, release)) {
		return "it belongs to the Helm release " + release
	}
	if t.live.Annotations["helm.sh/resource-policy"] == "keep" && (t.Release != "" || t.IsDerived()) {
		return "it has helm.sh/resource-policy: keep"
	}
	return ""
}

// isInstalled looks each release up once.
func (s *sweep) isInstalled(ctx context.Context, id string) bool {
	if _, known := s.installed[id]; !known {
		s.installed[id] = s.Ledger.HasRelease(ctx, id)
	}
	return s.installed[id]
}

// judgeAgain returns those of a batch that may still go. Another deck may have installed some since the sweep began.
func (s *sweep) judgeAgain(ctx context.Context, batch []target) (rest []target, err error) {
	if err := s.Ledger.RereadOthers(ctx); err != nil {
		return nil, err
	}
	for _, t := range batch {
		if verdict := s.judge(ctx, t); verdict.Action == deletion.Delete {
			rest = append(rest, t)
		} else {
			s.spare(t, verdict)
		}
	}
	return rest, nil
}

// takeTargets removes the targets for which pick is true, and returns them.
func (s *sweep) takeTargets(pick func(target) bool) (taken []target) {
	for _, t := range s.targets {
		if pick(t) {
			taken = append(taken, t)
		}
	}
	s.targets = slices.DeleteFunc(s.targets, pick)
	return taken
}
