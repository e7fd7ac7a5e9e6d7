package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/deletion"
	"github.com/getdeck/deck/internal/sourcename"
)

// Record stores what is about to be written, so that nothing that deck makes is ever unaccounted for.
// Whatever is in existing already counts as found, and is never deleted.
func (l *Ledger) Record(ctx context.Context, records Records, existing *kube.Existing) error {
	for _, entry := range records.Entries {
		live, err := existing.Lookup(ctx, entry.Key())
		unreadable := errors.Is(err, kube.ErrUnknown)
		if err != nil && !unreadable {
			return err
		}
		l.recordEntry(entry, live, unreadable)
	}
	for _, release := range records.Releases {
		maker := deletion.Deck
		if release.Found {
			// The release that has the name now may not be the one that deck recorded.
			var err error
			_, maker, err = l.LookUpRelease(ctx, Release{Name: release.Name, Namespace: release.Namespace})
			if err != nil {
				return fmt.Errorf("can't read the Helm release %s: %w", release.ID(), err)
			}
		}
		l.recordRelease(release, maker)
	}
	return l.Commit(ctx)
}

func (l *Ledger) recordEntry(entry Entry, live *kube.Meta, unreadable bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	old := l.find(entry.Key())
	if old == nil {
		l.addEntry(entry, live, unreadable)
		return
	}
	before := *old
	// An object that leaves a release, or stops being a hook, has the writer and the marks of what it was.
	if moves := old.Release != entry.Release || old.Hook != entry.Hook; moves && live != nil && !old.written && l.MakerOf(before, live) == deletion.Deck {
		old.UID = ShortUID(live)
	}
	if old.Release != "" && old.Release != entry.Release {
		old.FormerRelease = old.Release
	}
	old.ChangedSource = old.ChangedSource || old.Source != entry.Source
	old.SetSources(l.withSwitchedOff(entry.Sources(), old.Sources()))
	old.Release = entry.Release
	old.Hook = entry.Hook
	l.setIntent(old, entry.withSubjectsOf(old.Intent))
	// Data doesn't change hands because another Deckfile has a claim of the same name.
	if kind := entry.Key().GroupKind; kind != object.Claim && kind != object.Volume {
		old.Origin = l.Deck.Origin
	}
	l.dirty = l.dirty || *old != before
	// A later look may be the first one over again, and older than what Notice has been told.
	if !unreadable && !old.written && (!old.recorded || old.Release != before.Release || old.IsDeleteOrTestHook()) {
		l.reassess(old, live)
	}
	old.recorded = true
}

func (l *Ledger) withSwitchedOff(now, before []string) []string {
	for _, name := range before {
		if sourcename.Matches(l.SwitchedOff, name) && !slices.Contains(now, name) {
			now = append(now, name)
		}
	}
	return now
}

// addEntry takes an object that can't be read for one that exists. It must be called with the mutex held.
func (l *Ledger) addEntry(entry Entry, live *kube.Meta, unreadable bool) {
	entry.Origin = l.Deck.Origin
	entry.recorded = true
	entry.absent = !unreadable && (live == nil || live.DeletionTimestamp != nil)
	if live == nil {
		live = &kube.Meta{}
	}
	other, _ := l.SharesObject(l.client.Resolve(entry.Key()))
	switch {
	case entry.absent, entry.adopts(live):
		entry.Planned = true
	case l.isMarkedHome(entry, live), l.MakerOf(other.entry, live) == deletion.Deck:
		entry.UID = ShortUID(live)
	default:
		entry.Found = true
	}
	l.put(entry)
	l.dirty = true
	l.urgent = true
}

func (l *Ledger) recordRelease(release Release, maker deletion.Maker) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	release.Origin = l.Deck.Origin
	at := slices.IndexFunc(l.releases, release.Is)
	if at < 0 {
		other, shared := l.SharesRelease(release)
		release.Found = release.Found && (!shared || other.found)
		at = len(l.releases)
		l.releases = append(l.releases, Release{})
	} else {
		release.SetSources(l.withSwitchedOff(release.Sources(), l.releases[at].Sources()))
		release.Found = release.Found && (l.releases[at].Found || maker != deletion.Deck)
	}
	l.setRelease(at, release)
}

