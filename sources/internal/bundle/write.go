package bundle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/helmargs"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/load"
	"github.com/getdeck/deck/sources/internal/location"
)

// Draft is a bundle before it is written.
type Draft struct {
	// Text is the Deckfile, and Deck and Vars are what it was read with.
	Text []byte
	Deck string
	Vars map[string]string
	// Given names those of Vars that don't have their defaults.
	Given        []string
	Sources      []Source
	ClusterFiles []archive.File
	Lock         []byte
	// LocksImages says that Lock pins some.
	LocksImages bool
	Images      imageset.Set

	// reportFiles is nil unless the draft has been redacted.
	reportFiles map[string]string
	outcome     *outcome.Outcome
}

// Source is a source with its files, or with the reason why they couldn't be gathered.
type Source struct {
	deckfile.Source
	// ListedIn names the included Deckfile that has it, or is empty.
	ListedIn string
	// Opened is that of its compose.Input.
	Opened int
	Files  load.SourceFiles
	Err    error
}

// Write writes the archive. Its bytes depend only on the draft.
func (d *Draft) Write(ctx context.Context, w io.Writer) error {
	files, err := d.layOut()
	if err != nil {
		return err
	}
	out := archive.NewWriter(w)
	budget := archive.InMemory()
	for _, file := range files {
		if err := budget.Spend(int64(len(file.Data))); err != nil {
			return fmt.Errorf("the bundle couldn't be opened again: %w", err)
		}
		if err := out.Add(file); err != nil {
			return err
		}
	}
	err = d.Images.EachBlob(ctx, func(blob imageset.Blob, content io.Reader) error {
		return out.AddCompressed(blobPath(blob.Digest), blob.Size, content)
	})
	if err != nil {
		return err
	}
	return out.Close()
}

var unsafeInPath = regexp.MustCompile(`[^\w.-]+`)

// numbered returns a name that is safe in a path, and that no other i gives.
func numbered(i int, name string) string {
	return fmt.Sprintf("%d-%s", i+1, unsafeInPath.ReplaceAllString(name, "_"))
}

func sourceFolder(i int, name string) string { return "sources/" + numbered(i, name) }

// layOut returns the files of the archive but for the images, with the index last.
func (d *Draft) layOut() ([]archive.File, error) {
	var files []archive.File
	for _, name := range slices.Sorted(maps.Keys(d.reportFiles)) {
		files = append(files, archive.File{Name: name, Data: []byte(d.reportFiles[name])})
	}
	add := func(folder string, group []archive.File) (entries []bundledFile) {
		for i, file := range group {
			at := folder + "/" + numbered(i, path.Base(file.Name))
			if path.Base(folder) == "chart" || folder == "" {
				at = path.Join(folder, file.Name)
			}
			files = append(files, archive.File{Name: at, Data: file.Data})
			entries = append(entries, bundledFile{file.Name, at, fetch.Digest(file.Data)})
		}
		return entries
	}
	contents := index{FormatVersion: sourcesFormat, Deck: d.Deck, Report: d.reportFiles != nil, Vars: d.Vars, Sources: []bundledSource{}, Images: d.Images.Images, Outcome: d.outcome}
	if d.LocksImages || len(contents.Images) > 0 {
		contents.FormatVersion = imagesFormat
	}
	contents.Defaults = slices.DeleteFunc(slices.Sorted(maps.Keys(d.Vars)), func(name string) bool { return slices.Contains(d.Given, name) })
	_, contents.SplitsHelmArgs = helmargs.Unsplit(d.Text)
	contents.Deckfile = add("", []archive.File{{Name: location.DeckfileNames[0], Data: d.Text}, {Name: location.LockName, Data: d.Lock}})[0]
	contents.ClusterFiles = add("cluster", d.ClusterFiles)
	for i, s := range d.Sources {
		folder := sourceFolder(i, s.Name)
		stored := bundledSource{Name: s.Name, ListedIn: s.ListedIn, Request: request(s.Source), Namespace: s.Files.Namespace}
		stored.Manifests = add(folder+"/manifests", s.Files.Manifests)
		stored.Chart = add(folder+"/chart", s.Files.Chart)
		stored.Values = add(folder+"/values", s.Files.Values)
		stored.SetFiles = add(folder+"/set-files", s.Files.SetFiles)
		if s.Err != nil {
			stored.Error = s.Err.Error()
		}
		contents.Sources = append(contents.Sources, stored)
	}
	encoded, err := json.MarshalIndent(contents, "", "  ")
	return append(files, archive.File{Name: indexName, Data: encoded}), err
}
