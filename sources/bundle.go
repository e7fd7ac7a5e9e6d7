package sources

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// The names that deck bundle and deck report write unless told another.
const (
	DefaultBundleName = "deck-bundle.tgz"
	DefaultReportName = "deck-report.tgz"
)

const (
	bundleFormat = 1
	indexName    = "bundle.json"
)

// bundle is the index of a bundle's archive, with the archive's files.
type bundle struct {
	FormatVersion int               `json:"formatVersion"`
	Deckfile      bundledFile       `json:"deckfile"`
	Deck          string            `json:"deck"`
	Report        bool              `json:"report,omitempty"`
	Vars          map[string]string `json:"vars,omitempty"`
	ClusterFiles  []bundledFile     `json:"clusterFiles,omitempty"`
	Sources       []bundledSource   `json:"sources"`

	files map[string][]byte
}

type bundledSource struct {
	Name string `json:"name"`
	// Request is a digest of the fields that decide what is fetched.
	Request string `json:"request"`
	// Error says why the source couldn't be fetched when the bundle was made.
	Error     string        `json:"error,omitempty"`
	Manifests []bundledFile `json:"manifests,omitempty"`
	Chart     []bundledFile `json:"chart,omitempty"`
	Values    []bundledFile `json:"values,omitempty"`
	SetFiles  []bundledFile `json:"setFiles,omitempty"`
}

type bundledFile struct {
	// Name is what the source calls the file, and Path is where the archive holds it.
	Name   string `json:"name"`
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// request digests what a source asks to be fetched. Its input is part of the bundle's format.
func request(s deckfile.Source) string {
	args, _ := parseHelmArgs(s.HelmArgs)
	fields := []string{string(s.Type), fetch.Display(s.Ref), s.Path, s.TargetRevision, fmt.Sprint(s.Recursive), s.Chart, s.Version, args.version}
	return fetch.Digest([]byte(strings.Join(slices.Concat(fields, s.ValueFiles, args.values, args.setFiles()), "\x00")))
}

func readBundle(data []byte) (*bundle, error) {
	files, err := archive.Read(data, archive.InMemory())
	if err != nil {
		return nil, err
	}
	b := &bundle{files: map[string][]byte{}}
	isChart := false
	for _, file := range files {
		b.files[file.Name] = file.Data
		isChart = isChart || strings.HasSuffix(file.Name, "/Chart.yaml")
	}
	index, found := b.files[indexName]
	if !found && isChart {
		return nil, errors.New("this is a packaged Helm chart, not a bundle. Make it the ref of a source with type: helm")
	} else if !found {
		return nil, fmt.Errorf("this archive isn't a bundle: it holds no %s", indexName)
	}
	err = json.Unmarshal(index, b)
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

func (p *Project) openBundle(data []byte) (err error) {
	if p.bundle, err = readBundle(data); err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	p.Foreign, p.IsReport, p.Dir, p.base = true, p.bundle.Report, "", place{root: nowhere}
	p.Name += "//" + p.bundle.Deckfile.Path
	p.Text, p.Deck, p.Vars = p.bundle.files[p.bundle.Deckfile.Path], p.bundle.Deck, p.bundle.Vars
	return nil
}

func (b *bundle) contents(entries []bundledFile) []archive.File {
	var files []archive.File
	for _, entry := range entries {
		files = append(files, archive.File{Name: entry.Name, Data: b.files[entry.Path]})
	}
	return files
}

func (b *bundle) material(s deckfile.Source) (*material, error) {
	want := request(s)
	i := slices.IndexFunc(b.Sources, func(stored bundledSource) bool { return stored.Request == want })
	if i < 0 {
		return nil, fmt.Errorf("the bundle doesn't hold it: it was made for deck %q, with its own variables. Use those, or make another bundle", b.Deck)
	}
	stored := b.Sources[i]
	if stored.Error != "" {
		return nil, errors.New(stored.Error)
	}
	return &material{b.contents(stored.Manifests), b.contents(stored.Chart), b.contents(stored.Values), b.contents(stored.SetFiles)}, nil
}

func (b *bundle) clusterFile(name string) ([]byte, error) {
	files := b.contents(b.ClusterFiles)
	if i := slices.IndexFunc(files, named(name)); i >= 0 {
		return files[i].Data, nil
	}
	return nil, fmt.Errorf("the bundle doesn't hold %s", name)
}