// setRelease must be called with the mutex held.
func (l *Ledger) setRelease(at int, release Release) {
	if l.releases[at] != release {
		l.releases[at] = release
		l.dirty = true
		l.urgent = true
	}
}

// UpdateRelease notes how far the removal of a release has got.
func (l *Ledger) UpdateRelease(release Release) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if at := slices.IndexFunc(l.releases, release.Is); at >= 0 {
		l.setRelease(at, release)
	}
}

// Wrote notes the outcome of a write.
func (l *Ledger) Wrote(key object.Key, hash string, meta *kube.Meta) {
	l.update(key, func(entry *Entry) {
		// Someone else may have made it since the latest look.
		if entry.absent && !entry.written && !entry.adopts(meta) && entry.predatesWrite(meta) {
			entry.Found = true
			l.urgent = true
		}
		entry.Hash = hash
		entry.Wanted = ""
		entry.ResourceVersion = meta.ResourceVersion
		entry.UID = ShortUID(meta)
		entry.Planned = false
		entry.Rerun = false
		entry.written = true
	})
}

// SetManifestHash notes what the deck has for an object, whatever was written.
func (l *Ledger) SetManifestHash(key object.Key, hash string) {
	l.update(key, func(entry *Entry) {
		entry.Wanted = hash
		if hash == entry.Hash {
			entry.Wanted = ""
		}
	})
}

// SetFields stores the outline of the manifest that was written.
func (l *Ledger) SetFields(key object.Key, outline string) {
	l.update(key, func(entry *Entry) { entry.Fields = outline })
}

// SetShipper notes whose copy of a CRD was written, and the digest of its shape.
func (l *Ledger) SetShipper(key object.Key, shipper object.Shipper, shape string) {
	l.update(key, func(entry *Entry) {
		entry.ShippedBy = shipper
		entry.Shape = shape
	})
}

// HandOver leaves an object to the other sources that list it.
func (l *Ledger) HandOver(key object.Key, sources []string) {
	l.update(key, func(entry *Entry) { entry.SetSources(sources) })
}

// Invalidate notes that the next run must write an object again.
func (l *Ledger) Invalidate(key object.Key) {
	l.update(key, func(entry *Entry) {
		entry.Hash = ""
		entry.ResourceVersion = ""
	})
}

// SetUnfinished notes whether a Job has yet to be seen to succeed.
func (l *Ledger) SetUnfinished(key object.Key, unfinished bool) {
	l.update(key, func(entry *Entry) { entry.Unfinished = unfinished })
}

func (l *Ledger) update(key object.Key, change func(*Entry)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if entry := l.find(key); entry != nil {
		before := *entry
		change(entry)
		l.dirty = l.dirty || !entry.storesAs(before)
	}
}

// Adopt adds an entry for an object that one of the deck's own has made.
func (l *Ledger) Adopt(entry Entry) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.put(entry)
	l.dirty = true
	l.urgent = true
}

// AdoptRelease takes back a release that was forgotten.
func (l *Ledger) AdoptRelease(release Release) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.releases = append(slices.DeleteFunc(l.releases, release.Is), release)
	l.dirty = true
	l.urgent = true
}

// AdoptHome gives a deck with no inventory its namespace, if a run made that and got no further. It reports whether it did.
func (l *Ledger) AdoptHome(ctx context.Context) (bool, error) {
	entry := EntryFor(l.Home(), "")
	live, err := l.client.Existing().Lookup(ctx, l.Home())
	if errors.Is(err, kube.ErrUnknown) {
		return false, nil
	}
	if live == nil || !l.isMarkedHome(entry, live) {
		return false, err
	}
	entry.Origin = l.Deck.Origin
	entry.UID = ShortUID(live)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.put(entry)
	return true, nil
}

// Forget drops an object's entry.
func (l *Ledger) Forget(key object.Key) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.entries[key] != nil {
		l.entries[key] = nil // its place in the order stays, in case it comes back
	}
	l.dirty = true
}

// ForgetRelease drops a release.
func (l *Ledger) ForgetRelease(release Release) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.releases = slices.DeleteFunc(l.releases, release.Is)
	l.dirty = true
}
