package location

import (
	"context"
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
		entries, err := os.ReadDir(folder.Path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := path.Join(prefix, entry.Name())
			inner := folder
			inner.Path = filepath.Join(folder.Path, entry.Name())
			info, err := os.Stat(inner.Path)
			if err != nil {
				info, err = entry.Info() // a broken link matters only if it is kept
			}
			if err != nil {
				return err
			}
			if !keep(name, info) {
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
