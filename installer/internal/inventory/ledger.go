package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Deck identifies one installation of a deck, and the Deckfile of this run.
type Deck struct{ Name, Instance, Namespace, Origin string }

// Ledger is a deck's inventory during a run. It is safe for concurrent use.
type Ledger struct {
	Deck Deck
	// Installed says that the deck has been installed before.
	Installed bool
	// FormerOrigin is the Deckfile of the run before, if there was one.
	FormerOrigin string
	// SwitchedOff holds patterns for the sources that this run doesn't read. They keep their share in what it records.
	SwitchedOff []string

	client *kube.Client
	store  Store
	// namespaces are where a user who may not list all inventories looks for them.
	namespaces []string
	others     atomic.Pointer[others]

	mutex sync.Mutex
	// In entries and releases, Origin is always set.
	entries  map[object.Key]*Entry
	order    []object.Key
	releases []Release
	notes    Notes
	// dirty says that something isn't stored yet, and urgent that it must be before the next write.
	dirty, urgent bool

	// saving keeps an older state from overwriting a newer one. It guards revision.
	saving   sync.Mutex
	revision revision
}

// Open reads the inventories of the deck and of all others. A user who may not list them all gets those of the namespaces.
func Open(ctx context.Context, client *kube.Client, deck Deck, namespaces []string, warn func(string)) (*Ledger, error) {
	store, err := NewStore(client.Retrying)
	if err != nil {
		return nil, err
	}
	inventories, partial, err := store.List(ctx, namespaces)
	if err != nil {
		return nil, err
	}
	l := &Ledger{Deck: deck, client: client, store: store, namespaces: namespaces, entries: map[object.Key]*Entry{}}
	l.loadOthers(inventories, partial)
	for _, stored := range inventories {
		switch {
		case l.isOwnInventory(stored) && stored.Problem != nil:
			return nil, stored.Problem
		case l.isOwnInventory(stored):
			l.loadOwn(stored)
		case stored.Problem != nil:
			warn(fmt.Sprintf("nothing is pruned or removed for as long as %v.", stored.Problem))
		case strings.EqualFold(stored.Deck, deck.Name) && stored.Instance == deck.Instance && stored.Origin == deck.Origin:
			// A Deckfile whose namespace is a variable may well be installed twice, so that one is left to itself.
			warn(fmt.Sprintf("this deck is also installed in namespace %s, which is left as it is.", stored.Namespace))
		}
	}
	return l, nil
}

func (l *Ledger) loadOwn(stored *Inventory) {
	l.Installed = true
	l.FormerOrigin = stored.Origin
	l.revision = stored.revision
	l.notes = stored.Notes
	l.dirty = stored.Origin != l.Deck.Origin
	for _, entry := range stored.Entries {
		entry.Origin = cmp.Or(entry.Origin, stored.Origin)
		l.put(entry)
	}
	for _, release := range stored.Releases {
		release.Origin = cmp.Or(release.Origin, stored.Origin)
		l.releases = append(l.releases, release)
	}
}

// put must be called with the mutex held.
func (l *Ledger) put(entry Entry) {
	key := l.client.Resolve(entry.Key())
	entry.Namespace = key.Namespace
	if _, listed := l.entries[key]; !listed {
		l.order = append(l.order, key)
	}
	l.entries[key] = &entry
}

// find must be called with the mutex held. A kind's scope may have become known since its entry was made.
func (l *Ledger) find(key object.Key) *Entry {
	if entry := l.entries[key]; entry != nil {
		return entry
	}
	return l.entries[l.client.Resolve(key)]
}

// Get returns an object's entry, which is zero if it has none.
func (l *Ledger) Get(key object.Key) Entry {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return *cmp.Or(l.find(key), &Entry{})
}

// Has reports whether an object has an entry.
func (l *Ledger) Has(key object.Key) bool { return l.Get(key).Name != "" }

// All returns the entries in the order in which they were first recorded, and the releases.
func (l *Ledger) All() Records {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	all := Records{Releases: slices.Clone(l.releases), Entries: make([]Entry, 0, len(l.entries))}
	for _, key := range l.order {
		if entry := l.entries[key]; entry != nil {
			all.Entries = append(all.Entries, *entry)
		}
	}
	return all
}

// OtherOrigin returns a Deckfile other than this run's that installed some of these entries, or "".
func (l *Ledger) OtherOrigin(entries []Entry) string {
	for _, entry := range entries {
		if entry.Origin != l.Deck.Origin && !entry.Found {
			return entry.Origin
		}
	}
	return ""
}

// ForeignRelease returns the release that an object belongs to, unless that is or was one of the deck's.
// An object may move between those, as it does when one is renamed.
func (l *Ledger) ForeignRelease(live metav1.Object) string {
	marks := live.GetAnnotations()
	owner := Release{Namespace: marks[object.ReleaseNamespaceAnnotation], Name: marks[object.ReleaseNameAnnotation]}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if owner == (Release{}) || slices.ContainsFunc(l.releases, owner.Is) {
		return ""
	}
	return owner.ID()
}
