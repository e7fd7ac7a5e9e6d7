package location

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// maxFile bounds one file on disk, as the download limit does one from the network.
const maxFile = 128 << 20

// Resolver finds and reads what one Deckfile refers to.
type Resolver struct {
	Fetcher *fetch.Fetcher
	// Warn is told of what is doubtful but not wrong.
	Warn func(message string)
	// Reading, if set, is told each path on the user's disk before it is read or listed.
	Reading func(path string)
	// Deckfile is the Deckfile's own place, and Base is what its relative refs resolve against.
	Deckfile, Base Place
	// Foreign says that the Deckfile came by URL, git or bundle.
	Foreign bool
	// Trust lets any place be read. Without it, Agreed holds the paths outside their tree that may be.
	Trust  bool
	Agreed []string

	// shared, if set, is the resolver that this one was made from, which knows the submodules of every checkout.
	shared *Resolver
	own    submodules
}

// For returns a resolver for a Deckfile that this one's includes. What comes from elsewhere stays so, whatever it includes.
func (r *Resolver) For(deckfile, base Place) *Resolver {
	return &Resolver{
		Fetcher: r.Fetcher, Warn: r.Warn, Reading: r.Reading, Trust: r.Trust, shared: cmp.Or(r.shared, r),
		Deckfile: deckfile, Base: base, Foreign: r.Foreign || base.URL != nil || base.Root != "",
	}
}

func (r *Resolver) submodules() *submodules { return &cmp.Or(r.shared, r).own }

// Locate resolves a source's ref, path and targetRevision against base, checking out a git ref.
func (r *Resolver) Locate(ctx context.Context, base Place, ref, path, revision string) (Place, error) {
	var found Place
	var err error
	if IsGit(ref) {
		repository, folder, inRef := SplitGit(ref)
		found, err = r.Checkout(ctx, base, repository, cmp.Or(revision, inRef))
		path = folder + "/" + path
	} else {
		found, err = base.Join(ref)
	}
	if err != nil {
		return Place{}, err
	}
	path = strings.Trim(path, "/")
	if path == "" || path == "." {
		return found, r.noteAndReach(ctx, found)
	}
	if found.URL != nil {
		return Place{URL: found.URL.JoinPath(path)}, nil
	}
	found, err = found.Join("./" + path)
	if err != nil {
		return Place{}, err
	}
	return found, r.noteAndReach(ctx, found)
}

// noteAndReach leaves a folder to be noted by whoever lists it, since most of what it holds may not matter.
func (r *Resolver) noteAndReach(ctx context.Context, file Place) error {
	if !file.IsDir() {
		r.Note(file)
	}
	return r.Reach(ctx, file)
}

// Checkout returns the top folder of a git repository at a revision.
func (r *Resolver) Checkout(ctx context.Context, base Place, repository, revision string) (Place, error) {
	if err := fetch.CheckGit(repository, revision); err != nil {
		return Place{}, err
	}
	address, usersOwn := repository, false
	if isLocalGit(repository) {
		local, err := base.Join(repository)
		if err == nil {
			err = r.Enter(ctx, local)
		}
		if err != nil {
			return Place{}, err
		}
		address = RealPath(local.Path)
		if local.URL != nil {
			address = local.URL.String()
		}
		// The repository that the Deckfile itself comes from counts as from elsewhere, wherever it lies.
		isSource := r.Deckfile != Place{}
		usersOwn = isSource && local.URL == nil && local.Root == ""
	}
	tree, err := r.Fetcher.Git(ctx, fetch.Remote{Address: address, Name: repository}, revision)
	if err != nil {
		return Place{}, err
	}
	dir := RealPath(tree.Dir)
	top := Place{Path: dir, Root: dir, Repository: fetch.Display(repository)}
	r.noteSubmodules(top, tree, usersOwn)
	return top, nil
}

// Permit refuses a place that leaves its tree, by its name or by a link, unless the user has allowed that.
func (r *Resolver) Permit(file Place) error {
	if r.Trust || !file.Escapes() {
		return nil
	}
	target := RealPath(file.Path)
	if slices.ContainsFunc(r.Agreed, func(allowed string) bool { return Within(allowed, target) }) {
		return nil
	}
	if name := file.String(); name != target {
		target = name + " leads to " + target + ", which"
	}
	return fmt.Errorf("%s is outside the files that were fetched. If you trust their author, pass --trust", target)
}

// Note tells Reading of a place, unless that was fetched.
func (r *Resolver) Note(file Place) {
	fetched := file.URL != nil || file.Root != "" && Within(file.Root, file.Path)
	if r.Reading != nil && !fetched {
		r.Reading(file.Path)
	}
}

// Enter readies a place for reading. Only once its submodules are there does it show where its links lead.
func (r *Resolver) Enter(ctx context.Context, file Place) error {
	if err := r.Reach(ctx, file); err != nil {
		return err
	}
	return r.Permit(file)
}

// Read returns the content of a file.
func (r *Resolver) Read(ctx context.Context, file Place) ([]byte, error) {
	if file.URL != nil {
		return r.Fetcher.URL(ctx, file.URL.String())
	}
	if err := r.Enter(ctx, file); err != nil {
		return nil, err
	}
	r.Note(file)
	info, err := os.Stat(file.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, MissingError{file}
	case err != nil:
		return nil, fmt.Errorf("can't read %s: %w", file, errors.Unwrap(err))
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, where a file is needed", file)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, where a file is needed", file)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", file, maxFile>>20)
	}
	return os.ReadFile(file.Path)
}

// ReadIn reads the file that ref names, seen from folder.
func (r *Resolver) ReadIn(ctx context.Context, folder Place, ref string) ([]byte, error) {
	file, err := folder.Join(ref)
	if err != nil {
		return nil, err
	}
	return r.Read(ctx, file)
}

// IsAbsent reports whether err says that a file or a URL isn't there.
func IsAbsent(err error) bool {
	status, _ := errors.AsType[fetch.StatusError](err)
	return errors.Is(err, fs.ErrNotExist) || status.Code == 404
}

// MissingError says that a place on disk doesn't exist, and names a neighbour that may have been meant.
type MissingError struct{ File Place }

func (MissingError) Unwrap() error { return fs.ErrNotExist }

func (e MissingError) Error() string {
	var names []string
	siblings, _ := os.ReadDir(filepath.Dir(e.File.Path))
	for _, sibling := range siblings {
		names = append(names, sibling.Name())
	}
	if near := suggest.Nearest(filepath.Base(e.File.Path), names); near != "" && near != filepath.Base(e.File.Path) {
		return fmt.Sprintf("%s doesn't exist (but %s does)", e.File, near)
	}
	return fmt.Sprintf("%s doesn't exist", e.File)
}
