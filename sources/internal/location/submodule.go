package location

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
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

	once sync.Once
	err  error
}

func (r *Resolver) noteSubmodules(top Place, tree *fetch.Tree, usersOwn bool) {
	r.submodules.Lock()
	defer r.submodules.Unlock()
	if r.submodules.byFolder == nil {
		r.submodules.byFolder = map[string]*submodule{}
	}
	for _, s := range tree.Submodules {
		folder := top
		folder.Path = filepath.Join(top.Path, s.Path)
		if r.submodules.byFolder[folder.Path] == nil {
			r.submodules.byFolder[folder.Path] = &submodule{Submodule: s, folder: folder, parent: tree, inUsersOwn: usersOwn}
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
	return !r.submodules.none() && r.submodules.at(RealPath(filepath.Join(dir.Path, name))) != nil
}

// Reach fetches the submodules on the way to a place, also by links, and the place itself if it is one.
func (r *Resolver) Reach(ctx context.Context, file Place) error {
	inner, err := filepath.Rel(file.Root, file.Path)
	if file.Repository == "" || err != nil || r.submodules.none() {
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
		if s := r.submodules.at(at); s != nil {
			s.once.Do(func() { s.err = r.fill(ctx, s) })
			if s.err != nil {
				return s.err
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

func (r *Resolver) fill(ctx context.Context, s *submodule) error {
	if s.Excluded {
		return excludedError{s.folder}
	}
	remote, err := submoduleRemote(s.parent.Remote, s.URL)
	if err != nil {
		return fmt.Errorf("the submodule %s: %w", s.folder, err)
	}
	isLocal := !remote.Restricted
	if isLocal && !s.inUsersOwn && !r.Trust {
		return fmt.Errorf("the submodule %s leads to %s, which is outside the files that were fetched. If you trust their author, pass --trust", s.folder, remote.Address)
	}
	tree, err := r.Fetcher.Submodule(ctx, s.parent, s.Submodule, remote)
	if err != nil {
		return fmt.Errorf("the submodule %s: %w", s.folder, err)
	}
	r.noteSubmodules(s.folder, tree, s.inUsersOwn && isLocal)
	return nil
}

var (
	anyScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)
	// hostPart is what comes before the path, in a URL or in user@host:path.
	hostPart = regexp.MustCompile(`^[^/]*://[^/]*/|^[^/]*:/?`)
)

// submoduleRemote resolves the url of a submodule as git does. The result is Restricted unless it is on this machine.
func submoduleRemote(parent fetch.Remote, url string) (fetch.Remote, error) {
	switch {
	case url == "":
		return fetch.Remote{}, errors.New(".gitmodules gives it no url, or can't be parsed. Mend that, or remove the submodule with git rm")
	case !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../"):
		return fetch.Remote{Address: url, Name: url, Restricted: !isOnDisk(url)}, nil
	case isOnDisk(parent.Address):
		beside := func(repository string) string { return filepath.Join(strings.TrimPrefix(repository, "file://"), url) }
		return fetch.Remote{Address: beside(parent.Address), Name: beside(parent.Name)}, nil
	}
	host := hostPart.FindString(parent.Address)
	inner := path.Join(strings.TrimPrefix(parent.Address, host), url)
	if !filepath.IsLocal(inner) || anyScheme.MatchString(host) != anyScheme.MatchString(parent.Address) {
		return fetch.Remote{}, fmt.Errorf("its url %s leads above the top of %s", url, fetch.Display(parent.Address))
	}
	return fetch.Remote{Address: host + inner, Name: host + inner, Restricted: true}, nil
}

func isOnDisk(address string) bool {
	return strings.HasPrefix(address, "file://") || isLocalGit(address) && !anyScheme.MatchString(address)
}
