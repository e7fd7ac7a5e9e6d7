package sources

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/getdeck/deck/sources/internal/archive"
)

// walk reads the files under dir that keep accepts, in name order. It follows links that stay within the tree.
// keep gets each entry's slash-separated path from dir.
func (p *Project) walk(ctx context.Context, dir place, keep func(name string, info os.FileInfo) bool) ([]archive.File, error) {
	var files []archive.File
	budget := archive.InMemory()
	var visit func(folder place, prefix string, above []string) error
	visit = func(folder place, prefix string, above []string) error {
		if err := p.permit(folder); err != nil {
			return err
		}
		resolved := realPath(folder.path)
		if slices.Contains(above, resolved) {
			return nil
		}
		entries, err := os.ReadDir(folder.path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			inner, name := folder, path.Join(prefix, entry.Name())
			inner.path = filepath.Join(folder.path, entry.Name())
			info, err := os.Stat(inner.path)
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
			file := archive.File{Name: name}
			if info.IsDir() {
				err = visit(inner, name, append(above, resolved))
			} else if file.Data, err = p.read(ctx, inner); err == nil {
				files = append(files, file)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	return files, visit(dir, "", nil)
}

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// manifestsIn returns a folder's YAML and JSON files, apart from hidden ones and Deckfiles.
func (p *Project) manifestsIn(ctx context.Context, dir place, recursive bool) ([]archive.File, error) {
	self, _ := os.Stat(p.file.path)
	files, err := p.walk(ctx, dir, func(name string, info os.FileInfo) bool {
		base := path.Base(name)
		switch {
		case strings.HasPrefix(base, "."), os.SameFile(self, info):
			return false
		case info.IsDir():
			return recursive
		case slices.Contains(kustomizationNames, base):
			p.options.Warn(fmt.Sprintf("%s/%s is left out. To build it, use type: kustomize.", dir, name))
			return false
		}
		return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(base)))
	})
	for i := range files {
		inner := dir
		inner.path = filepath.Join(dir.path, files[i].Name)
		files[i].Name = inner.String()
	}
	return files, err
}
