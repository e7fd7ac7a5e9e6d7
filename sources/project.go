// Package sources takes the location of a Deckfile and its sources, and returns their objects and charts.
// It fetches, caches, locks and bundles. It uses no cluster.
package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/getdeck/deck/internal/helmargs"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/bundle"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// Options says how a project may get its sources.
type Options struct {
	// Offline forbids the network: remote content must be in the cache.
	Offline bool
	// Memory, if set, gives each remote ref the content that it had for the first project with that memory, unless
	// deck.lock pins it.
	Memory *Memory
	// Trust lets a Deckfile from elsewhere, and any git source, read outside its own tree.
	Trust bool
	// IgnoreLock fetches what is current, whatever deck.lock says.
	IgnoreLock bool
	// Warn, if set, is told of what is doubtful but not wrong. It is called from several goroutines.
	Warn func(message string)
	// Reading, if set, is told each file on this machine before it is read, whether or not it exists, and each folder
	// before it is listed. It is called from several goroutines.
	Reading func(path string)
}

// ErrNoDeckfile matches the error of a location that is a folder without one.
var ErrNoDeckfile = errors.New("holds no Deckfile")

// Memory holds what remote refs have resolved to. Its zero value is empty.
type Memory fetch.Memory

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
	// Namespace is for the caller to set to the deck's. A kustomization's charts get it if nothing else gives them one.
	Namespace string
	// Instance is for the caller to set too. It is the value of ${{ instance }} in the decks that this one includes.
	Instance string

	options  Options
	resolver *location.Resolver
	// bundle is nil unless the project was opened from one.
	bundle *bundle.Bundle
	// archive is the bundle's file, if that is on this machine. It stays open, since it may be too large to hold.
	archive *os.File
	// included holds the other Deckfiles that have been read.
	included []*included
	// listed holds the paths that Reaches has named, by the resolver that would read them.
	listed       map[*location.Resolver][]string
	lockIsRead   bool
	lockedImages []imageuse.Locked
	lastLoad     gathered
}

// Open finds and reads a Deckfile. The location is a file, a folder, an http(s) URL, a git ref, or a bundle, packed or not.
func Open(ctx context.Context, location string, options Options) (*Project, error) {
	p := newProject(options)
	if err := p.open(ctx, cmp.Or(location, ".")); err != nil {
		p.Close()
		return nil, err
	}
	// The parser is next, and may quote any of it.
	mask := redact.From(ctx)
	mask.File(p.Name, p.Text, redact.Deckfile)
	for name, value := range p.Vars {
		mask.Variable(name, value)
	}
	for _, doubt := range helmargs.Doubts(p.Name, p.Text) {
		p.options.Warn(doubt)
	}
	return p, nil
}

func newProject(options Options) *Project {
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	fetcher := &fetch.Fetcher{Offline: options.Offline, Memory: (*fetch.Memory)(options.Memory), Warn: options.Warn}
	resolver := &location.Resolver{Fetcher: fetcher, Trust: options.Trust, Warn: options.Warn, Reading: options.Reading}
	return &Project{options: options, resolver: resolver, listed: map[*location.Resolver][]string{}}
}

// Close removes the project's temporary files. What Load has returned stays valid.
func (p *Project) Close() {
	p.lastLoad.set(nil)
	if p.archive != nil {
		_ = p.archive.Close() // it was only read
	}
	p.resolver.Fetcher.Close()
}

func (p *Project) open(ctx context.Context, ref string) error {
	at, err := p.resolver.Locate(ctx, location.Place{Path: "."}, ref, "", "")
	if err != nil {
		return err
	}
	file := at
	content := p.openArchive(ctx, at)
	if content != nil && archive.BeginsAsTar(content) {
		return fmt.Errorf("%s is a tar archive, and a bundle is a compressed one. If a browser has decompressed it, compress it again: gzip <%[1]s >NEW.tgz", at)
	}
	if content == nil {
		file, p.Text, err = p.readDeckfile(ctx, p.resolver, at)
	}
	if errors.Is(err, fetch.ErrTooLarge) {
		return fmt.Errorf("%w. Download a bundle that large, and give deck the file", err)
	} else if err != nil {
		return err
	}
	if archive.IsGzip(p.Text) {
		content = io.NewSectionReader(bytes.NewReader(p.Text), 0, int64(len(p.Text)))
	}
	p.Name = file.String()
	p.Origin = file.String()
	p.Foreign = file.URL != nil || file.Root != ""
	p.resolver.Deckfile = file
	p.resolver.Base = file.Parent()
	p.resolver.Foreign = p.Foreign
	if !p.Foreign {
		p.Origin = location.RealPath(file.Path)
		p.Dir = location.RealPath(file.Parent().Path)
	} else if repository, ok := location.LocalRepository(ref); ok {
		p.Origin = location.RealPath(strings.TrimPrefix(repository, "file://")) + strings.TrimPrefix(p.Origin, file.Repository)
	}
	if content != nil {
		return p.openBundle(ctx, content)
	}
	if file.URL == nil && bundle.IsUnpacked(file.Path) {
		return p.openUnpacked(ctx, file.Parent())
	}
	return nil
}

// openArchive returns nil unless a place is an archive on disk. Reading it as a Deckfile then says what is wrong with it.
func (p *Project) openArchive(ctx context.Context, at location.Place) *io.SectionReader {
	if at.URL != nil {
		return nil
	}
	if err := p.resolver.Enter(ctx, at); err != nil {
		return nil
	}
	info, err := os.Stat(at.Path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(at.Path)
	if err != nil {
		return nil
	}
	if !archive.BeginsAsGzip(file) && !archive.BeginsAsTar(file) {
		_ = file.Close() // it was only read
		return nil
	}
	p.archive = file
	return io.NewSectionReader(file, 0, info.Size())
}

// readDeckfile reads the file at a place, or the Deckfile in the folder there.
func (p *Project) readDeckfile(ctx context.Context, r *location.Resolver, at location.Place) (location.Place, []byte, error) {
	isFolderURL := at.URL != nil && strings.HasSuffix(at.URL.Path, "/")
	if isFolderURL || at.IsDir() {
		return p.findDeckfile(ctx, r, at)
	}
	text, err := r.Read(ctx, at)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w. Give a Deckfile, its folder, a URL, a git repository or a bundle", err)
	}
	return at, text, err
}

func (p *Project) findDeckfile(ctx context.Context, r *location.Resolver, folder location.Place) (location.Place, []byte, error) {
	for _, name := range location.DeckfileNames {
		file, err := folder.Join(name)
		if err != nil {
			return location.Place{}, nil, err
		}
		text, err := r.Read(ctx, file)
		notCached := err != nil && file.URL != nil && p.options.Offline
		if !location.IsAbsent(err) && !notCached {
			return file, text, err
		}
	}
	return location.Place{}, nil, fmt.Errorf("%s %w (%s). Name the file, or run deck init to write one", folder, ErrNoDeckfile, strings.Join(location.DeckfileNames, ", "))
}

// ReadFile reads a file that the Deckfile's cluster block names.
func (p *Project) ReadFile(ctx context.Context, name string) ([]byte, error) {
	if p.bundle != nil {
		data, err := p.bundle.ClusterFile(name)
		if err == nil || p.bundle.Folder == "" {
			return data, err
		}
	}
	return p.resolver.ReadIn(ctx, p.resolver.Base, name)
}
