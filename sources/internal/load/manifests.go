package load

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

func oneManifest(name string, data []byte) SourceFiles {
	return SourceFiles{Manifests: []archive.File{{Name: name, Data: data}}}
}

// readManifests reads a file, or the manifests in a folder.
func readManifests(ctx context.Context, r *location.Resolver, at location.Place, recursive bool) (SourceFiles, error) {
	if at.IsDir() {
		files, err := manifestsIn(ctx, r, at, recursive)
		return SourceFiles{Manifests: files}, err
	}
	data, err := r.Read(ctx, at)
	return oneManifest(at.String(), data), err
}

// manifestsIn returns a folder's YAML and JSON files, apart from hidden ones and Deckfiles.
func manifestsIn(ctx context.Context, r *location.Resolver, dir location.Place, recursive bool) ([]archive.File, error) {
	self, _ := os.Stat(r.Deckfile.Path)
	files, err := r.Walk(ctx, dir, func(name string, info os.FileInfo) bool {
		base := path.Base(name)
		switch {
		case strings.HasPrefix(base, "."), os.SameFile(self, info):
			return false
		case info.IsDir():
			return recursive
		case slices.Contains(kustomizationNames, base):
			r.Warn(fmt.Sprintf("%s/%s is left out. To build it, use type: kustomize.", dir, name))
			return false
		}
		return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(base)))
	})
	for i := range files {
		inner := dir
		inner.Path = filepath.Join(dir.Path, files[i].Name)
		files[i].Name = inner.String()
	}
	return files, err
}

func decodeManifests(ctx context.Context, r *location.Resolver, s *Source, files SourceFiles) error {
	for _, file := range files.Manifests {
		objects, err := parseManifest(ctx, r, file)
		if err != nil {
			return err
		}
		s.Objects = append(s.Objects, objects...)
		if len(s.Objects) > manifest.MaxObjects {
			return manifest.ErrTooMany
		}
	}
	// Taken as valid, a truncated file would prune everything that it used to hold.
	if len(s.Objects) == 0 {
		return fmt.Errorf("%s is empty: it holds no Kubernetes object. Fill it, or remove the source", fetch.Display(cmp.Or(s.Path, s.Ref, "content")))
	}
	return nil
}

func parseManifest(ctx context.Context, r *location.Resolver, file archive.File) ([]*unstructured.Unstructured, error) {
	data, err := clearManifest(ctx, r, file)
	if err != nil {
		return nil, err
	}
	// A warning may quote the file too, so it waits until the mask has learned that.
	var doubts []string
	objects, err := manifest.Parse(file.Name, data, func(doubt string) { doubts = append(doubts, doubt) })
	mask := redact.From(ctx)
	if err != nil || len(doubts) > 0 {
		mask.File(file.Name, data, redact.Manifest)
	}
	for _, object := range objects {
		mask.LearnObject(object)
	}
	for _, doubt := range doubts {
		r.Warn(doubt)
	}
	return objects, err
}

func clearManifest(ctx context.Context, r *location.Resolver, file archive.File) ([]byte, error) {
	if !IsEncrypted(file.Data) {
		return file.Data, nil
	}
	if r.Foreign && !r.Trust {
		return nil, fmt.Errorf("%s is encrypted with SOPS. To decrypt it with your keys, pass --trust", file.Name)
	}
	return decrypt(ctx, file)
}
