package location

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/getdeck/deck/sources/internal/fetch"
)

// maxLinks ends a loop of symbolic links. It is Linux's limit.
const maxLinks = 40

// submodules holds those of every checkout, by their folders. Each is fetched when something first reads in it, since
// many a repository has one that is private or huge, and of no concern to a deck.
type submodules struct {
	sync.Mutex
	byFolder map[string]*submodule
}

type submodule struct {
	fetch.Submodule
	folder Place
	parent *fetch.Tree
	// inUsersOwn says that the parent is on this machine, and that nothing from elsewhere led to it.
	inUsersOwn bool

	once, warned sync.Once
	err          error
}

func (r *Resolver) noteSubmodules(top Place, tree *fetch.Tree, usersOwn bool) {
	r.submodules().Lock()
	defer r.submodules().Unlock()
	if r.submodules().byFolder == nil {
		r.submodules().byFolder = map[string]*submodule{}
	}
	for _, s := range tree.Submodules {
		folder := top
		folder.Path = filepath.Join(top.Path, s.Path)
		if r.submodules().byFolder[folder.Path] == nil {
			r.submodules().byFolder[folder.Path] = &submodule{Submodule: s, folder: folder, parent: tree, inUsersOwn: usersOwn}
		}
	}
}

func (s *submodules) at(folder string) *submodule {
	s.Lock()
	defer s.Unlock()
	return s.byFolder[folder]
}

func (s *submodules) none() bool {
	s.Lock()
	defer s.Unlock()
	return len(s.byFolder) == 0
}

// IsSubmodule reports whether a slash-separated path from dir names a submodule, fetched or not.
func (r *Resolver) IsSubmodule(dir Place, name string) bool {
	return !r.submodules().none() && r.submodules().at(RealPath(filepath.Join(dir.Path, name))) != nil
}

// Reach fetches the submodules on the way to a place, also by links, and the place itself if it is one.
func (r *Resolver) Reach(ctx context.Context, file Place) error {
	return r.eachSubmoduleTo(file, func(s *submodule) error { return r.fill(ctx, s) })
}

// eachSubmoduleTo calls enter for each submodule on the way to a place, before it looks inside.
func (r *Resolver) eachSubmoduleTo(file Place, enter func(*submodule) error) error {
	inner, err := filepath.Rel(file.Root, file.Path)
	if file.Repository == "" || err != nil || r.submodules().none() {
		return nil
	}
	at, steps := file.Root, strings.Split(filepath.ToSlash(inner), "/")
	for links := 0; len(steps) > 0 && links <= maxLinks; {
		next := filepath.Join(at, steps[0])
		steps = steps[1:]
		if target, err := os.Readlink(next); err == nil {
			if filepath.IsAbs(target) {
				return nil // it has left the checkout
			}
			steps = append(strings.Split(filepath.ToSlash(target), "/"), steps...)
			links++
			continue
		}
		at = next
		if s := r.submodules().at(at); s != nil {
			if err := enter(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// excludedError is for a submodule that git leaves empty.
type excludedError struct{ folder Place }

func (excludedError) Unwrap() error { return fs.ErrNotExist }

func (e excludedError) Error() string {
	return fmt.Sprintf("the submodule %s is empty, since .gitmodules gives it update = none. Make its repository the source's ref", e.folder)
}

// fill fetches a submodule, the first time that it is called.
func (r *Resolver) fill(ctx context.Context, s *submodule) error {
	s.once.Do(func() {
		if s.Excluded {
			s.err = excludedError{s.folder}
			return
		}
		s.err = r.fetchSubmodule(ctx, s)
		if s.err != nil {
			s.err = fmt.Errorf("the submodule %s: %w", s.folder, s.err)
		}
	})
	return s.err
}

// unfetchedError says why a submodule that is within the limits on number and depth isn't there.
type unfetchedError struct{ error }

func (e unfetchedError) Unwrap() error { return e.error }

func (r *Resolver) fetchSubmodule(ctx context.Context, s *submodule) error {
	if err := s.parent.AdmitSubmodule(); err != nil {
		return err
	}
	remote, err := submoduleRemote(s.parent.Remote, s.URL)
	if err != nil {
		return unfetchedError{err}
	}
	isLocal := !remote.Restricted
	if isLocal && !s.inUsersOwn && !r.Trust {
		return unfetchedError{fmt.Errorf("it leads to %s, which is outside the files that were fetched. If you trust their author, pass --trust", remote.Address)}
	}
	tree, err := r.Fetcher.Submodule(ctx, s.parent, s.Submodule, remote)
	if err != nil {
		return unfetchedError{err}
	}
	r.noteSubmodules(s.folder, tree, s.inUsersOwn && isLocal)
	return nil
}

// errLeftOut is for a submodule that a walk goes on without.
var errLeftOut = errors.New("the submodule is left out")

// comeAcross is Reach for a place that a walk of dir has found, and that no one has named.
func (r *Resolver) comeAcross(ctx context.Context, dir, found Place) error {
	return r.eachSubmoduleTo(found, func(s *submodule) error {
		if Within(s.folder.Path, RealPath(dir.Path)) {
			return r.fill(ctx, s)
		}
		return r.fillOrLeaveOut(ctx, s)
	})
}

// fillOrLeaveOut does without a submodule that the deck has never had, as git clone does. The repository is often someone
// else's, so an error would leave no way to use it.
func (r *Resolver) fillOrLeaveOut(ctx context.Context, s *submodule) error {
	if s.Excluded {
		return errLeftOut
	}
	leaveOut := func(why string) error {
		s.warned.Do(func() {
			r.Warn(fmt.Sprintf("the submodule %s is left out, with any manifests in it: %s.", s.folder, strings.TrimSuffix(why, ".")))
		})
		return errLeftOut
	}
	remote, _ := submoduleRemote(s.parent.Remote, s.URL) // fill reports a bad url
	if r.Fetcher.LockLacks(s.parent, s.Submodule, remote) {
		return leaveOut("deck.lock pins its repository without it. Run deck lock to add it")
	}
	err := r.fill(ctx, s)
	unfetched, isUnfetched := errors.AsType[unfetchedError](err)
	if !isUnfetched || ctx.Err() != nil || r.Fetcher.HasHad(s.parent, s.Submodule, remote) {
		return err
	}
	return leaveOut(unfetched.Error())
}
