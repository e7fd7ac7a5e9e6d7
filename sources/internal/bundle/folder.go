package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/location"
)

// IsUnpacked reports whether a Deckfile is that of an unpacked bundle. Other tools have a bundle.json too.
func IsUnpacked(deckfile string) bool {
	indexPath := filepath.Join(filepath.Dir(deckfile), indexName)
	if info, err := os.Stat(indexPath); err != nil || !info.Mode().IsRegular() || filepath.Base(deckfile) != location.DeckfileNames[0] {
		return false
	}
	encoded, _ := os.ReadFile(indexPath)
	var found index
	// One that an edit has broken still counts, so that it is reported and its Deckfile isn't taken for the user's own.
	if err := json.Unmarshal(encoded, &found); err != nil {
		return strings.Contains(string(encoded), `"formatVersion"`)
	}
	return found.FormatVersion > 0 && found.Deckfile.Path != ""
}

// ReadFolder opens an unpacked bundle, with its files as they are now. It tells reading each path before it reads that.
func ReadFolder(ctx context.Context, folder string, reading func(path string)) (*Bundle, error) {
	b := &Bundle{files: map[string][]byte{}, Folder: folder}
	budget := archive.InMemory()
	visit := func(entry archive.Entry) error {
		if err := budget.Spend(entry.Size); err != nil {
			return err
		}
		file, err := entry.File()
		b.files[file.Name] = file.Data
		return err
	}
	for _, top := range []string{indexName, location.DeckfileNames[0], location.LockName, "cluster", "sources"} {
		if err := walkFolder(ctx, folder, top, reading, visit); err != nil {
			return nil, err
		}
	}
	if err := b.readIndex(); err != nil {
		return nil, err
	}
	for _, name := range b.Defaults {
		delete(b.Vars, name)
	}
	return b, nil
}

// walkFolder visits the files at or below a name, if there are any. No link leads it out of the folder.
func walkFolder(ctx context.Context, folder, top string, reading func(path string), visit func(archive.Entry) error) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), top, func(name string, _ fs.DirEntry, err error) error {
		reading(filepath.Join(folder, name))
		var info fs.FileInfo
		if err == nil {
			info, err = root.Stat(name)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("can't read its file %q: %w", name, errors.Unwrap(err))
		case ctx.Err() != nil || !info.Mode().IsRegular():
			return ctx.Err()
		}
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return visit(archive.Entry{Name: name, Size: info.Size(), Content: file})
	})
}

// asEdited gives a source the manifests and the chart's files that have been added to its folder, and takes the
// chart's deleted files out. Any other file that is deleted reads as empty, since its place in the list has a meaning.
func (b *Bundle) asEdited(s bundledSource, folder string) bundledSource {
	isDeleted := func(entry bundledFile) bool {
		_, found := b.files[entry.Path]
		return !found
	}
	isNoManifest := func(entry bundledFile) bool {
		return !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(entry.Path))
	}
	s.Chart = slices.DeleteFunc(slices.Concat(s.Chart, b.added(folder+"/chart/", s.Chart)), isDeleted)
	s.Manifests = slices.Concat(s.Manifests, slices.DeleteFunc(b.added(folder+"/manifests/", s.Manifests), isNoManifest))
	return s
}

// added returns the files in a folder that aren't listed, but for an editor's own.
func (b *Bundle) added(folder string, listed []bundledFile) (entries []bundledFile) {
	known := map[string]bool{}
	for _, entry := range listed {
		known[entry.Path] = true
	}
	for _, at := range slices.Sorted(maps.Keys(b.files)) {
		name, inside := strings.CutPrefix(at, folder)
		isEditors := strings.HasPrefix(path.Base(at), ".") || slices.Contains([]string{".bak", ".orig"}, path.Ext(at)) || strings.HasSuffix(at, "~")
		if inside && !known[at] && !isEditors {
			entries = append(entries, bundledFile{Name: name, Path: at})
		}
	}
	return entries
}

// FolderOf returns where the files of the source with a name lie, or "" if the bundle has none of that name.
func (b *Bundle) FolderOf(source string) string {
	if at := slices.IndexFunc(b.Sources, func(s bundledSource) bool { return s.Name == source && s.Error == "" }); at >= 0 {
		return sourceFolder(at, source)
	}
	return ""
}
