package inventory

import (
	"context"
	"fmt"

	"github.com/getdeck/deck/installer/internal/object"
)

// OtherDeck is another deck that has the same object or release.
type OtherDeck struct {
	// Name completes "deck ", with its namespace.
	Name string
	// found says that it was there before that deck, too.
	found bool
	// entry is that deck's, for an object.
	entry Entry
	// release is that deck's, for a release.
	release Release
	// deck is empty for no deck. Its Origin isn't set.
	deck Deck
}

// Found reports whether it was there before that deck.
func (o OtherDeck) Found() bool { return o.found }

// HasAsHookOf reports whether the other deck has the object only as a hook of this very release.
func (o OtherDeck) HasAsHookOf(release string) bool {
	return o.entry.Hook && o.entry.Release == release
}

// others is what the other decks had at one moment.
type others struct {
	// objects holds the deck that says most about who made each, and sharers all that have it.
	objects  map[object.Key]OtherDeck
	sharers  map[object.Key][]OtherDeck
	releases map[string][]OtherDeck
	// addresses holds the decks whose routes answer each.
	addresses map[string][]OtherDeck
	// hasInstance says that one of the decks is an instance.
	hasInstance bool
	// partial says that there may be more decks, in namespaces that the user may not read.
	partial bool
	// unreadable is the problem with an inventory that may list anything, or nil.
	unreadable error
}

func (l *Ledger) isOwnInventory(stored *Inventory) bool {
	return stored.Namespace == l.Deck.Namespace && stored.secret == Name(l.Deck.Name, l.Deck.Instance)
}

func (l *Ledger) loadOthers(inventories []*Inventory, partial bool) {
	now := &others{partial: partial, objects: map[object.Key]OtherDeck{}, sharers: map[object.Key][]OtherDeck{}, releases: map[string][]OtherDeck{}, addresses: map[string][]OtherDeck{}}
	for _, stored := range inventories {
		if l.isOwnInventory(stored) || stored.Leaving {
			continue
		}
		if stored.Problem != nil {
			now.unreadable = stored.Problem
		}
		now.hasInstance = now.hasInstance || stored.Instance != ""
		name := stored.Deck + " in namespace " + stored.Namespace
		identity := Deck{Name: stored.Deck, Instance: stored.Instance, Namespace: stored.Namespace}
		for _, entry := range stored.Entries {
			key := l.client.Resolve(entry.Key())
			deck := OtherDeck{Name: name, found: entry.Found, entry: entry, deck: identity}
			for _, address := range lines(entry.Addresses) {
				now.addresses[address] = append(now.addresses[address], deck)
			}
			now.sharers[key] = append(now.sharers[key], deck)
			if other, known := now.objects[key]; !known || other.found || other.entry.Planned && !entry.Found {
				now.objects[key] = deck
			}
		}
		for _, r := range stored.Releases {
			now.releases[r.ID()] = append(now.releases[r.ID()], OtherDeck{Name: name, found: r.Found, release: r, deck: identity})
		}
	}
	l.others.Store(now)
}

// RereadOthers reads the other decks' inventories again. Each records an object before it writes it.
func (l *Ledger) RereadOthers(ctx context.Context) error {
	inventories, partial, err := l.store.List(ctx, l.namespaces)
	if err != nil {
		return err
	}
	l.loadOthers(inventories, partial)
	return nil
}

// Unreadable says why deck can't tell what other decks have, or returns nil.
func (l *Ledger) Unreadable() error {
	if problem := l.others.Load().unreadable; problem != nil {
		return fmt.Errorf("deck can't tell what this deck shares with another, since %w", problem)
	}
	return nil
}

// SharesObject returns another deck that has an object too, if there is one.
func (l *Ledger) SharesObject(key object.Key) (OtherDeck, bool) {
	other, shared := l.others.Load().objects[key]
	return other, shared
}

// Sharers names all the other decks that have an object.
func (l *Ledger) Sharers(key object.Key) (names []string) {
	for _, other := range l.others.Load().sharers[key] {
		names = append(names, other.Name)
	}
	return names
}

// Rivals names the other decks whose manifest of an object isn't the one that a hash stands for.
func (l *Ledger) Rivals(key object.Key, hash string) (names []string) {
	for _, other := range l.others.Load().sharers[key] {
		if theirs := other.entry.ManifestHash(); theirs != "" && theirs != hash {
			names = append(names, other.Name)
		}
	}
	return names
}

// SharesRelease returns another deck that has a release too, if there is one.
func (l *Ledger) SharesRelease(r Release) (OtherDeck, bool) {
	all := l.others.Load().releases[r.ID()]
	if len(all) == 0 {
		return OtherDeck{}, false
	}
	return all[len(all)-1], true
}

// InheritRun lets a Job count as run if another deck has run this very one.
func (l *Ledger) InheritRun(key object.Key, hash string) {
	other, _ := l.SharesObject(key)
	l.update(key, func(entry *Entry) {
		if other.entry.Hash == hash && entry.Hash != hash && !other.entry.Rerun {
			entry.Hash = hash
			entry.Wanted = other.entry.Wanted
			entry.ResourceVersion = other.entry.ResourceVersion
			entry.UID = other.entry.UID
			entry.Unfinished = other.entry.Unfinished
		}
	})
}
