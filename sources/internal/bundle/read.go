package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/helmargs"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/load"
	"github.com/getdeck/deck/sources/internal/location"
)

// Bundle is an opened bundle.
type Bundle struct {
	index
	files map[string][]byte
}

// Read opens a bundle, and checks each of its files against its digest.
func Read(data []byte) (*Bundle, error) {
	files, err := archive.Read(data, archive.InMemory())
	if err != nil {
		return nil, err
	}
	b := &Bundle{files: map[string][]byte{}}
	isChart := false
	for _, file := range files {
		b.files[file.Name] = file.Data
		isChart = isChart || strings.HasSuffix(file.Name, "/Chart.yaml")
	}
	encoded, found := b.files[indexName]
	if !found && isChart {
		return nil, errors.New("this is a packaged Helm chart, not a bundle. Make it the ref of a source with type: helm")
	} else if !found {
		return nil, fmt.Errorf("this archive isn't a bundle: it holds no %s", indexName)
	}
	err = json.Unmarshal(encoded, &b.index)
	switch {
	case b.FormatVersion > bundleFormat:
		return nil, fmt.Errorf("the bundle has format %d, and this deck reads up to %d. Upgrade deck", b.FormatVersion, bundleFormat)
	case err != nil || b.FormatVersion < 1:
		return nil, fmt.Errorf("its %s is damaged. Make the bundle again", indexName)
	}
	// An index could otherwise name one large file a million times.
	budget := archive.InMemory()
	entries := append(slices.Clone(b.ClusterFiles), b.Deckfile)
	for _, s := range b.Sources {
		entries = append(entries, slices.Concat(s.Manifests, s.Chart, s.Values, s.SetFiles)...)
	}
	for _, entry := range entries {
		data, found := b.files[entry.Path]
		if err := budget.Spend(int64(len(data))); err != nil {
			return nil, err
		}
		if !found || fetch.Digest(data) != entry.Digest {
			return nil, fmt.Errorf("its file %q is missing or doesn't match its digest. Make the bundle again", entry.Path)
		}
	}
	return b, nil
}

// Text returns the Deckfile, and whether its helmArgs had to be rewritten to mean what they did when the bundle was made.
// Read otherwise, they could name files that the bundle lacks.
func (b *Bundle) Text() (text []byte, rewritten bool) {
	text = b.files[b.Deckfile.Path]
	if b.SplitsHelmArgs {
		return text, false
	}
	return helmargs.Unsplit(text)
}

// Lock returns the deck.lock that says where the sources came from.
func (b *Bundle) Lock() []byte { return b.files[location.LockName] }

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
		return load.SourceFiles{}, fmt.Errorf("the bundle doesn't hold it: it was made for deck %q, with its own variables. Use those, or make another bundle", b.Deck)
	}
	stored := b.Sources[i]
	if stored.Error != "" {
		return load.SourceFiles{}, errors.New(stored.Error)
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
