package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// ledger is the deck's inventory during a run. It is safe for concurrent use.
type ledger struct {
	*connection
	store inventory.Store
	// others holds, for each object of another deck, that deck's entry. It doesn't change.
	others map[object.Key]shared
	// otherReleases holds the same for their releases, by namespace/name.
	otherReleases map[string]shared
	// exists says that the deck has been installed before.
	exists bool

	mutex sync.Mutex
	// In entries and releases, Origin is always set.
	entries  map[object.Key]*inventory.Entry
	order    []object.Key
	releases []inventory.Release
	dirty    bool
	// made holds the namespaces that this run made before it could record them.
	made map[string]bool
	// saving keeps an older state from overwriting a newer one.
	saving sync.Mutex
}

type shared struct {
	deck  string
	found bool
}

// claims is what a run means to write.
type claims struct {
	entries  []inventory.Entry
	releases []inventory.Release
}

func openLedger(ctx context.Context, s *connection, namespaces []string) (*ledger, error) {
	l := &ledger{connection: s, others: map[object.Key]shared{}, otherReleases: map[string]shared{}, entries: map[object.Key]*inventory.Entry{}, made: map[string]bool{}}
	var err error
	if l.store, err = inventory.NewStore(s.client.Patient); err != nil {
		return nil, err
	}
	inventories, err := l.store.List(ctx, namespaces)
	if err != nil {
		return nil, err
	}
	for _, stored := range inventories {
		sameDeck := strings.EqualFold(stored.Deck, s.deck.Name) && stored.Instance == s.deck.Instance
		if sameDeck && stored.Namespace == s.deck.Namespace {
			l.load(stored)
			continue
		}
		for _, entry := range stored.Entries {
			key := s.client.Resolve(entry.Key())
			if other, known := l.others[key]; !known || other.found {
				l.others[key] = shared{stored.Deck + " in namespace " + stored.Namespace, entry.Found}
			}
		}
		for _, r := range stored.Releases {
			l.otherReleases[releaseID(r)] = shared{stored.Deck + " in namespace " + stored.Namespace, r.Found}
		}
		// A Deckfile whose namespace is a variable may well be installed twice, so that one is left to itself.
		if sameDeck && stored.Origin == s.deck.Origin {
			s.Warn(fmt.Sprintf("this deck is also installed in namespace %s, which is left as it is.", stored.Namespace))
		}
	}
	return l, nil
}

func (l *ledger) load(stored *inventory.Inventory) {
	l.exists, l.dirty = true, stored.Origin != l.deck.Origin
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
func (l *ledger) put(entry inventory.Entry) {
	key := l.client.Resolve(entry.Key())
	if entry.Namespace = key.Namespace; l.entries[key] == nil {
		l.order = append(l.order, key)
	}
	l.entries[key] = &entry
}

// find must be called with the mutex held. A kind's scope may have become known since its entry was made.
func (l *ledger) find(key object.Key) *inventory.Entry {
	if entry := l.entries[key]; entry != nil {
		return entry
	}
	return l.entries[l.client.Resolve(key)]
}

func (l *ledger) get(key object.Key) inventory.Entry {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return *cmp.Or(l.find(key), &inventory.Entry{})
}

func (l *ledger) madeNamespace(name string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.made[name] = true
}

// record stores what is about to be written, so that nothing that deck makes is ever unaccounted for.
func (l *ledger) record(ctx context.Context, c claims) error {
	isNew := false
	for _, entry := range c.entries {
		key := entry.Key()
		live, err := l.snapshot.Lookup(ctx, key)
		if err != nil && !errors.Is(err, kube.ErrUnknown) {
			return err
		}
		l.mutex.Lock()
		entry.Origin = l.deck.Origin
		if old := l.find(key); old != nil {
			entry.Namespace, entry.Hash, entry.ResourceVersion, entry.UID = old.Namespace, old.Hash, old.ResourceVersion, old.UID
			entry.Found = old.Found && (live != nil || err != nil) && !l.isOwn(entry)
			l.dirty, *old = l.dirty || *old != entry, entry
		} else {
			other, isShared := l.others[l.client.Resolve(key)]
			exists := live != nil && live.DeletionTimestamp == nil || err != nil
			entry.Found = exists && !l.isOwn(entry) && (!isShared || other.found)
			isNew = true
			l.put(entry)
		}
		l.mutex.Unlock()
	}
	l.mutex.Lock()
	for _, release := range c.releases {
		release.Origin = l.deck.Origin
		if at := slices.IndexFunc(l.releases, sameRelease(release)); at < 0 {
			other, isShared := l.otherReleases[releaseID(release)]
			release.Found = release.Found && (!isShared || other.found)
			l.releases, isNew = append(l.releases, release), true
		} else {
			release.Found = release.Found && l.releases[at].Found
			l.dirty, l.releases[at] = l.dirty || l.releases[at] != release, release
		}
	}
	l.dirty = l.dirty || isNew
	l.mutex.Unlock()
	if !isNew {
		return nil
	}
	if err := l.persist(ctx, l.save); err != nil {
		return fmt.Errorf("can't write the deck's inventory to namespace %s: %w", l.deck.Namespace, err)
	}
	return nil
}

// isOwn reports whether an object is deck's to delete although it existed at the first look.
func (l *ledger) isOwn(entry inventory.Entry) bool {
	kind := entry.Key().GroupKind
	// What a release takes over, helm uninstall would delete too.
	return kind == object.Namespace && l.made[entry.Name] || entry.Release != "" && !object.HoldsData(kind)
}

func sameRelease(r inventory.Release) func(inventory.Release) bool {
	return func(other inventory.Release) bool { return other.Name == r.Name && other.Namespace == r.Namespace }
}

// wrote notes the outcome of a write. With no meta, it notes that the object must be written again.
func (l *ledger) wrote(key object.Key, hash string, meta *kube.Meta) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if entry := l.find(key); entry != nil {
		before := *entry
		if entry.Hash, entry.ResourceVersion = hash, ""; meta != nil {
			entry.ResourceVersion, entry.UID = meta.ResourceVersion, shortUID(meta)
		}
		l.dirty = l.dirty || before != *entry
	}
}

