package fetch

import (
	"os"
	"slices"

	"github.com/getdeck/deck/internal/home"
)

// LockLacks reports whether the lock pins a checkout without one of its submodules: because that couldn't be fetched, wasn't
// read, or the lock is from a release that fetched none.
func (f *Fetcher) LockLacks(parent *Tree, s Submodule, remote Remote) bool {
	pinsTop := func(p Pin) bool { return p.Git == parent.top.Git && p.Commit == parent.top.Commit }
	return !f.Locking && slices.ContainsFunc(f.Lock, pinsTop) && !f.lockHas(s, remote)
}

// HasHad reports whether the lock has a submodule, or an earlier run has fetched it at any commit. Its objects may then be
// installed, and a run without it would prune them.
func (f *Fetcher) HasHad(parent *Tree, s Submodule, remote Remote) bool {
	_, err := os.Stat(fetchedMark(parent, s))
	// A checkout that was cached without its submodules has never given any.
	return f.lockHas(s, remote) || err == nil && s.Commit != ""
}

func (f *Fetcher) lockHas(s Submodule, remote Remote) bool {
	return slices.ContainsFunc(f.Lock, func(p Pin) bool {
		return p.Git != "" && p.Git == Display(remote.Name) && p.Requested == p.Commit && (s.Commit == "" || s.Commit == p.Commit)
	})
}

func noteFetched(parent *Tree, s Submodule) {
	mark := fetchedMark(parent, s)
	if _, err := os.Stat(mark); err != nil {
		_ = home.WriteFile(mark, nil, 0o600) // a cache that can't be written has been warned of
	}
}

func fetchedMark(parent *Tree, s Submodule) string {
	return cachePath("submodules", Digest([]byte(Display(parent.Remote.Address)+"\x00"+s.Path)))
}
