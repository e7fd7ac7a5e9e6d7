package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/archive"
	"github.com/opencontainers/go-digest"
)

// layerStore collects some layers of an image in a temporary folder, uncompressed, so that each has the digest by which
// the image's config names it. It is safe for concurrent use.
type layerStore struct {
	folder string
	// complete is closed when no layer is missing any more.
	complete chan struct{}

	mutex   sync.Mutex
	missing []digest.Digest
}

func newLayerStore(wanted []digest.Digest) (*layerStore, error) {
	folder, err := os.MkdirTemp("", "deck-layers-")
	return &layerStore{folder: folder, complete: make(chan struct{}), missing: slices.Clone(wanted)}, err
}

func (s *layerStore) close() { _ = os.RemoveAll(s.folder) }

func (s *layerStore) path(layer digest.Digest) string {
	return filepath.Join(s.folder, layer.Encoded())
}

func (s *layerStore) lacks(layer digest.Digest) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Contains(s.missing, layer)
}

func (s *layerStore) isComplete() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.missing) == 0
}

// add reads a blob, which may be compressed, and keeps it if it is a missing layer.
func (s *layerStore) add(blob io.Reader) error {
	plain, err := archive.DecompressStream(blob)
	if err != nil {
		return err
	}
	defer plain.Close()
	file, err := os.CreateTemp(s.folder, "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	layer, err := digest.FromReader(io.TeeReader(plain, file))
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	at := slices.Index(s.missing, layer)
	if at < 0 {
		return nil
	}
	if err := os.Rename(file.Name(), s.path(layer)); err != nil {
		return err
	}
	s.missing = slices.Delete(s.missing, at, at+1)
	if len(s.missing) == 0 {
		close(s.complete)
	}
	return nil
}

// fillBySave takes the missing layers out of docker save's archive. That works with any Docker, but reads the whole image.
func (s *layerStore) fillBySave(ctx context.Context, engine client.APIClient, ref string, layers []digest.Digest) error {
	stream, err := engine.ImageSave(ctx, []string{ref})
	if err != nil {
		return err
	}
	defer stream.Close()
	saved := filepath.Join(s.folder, "saved")
	defer os.RemoveAll(saved)
	if err := os.Mkdir(saved, 0o700); err != nil {
		return err
	}
	if err := archive.UntarUncompressed(stream, saved, &archive.TarOptions{NoLchown: true}); err != nil {
		return err
	}
	index, err := os.ReadFile(filepath.Join(saved, "manifest.json"))
	if err != nil {
		return err
	}
	var images []struct{ Layers []string }
	if err := json.Unmarshal(index, &images); err != nil || len(images) == 0 || len(images[0].Layers) != len(layers) {
		return fmt.Errorf("docker save doesn't list the layers of %s", ref)
	}
	for i, name := range images[0].Layers {
		if !s.lacks(layers[i]) {
			continue
		}
		file, err := os.Open(filepath.Join(saved, name))
		if err != nil {
			return err
		}
		if err := errors.Join(s.add(file), file.Close()); err != nil {
			return err
		}
	}
	if !s.isComplete() {
		return fmt.Errorf("docker save has left out a layer of %s", ref)
	}
	return nil
}
