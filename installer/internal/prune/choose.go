package prune

import (
	"context"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

const foundReason = "it was there before deck was"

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
			s.Ledger.Forget(entry.Key())
		case err != nil:
			s.keep(key, "it can't be read")
			s.unfinished = true
		case live == nil:
			s.Ledger.Forget(entry.Key())
		default:
			s.consider(target{entry, key, live})
		}
	}
	return nil
}

// consider adds an object that exists to the targets, or keeps it.
func (s *sweep) consider(t target) {
	reason := s.whyNotOwn(t)
	switch {
	case reason != "":
		s.keep(t.key, reason)
		s.protect(t.key, t.live)
		s.Ledger.Forget(t.Key())
	case object.HoldsData(t.key.GroupKind) && !s.deletesData:
		s.keep(t.key, "it has left the deck, but may hold data. deck remove deletes it")
		s.protect(t.key, t.live)
	default:
		s.targets = append(s.targets, t)
	}
}

// whyNotOwn says why an object will never be deck's to delete, or returns "".
func (s *sweep) whyNotOwn(t target) string {
	other, shared := s.Ledger.SharesObject(t.key)
	release := s.Ledger.ForeignRelease(t.live)
	switch {
	case t.Found:
		return foundReason
	case shared:
		return "deck " + other.Name + " has it too"
	case release != "":
		return "it belongs to the Helm release " + release
	case t.madeByOthers():
		return "something other than deck made it"
	case t.live.Annotations["helm.sh/resource-policy"] == "keep" && t.Release != "":
		return "it has helm.sh/resource-policy: keep"
	}
	return ""
}

// madeByOthers reports whether the live object is another than the one that deck wrote under its name.
func (t target) madeByOthers() bool {
	if len(t.live.ManagedFields) == 0 || kube.WrittenByDeck(t.live) {
		return false
	}
	// The deck's own namespace is made before its entry is, which then has no UID.
	isHome := t.UID == "" && t.key.GroupKind == object.Namespace
	return !isHome && t.UID != inventory.ShortUID(t.live)
}

// spareReleases takes out, with their objects, the releases that were there before deck or that another deck has too.
func (s *sweep) spareReleases(records inventory.Records) inventory.Records {
	var rest inventory.Records
	spared := map[string]bool{}
	for _, r := range records.Releases {
		other, shared := s.Ledger.SharesRelease(r)
		if !r.Found && !shared {
			rest.Releases = append(rest.Releases, r)
			continue
		}
		reason := foundReason
		if shared {
			reason = "deck " + other.Name + " has it too"
		}
		s.Kept = append(s.Kept, Kept{"Helm release " + r.ID(), reason})
		s.Ledger.ForgetRelease(r)
		spared[r.ID()] = true
	}
	for _, entry := range records.Entries {
		if spared[entry.Release] {
			s.Ledger.Forget(entry.Key())
		} else {
			rest.Entries = append(rest.Entries, entry)
		}
	}
	return rest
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
