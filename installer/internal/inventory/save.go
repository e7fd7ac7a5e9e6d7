package inventory

import (
	"context"
	"fmt"
	"time"
)

// Commit stores what must not be forgotten if the run is killed at its next write.
func (l *Ledger) Commit(ctx context.Context) error {
	if !l.isUrgent() {
		return nil
	}
	if err := l.client.Persist(ctx, l.save); err != nil {
		return fmt.Errorf("can't write the deck's inventory to namespace %s: %w", l.Deck.Namespace, err)
	}
	return nil
}

// isUrgent waits for a save that is under way, which may hold the caller's change and may yet fail.
func (l *Ledger) isUrgent() bool {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.urgent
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

// Delete removes the inventory from the cluster, unless another run has written it since.
func (l *Ledger) Delete(ctx context.Context) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	return l.store.Delete(ctx, l.header())
}

func (l *Ledger) header() *Inventory {
	return &Inventory{Deck: l.Deck.Name, Instance: l.Deck.Instance, Namespace: l.Deck.Namespace, Origin: l.Deck.Origin, revision: l.revision}
}

// takeChanges counts all changes as stored, and reports whether there were any.
func (l *Ledger) takeChanges() (dirty, urgent bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	dirty, urgent = l.dirty, l.urgent
	l.dirty, l.urgent = false, false
	return dirty, urgent
}

// restoreChanges undoes takeChanges.
func (l *Ledger) restoreChanges(urgent bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.dirty = true
	l.urgent = l.urgent || urgent
}

func (l *Ledger) save(ctx context.Context) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	dirty, urgent := l.takeChanges()
	if !dirty || l.client.IsDryRun() {
		return nil
	}
	stored, all := l.header(), l.All()
	stored.Entries = all.Entries
	stored.Releases = all.Releases
	stored.Notes = l.Notes()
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
	l.revision = stored.revision
	if err != nil {
		l.restoreChanges(urgent)
	}
	return err
}
