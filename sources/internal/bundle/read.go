package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/helmargs"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/load"
	"github.com/getdeck/deck/sources/internal/location"
)

// Bundle is an opened bundle.
type Bundle struct {
	index
	files map[string][]byte
	// content is the whole archive, from which the images are read when they are needed.
	content *io.SectionReader
	// Folder is set in place of content if the bundle has been unpacked.
	Folder string
}

// Read opens a bundle, and checks each of its files against its digest. It reads no image.
func Read(ctx context.Context, content *io.SectionReader) (*Bundle, error) {
	b := &Bundle{files: map[string][]byte{}, content: content}
	if err := b.readFiles(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// errEnough ends a walk early.
var errEnough = errors.New("all files have been read")

// readFiles reads the files and their index. It stops at the first image, unless files are missing by then, as after
// the archive was packed anew by hand.
func (b *Bundle) readFiles(ctx context.Context) error {
	isFirstBlob := true
	err := b.walk(ctx, func(entry archive.Entry) error {
		if !isBlob(entry.Name) {
			file, err := entry.File()
			b.files[file.Name] = file.Data
			return err
		}
		if !isFirstBlob {
			return nil
		}
		isFirstBlob = false
		if err := b.readIndex(); err == nil && b.Lock() != nil {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	} else if err != nil {
		return err
	}
	return b.readIndex()
}

func (b *Bundle) readIndex() error {
	encoded, found := b.files[indexName]
	if !found {
		return b.whyNoBundle()
	}
	if err := b.parseIndex(encoded); err != nil {
		return err
	}
	return b.checkFiles()
}

func (b *Bundle) parseIndex(encoded []byte) error {
	err := json.Unmarshal(encoded, &b.index)
	isInvalid := func(image imageset.Image) bool { return !image.IsValid() }
	switch {
	case b.FormatVersion > imagesFormat:
		return fmt.Errorf("the bundle has format %d, and this deck reads up to %d. Upgrade deck", b.FormatVersion, imagesFormat)
	case err != nil || b.FormatVersion < sourcesFormat || slices.ContainsFunc(b.Images, isInvalid):
		return fmt.Errorf("its %s is damaged. Make the bundle again", indexName)
	}
	return nil
}

func (b *Bundle) checkFiles() error {
	// An index could otherwise name one large file a million times.
	budget := archive.InMemory()
	for _, entry := range b.index.files() {
		data, found := b.files[entry.Path]
		if err := budget.Spend(int64(len(data))); err != nil {
			return err
		}
		if b.Folder == "" && (!found || fetch.Digest(data) != entry.Digest) {
			return fmt.Errorf("its file %q is missing or doesn't match its digest. Make the bundle again, or to change it, unpack it and give deck the folder", entry.Path)
		}
	}
	return nil
}

func (b *Bundle) whyNoBundle() error {
	holds := func(base string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(b.files)), func(name string) bool { return strings.HasSuffix(name, "/"+base) })
	}
	switch {
	case holds(indexName):
		return fmt.Errorf("its %s lies in a folder, and must be at the top. Pack it with tar -C FOLDER -czf FILE ./", indexName)
	case holds("Chart.yaml"):
		return errors.New("this is a packaged Helm chart, not a bundle. Make it the ref of a source with type: helm")
	}
	return fmt.Errorf("this archive isn't a bundle: it holds no %s", indexName)
}

// Text returns the Deckfile, and whether its helmArgs had to be rewritten to mean what they did when the bundle was made.
// Read otherwise, they could name files that the bundle lacks.
func (b *Bundle) Text() (text []byte, rewritten bool) {
	text = b.files[b.Deckfile.Path]
	if b.SplitsHelmArgs || b.Outcome != nil {
		return text, false
	}
	return helmargs.Unsplit(text)
}

// Lock returns the deck.lock that says where the sources came from.
func (b *Bundle) Lock() []byte { return b.files[location.LockName] }

// ErrNotHeld says that no source of the bundle asked for the same.
var ErrNotHeld = errors.New("the bundle doesn't hold it")

// SourceFiles returns what was gathered for a source when the bundle was made.
func (b *Bundle) SourceFiles(s deckfile.Source, listedIn string) (load.SourceFiles, error) {
	want := request(s)
	fits := func(stored bundledSource) bool {
		return stored.Request == want && stored.ListedIn == listedIn && (stored.Namespace == "" || stored.Namespace == s.Namespace)
	}
	// A request doesn't tell valueFiles from -f, though one name may mean two files there.
	i := slices.IndexFunc(b.Sources, func(stored bundledSource) bool { return fits(stored) && stored.Name == s.Name })
	if i < 0 {
		i = slices.IndexFunc(b.Sources, fits)
	}
	if i < 0 {
		return load.SourceFiles{}, fmt.Errorf("%w: it was made for deck %q, with its own variables. Use those, or make another bundle", ErrNotHeld, b.Deck)
	}
	stored := b.Sources[i]
	if stored.Error != "" {
		return load.SourceFiles{}, errors.New(stored.Error)
	}
	if b.Folder != "" {
		stored = b.asEdited(stored, sourceFolder(i, stored.Name))
	}
	return load.SourceFiles{
		Manifests: b.contents(stored.Manifests),
		Chart:     b.contents(stored.Chart),
		Values:    b.contents(stored.Values),
		SetFiles:  b.contents(stored.SetFiles),
		Namespace: stored.Namespace,
	}, nil
}

// ClusterFile returns a file that the Deckfile's cluster block names.
func (b *Bundle) ClusterFile(name string) ([]byte, error) {
	files := b.contents(b.ClusterFiles)
	if i := slices.IndexFunc(files, archive.Named(name)); i >= 0 {
		return files[i].Data, nil
	}
	return nil, fmt.Errorf("the bundle doesn't hold %s", name)
}

func (b *Bundle) contents(entries []bundledFile) []archive.File {
	var files []archive.File
	for _, entry := range entries {
		files = append(files, archive.File{Name: entry.Name, Data: b.files[entry.Path]})
	}
	return files
}
