package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// MadeHome notes that this run made the deck's namespace.
func (l *Ledger) MadeHome() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.madeHome = true
}

// Record stores what is about to be written, so that nothing that deck makes is ever unaccounted for.
// Whatever is in existing already counts as found, and is never deleted.
func (l *Ledger) Record(ctx context.Context, records Records, existing *kube.Existing) error {
	grew := false
	for _, entry := range records.Entries {
		live, err := existing.Lookup(ctx, entry.Key())
		unreadable := errors.Is(err, kube.ErrUnknown)
		if err != nil && !unreadable {
			return err
		}
		isNew := l.recordEntry(entry, live, unreadable)
		grew = grew || isNew
	}
	for _, release := range records.Releases {
		isNew := l.recordRelease(release)
		grew = grew || isNew
	}
	if !grew {
		return nil
	}
	if err := l.client.Persist(ctx, l.save); err != nil {
		return fmt.Errorf("can't write the deck's inventory to namespace %s: %w", l.Deck.Namespace, err)
	}
	return nil
}

// recordEntry takes an object that can't be read for one that exists.
func (l *Ledger) recordEntry(entry Entry, live *kube.Meta, unreadable bool) (isNew bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	entry.Origin = l.Deck.Origin
	if old := l.find(entry.Key()); old != nil {
		entry.Namespace = old.Namespace
		entry.Hash = old.Hash
		entry.ResourceVersion = old.ResourceVersion
		entry.UID = old.UID
		entry.Unfinished = old.Unfinished
		entry.Found = old.Found && (live != nil || unreadable) && !l.isOwn(entry)
		l.dirty = l.dirty || *old != entry
		*old = entry
		return false
	}
	other, shared := l.otherObjects[l.client.Resolve(entry.Key())]
	exists := live != nil && live.DeletionTimestamp == nil || unreadable
	entry.Found = exists && !l.isOwn(entry) && (!shared || other.found)
	l.put(entry)
	l.dirty = true
	return true
}

// isOwn reports whether an object is deck's to delete although it existed at the first look.
func (l *Ledger) isOwn(entry Entry) bool {
	kind := entry.Key().GroupKind
	madeHome := l.madeHome && kind == object.Namespace && entry.Name == l.Deck.Namespace
	// What a release takes over, helm uninstall would delete too.
	return madeHome || entry.Release != "" && !object.HoldsData(kind)
}

func (l *Ledger) recordRelease(release Release) (isNew bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	release.Origin = l.Deck.Origin
	if at := slices.IndexFunc(l.releases, release.Is); at >= 0 {
		release.Found = release.Found && l.releases[at].Found
		l.dirty = l.dirty || l.releases[at] != release
		l.releases[at] = release
		return false
	}
	other, shared := l.otherReleases[release.ID()]
	release.Found = release.Found && (!shared || other.found)
	l.releases = append(l.releases, release)
	l.dirty = true
	return true
}

// Wrote notes the outcome of a write.
func (l *Ledger) Wrote(key object.Key, hash string, meta *kube.Meta) {
	l.update(key, func(entry *Entry) {
		entry.Hash = hash
		entry.ResourceVersion = meta.ResourceVersion
		entry.UID = ShortUID(meta)
	})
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
		l.dirty = l.dirty || before != *entry
	}
}

// ShortUID returns as much of an object's UID as an entry holds.
func ShortUID(meta *kube.Meta) string { return string(meta.UID[:min(len(meta.UID), 8)]) }

// Adopt adds an entry for an object that one of the deck's own has made.
func (l *Ledger) Adopt(entry Entry) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.put(entry)
	l.dirty = true
}

// Forget drops an object's entry.
func (l *Ledger) Forget(key object.Key) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.entries, key)
	l.dirty = true
}

// ForgetRelease drops a release.
func (l *Ledger) ForgetRelease(release Release) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.releases = slices.DeleteFunc(l.releases, release.Is)
	l.dirty = true
}

// Flush stores what has changed since the last Record. It tries briefly even if ctx has ended.
func (l *Ledger) Flush(ctx context.Context) error {
	timeout := 10 * time.Second
	if ctx.Err() != nil {
		timeout = time.Second
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return l.save(ctx)
}

// Delete removes the inventory from the cluster.
func (l *Ledger) Delete(ctx context.Context) error { return l.store.Delete(ctx, l.header()) }

func (l *Ledger) header() *Inventory {
	return &Inventory{Deck: l.Deck.Name, Instance: l.Deck.Instance, Namespace: l.Deck.Namespace, Origin: l.Deck.Origin}
}

func (l *Ledger) swapDirty(dirty bool) (was bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	was = l.dirty
	l.dirty = dirty
	return was
}

func (l *Ledger) save(ctx context.Context) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	wasDirty := l.swapDirty(false)
	if !wasDirty {
		return nil
	}
	stored, all := l.header(), l.All()
	stored.Entries = all.Entries
	stored.Releases = all.Releases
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
		l.swapDirty(true)
	}
	return err
}
