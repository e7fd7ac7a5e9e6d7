// Package sources takes the location of a Deckfile and its sources, and returns their objects and charts.
// It fetches, caches, locks and bundles. It uses no cluster.
package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// deckfileNames are looked for, in this order, in a folder.
var deckfileNames = []string{"deck.yaml", "deck.yml", "deckfile.yaml", "deckfile.yml", "Deckfile"}

const lockName = "deck.lock"

// Options says how a project may get its sources.
type Options struct {
	// Offline forbids the network: remote content must be in the cache.
	Offline bool
	// Trust lets a Deckfile from elsewhere, and any git source, read outside its own tree.
	Trust bool
	// IgnoreLock fetches what is current, whatever deck.lock says.
	IgnoreLock bool
	// Warn, if set, is told of what is doubtful but not wrong. It is called from several goroutines.
	Warn func(message string)
}

// Project is a Deckfile and the place that its relative refs resolve against.
type Project struct {
	// Name is how messages refer to the Deckfile.
	Name string
	Text []byte
	// Origin identifies the Deckfile across runs. It holds no credentials.
	Origin string
	// Foreign says that the Deckfile came by URL, git or bundle.
	Foreign bool
	// Dir is the folder of a Deckfile that isn't Foreign.
	Dir string
	// IsReport says that it is a bundle whose secrets have been replaced.
	IsReport bool
	// Deck and Vars are what a bundle was made with.
	Deck string
	Vars map[string]string

	options Options
	fetcher *fetch.Fetcher
	// file is the Deckfile's own place, and base the folder that holds it.
	file, base place
	bundle     *bundle
	// listed holds the paths that Reaches has named, and agreed those that the user then allowed.
	listed, agreed []string
	locked         bool
}

// Open finds and reads a Deckfile. The location is a file, a folder, an http(s) URL, a git ref or a bundle.
func Open(ctx context.Context, location string, options Options) (*Project, error) {
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	p := &Project{options: options, fetcher: &fetch.Fetcher{Offline: options.Offline, Warn: options.Warn}}
	if err := p.open(ctx, cmp.Or(location, ".")); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close removes the project's temporary files.
func (p *Project) Close() { p.fetcher.Close() }

func (p *Project) open(ctx context.Context, location string) (err error) {
	if p.file, err = p.locate(ctx, place{path: "."}, location, "", ""); err != nil {
		return err
	}
	if p.file.url != nil && strings.HasSuffix(p.file.url.Path, "/") || p.file.isDir() {
		p.file, p.Text, err = p.findDeckfile(ctx, p.file)
	} else if p.Text, err = p.read(ctx, p.file); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w. Give a Deckfile, its folder, a URL, a git repository or a bundle", err)
	}
	if err != nil {
		return err
	}
	p.Name, p.Origin, p.base = p.file.String(), p.file.String(), p.file.parent()
	p.Foreign = p.file.url != nil || p.file.root != ""
	if !p.Foreign {
		p.Origin = realPath(p.file.path)
		p.Dir = realPath(p.base.path)
	} else if repository, _, _ := splitGit(location); isGit(location) && isLocalGit(repository) {
		p.Origin = realPath(localGitPath(repository)) + strings.TrimPrefix(p.Origin, p.file.repository)
	}
	if archive.IsGzip(p.Text) {
		return p.openBundle(p.Text)
	}
	return nil
}

func (p *Project) findDeckfile(ctx context.Context, folder place) (place, []byte, error) {
	for _, name := range deckfileNames {
		file, err := folder.join(name)
		if err != nil {
			return place{}, nil, err
		}
		text, err := p.read(ctx, file)
		if !isAbsent(err) && (file.url == nil || !p.options.Offline || err == nil) {
			return file, text, err
		}
	}
	return place{}, nil, fmt.Errorf("%s holds no Deckfile (%s). Name the file, or run deck init to write one", folder, strings.Join(deckfileNames, ", "))
}

func isAbsent(err error) bool {
	status, _ := errors.AsType[fetch.StatusError](err)
	return errors.Is(err, fs.ErrNotExist) || status.Code == 404
}

// readLock loads the lock beside the Deckfile, once, before the first source is fetched.
func (p *Project) readLock(ctx context.Context) error {
	if p.locked || p.bundle != nil {
		return nil
	}
	p.locked = true
	defer p.fetcher.Forget() // the Deckfile and its lock aren't sources
	if p.options.IgnoreLock {
		return nil
	}
	file, err := p.base.join(lockName)
	if err != nil {
		return err
	}
	text, err := p.read(ctx, file)
	if file.url != nil {
		// Servers say "no such file" in many ways, among them 403 and a page of their own.
		status, _ := errors.AsType[fetch.StatusError](err)
		if status.Code/100 == 4 || err != nil && p.options.Offline || err == nil && !strings.Contains(string(text), "formatVersion") {
			return nil
		}
	}
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	p.fetcher.Lock, err = fetch.ParseLock(file.String(), text)
	return err
}

// ReadFile reads a file that the Deckfile's cluster block names.
func (p *Project) ReadFile(ctx context.Context, name string) ([]byte, error) {
	if p.bundle != nil {
		return p.bundle.clusterFile(name)
	}
	file, err := p.base.join(name)
	if err != nil {
		return nil, err
	}
	return p.read(ctx, file)
}

func parseURL(ref string) (*url.URL, error) {
	address, err := url.Parse(ref)
	if err != nil || address.Host == "" {
		return nil, fmt.Errorf("%s isn't a valid URL", fetch.Display(ref))
	}
	return address, nil
}

// CacheSize returns the folder of the source cache, and how many bytes it holds.
func CacheSize() (dir string, size int64, err error) {
	dir = fetch.CacheDir()
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return dir, size, err
}

// ClearCache empties the source cache.
func ClearCache() error { return os.RemoveAll(fetch.CacheDir()) }

// realPath makes a path absolute and resolves the links in as much of it as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(home.Expand(path))
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
