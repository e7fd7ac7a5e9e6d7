package build

// Change is what a new snapshot of a build's context calls for.
type Change struct {
	// Needed is false if the latest build, or the latest sync, stands for the snapshot.
	Needed bool
	// Base, if set, is the image whose containers a sync might bring up to date.
	Base *Result
}

// Compare says what a snapshot calls for. A build that is under way goes on, so that steady editing doesn't keep
// a long step from ever reaching Docker's cache, unless its Dockerfile has changed.
func (i *Image) Compare(now *Snapshot) Change {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	switch {
	case i.tried == nil:
		return Change{} // nothing has asked for it yet, and what does will scan for itself
	case i.latest == nil || i.latest.Snapshot == nil:
		if now.Recipe != i.tried.Recipe && i.abort != nil {
			i.abort()
		}
		return Change{Needed: now.WasSavedSince(i.tried)}
	case i.synced != nil:
		return Change{Needed: now.Digest != i.synced.Digest, Base: i.latest}
	}
	return Change{Needed: now.Digest != i.tried.Digest, Base: i.latest}
}

// SetSynced notes that the containers of a result are brought up to a snapshot, which then needs no build. With nil,
// it takes that back. It reports whether that result is still the latest.
func (i *Image) SetSynced(base *Result, now *Snapshot) bool {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.latest == base {
		i.synced = now
	}
	return i.latest == base
}