func shortUID(meta *kube.Meta) string { return string(meta.UID[:min(len(meta.UID), 8)]) }

// all returns the entries in the order in which they were first recorded, and the releases.
func (l *ledger) all() claims {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	all := claims{releases: slices.Clone(l.releases), entries: make([]inventory.Entry, 0, len(l.entries))}
	for _, key := range l.order {
		if entry := l.entries[key]; entry != nil {
			all.entries = append(all.entries, *entry)
		}
	}
	return all
}

func (l *ledger) forget(key object.Key) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.entries, key)
	l.dirty = true
}

func (l *ledger) forgetRelease(release inventory.Release) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.releases, l.dirty = slices.DeleteFunc(l.releases, sameRelease(release)), true
}

func (l *ledger) header() *inventory.Inventory {
	return &inventory.Inventory{Deck: l.deck.Name, Instance: l.deck.Instance, Namespace: l.deck.Namespace, Origin: l.deck.Origin}
}

func (l *ledger) setDirty(dirty bool) (was bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	was, l.dirty = l.dirty, dirty
	return was
}

func (l *ledger) save(ctx context.Context) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	if !l.setDirty(false) {
		return nil
	}
	stored, all := l.header(), l.all()
	stored.Entries, stored.Releases = all.entries, all.releases
	for i, entry := range stored.Entries {
		if entry.Origin == stored.Origin {
			stored.Entries[i].Origin = ""
		}
	}
	for i, release := range stored.Releases {
		if release.Origin == stored.Origin {
			stored.Releases[i].Origin = ""
		}
	}
	err := l.store.Save(ctx, stored)
	if err != nil {
		l.setDirty(true)
	}
	return err
}

// foreignRelease returns the release that an object belongs to, unless that is or was one of the deck's.
// An object may move between those, as it does when one is renamed.
func (l *ledger) foreignRelease(live *kube.Meta) string {
	owner := live.Annotations[object.ReleaseNamespaceAnnotation] + "/" + live.Annotations[object.ReleaseNameAnnotation]
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if owner == "/" || slices.ContainsFunc(l.releases, func(r inventory.Release) bool { return releaseID(r) == owner }) {
		return ""
	}
	return owner
}

func releaseID(r inventory.Release) string { return r.Namespace + "/" + r.Name }

// adopt adds an entry for an object that one of the deck's own has made.
func (l *ledger) adopt(entry inventory.Entry) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.put(entry)
	l.dirty = true
}
