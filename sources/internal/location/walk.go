package location

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/getdeck/deck/sources/internal/archive"
)

// Walk reads the files under dir that keep accepts, in name order. It follows links that stay within the tree.
// keep gets each entry's slash-separated path from dir.
func (r *Resolver) Walk(ctx context.Context, dir Place, keep func(name string, info os.FileInfo) bool) ([]archive.File, error) {
	if err := r.Reach(ctx, dir); err != nil {
		return nil, err
	}
	var files []archive.File
	budget := archive.InMemory()
	var visit func(folder Place, prefix string, above []string) error
	visit = func(folder Place, prefix string, above []string) error {
		if err := r.Permit(folder); err != nil {
			return err
		}
		resolved := RealPath(folder.Path)
		if slices.Contains(above, resolved) {
			return nil
		}
		r.Note(folder)
		entries, err := os.ReadDir(folder.Path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := path.Join(prefix, entry.Name())
			inner := folder
			inner.Path = filepath.Join(folder.Path, entry.Name())
			info, err := r.admit(ctx, dir, inner, func(info os.FileInfo) bool { return keep(name, info) })
			if err != nil {
				return err
			}
			if info == nil {
				continue
			}
			if err := budget.Spend(info.Size()); err != nil {
				return fmt.Errorf("%s: %w", dir, err)
			}
			if info.IsDir() {
				if err := visit(inner, name, append(above, resolved)); err != nil {
					return err
				}
				continue
			}
			data, err := r.Read(ctx, inner)
			if err != nil {
				return err
			}
			files = append(files, archive.File{Name: name, Data: data})
		}
		return ctx.Err()
	}
	err := visit(dir, "", nil)
	return files, err
}

// admit describes an entry that the walk of dir is to read, with its submodules fetched. It returns nil for any other.
func (r *Resolver) admit(ctx context.Context, dir, entry Place, keep func(os.FileInfo) bool) (os.FileInfo, error) {
	info, err := r.stat(ctx, dir, entry, keep)
	if err == nil && !keep(info) {
		return nil, nil
	}
	if err == nil && info.IsDir() {
		err = r.comeAcross(ctx, dir, entry)
	}
	if errors.Is(err, errLeftOut) {
		return nil, nil
	}
	return info, err
}

// stat describes what a folder's entry leads to, or else the link itself, which matters only if it is kept.
func (r *Resolver) stat(ctx context.Context, dir, entry Place, keep func(os.FileInfo) bool) (os.FileInfo, error) {
	if info, err := os.Stat(entry.Path); err == nil {
		return info, nil
	}
	link, err := os.Lstat(entry.Path)
	// It may lead into a submodule that isn't there yet. A link that would be read as a file names that submodule.
	switch {
	case err != nil:
	case keep(link):
		err = r.Reach(ctx, entry)
	case keep(asFolder{link}):
		err = r.comeAcross(ctx, dir, entry)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(entry.Path); err == nil {
		return info, nil
	}
	return link, nil
}

type asFolder struct{ os.FileInfo }

func (asFolder) IsDir() bool { return true }
