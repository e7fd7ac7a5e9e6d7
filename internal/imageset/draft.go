package imageset

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/imagename"
)

// Opener begins to read a blob.
type Opener func(context.Context) (io.ReadCloser, error)

// Draft is an image whose blobs are each read by themselves, as a registry hands them out.
type Draft struct {
	Image
	openers map[digest.Digest]Opener
	// manifest is the last that Read has added.
	manifest oci.Manifest
}

// AddBlob appends a blob. The first is the index or the manifest.
func (d *Draft) AddBlob(blob Blob, open Opener) {
	d.Blobs = append(d.Blobs, blob)
	if d.openers == nil {
		d.openers = map[digest.Digest]Opener{}
	}
	d.openers[blob.Digest] = open
}

// AddBytes appends a blob that is small.
func (d *Draft) AddBytes(data []byte) {
	d.AddBlob(Blob{digest.FromBytes(data), int64(len(data))}, func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	})
}

// Set returns the set of this one image.
func (d *Draft) Set() Set {
	store := func(ctx context.Context, wants func(digest.Digest) bool, visit func(digest.Digest, io.Reader) error) error {
		for _, blob := range d.Blobs {
			if !wants(blob.Digest) {
				continue
			}
			content, err := d.openers[blob.Digest](ctx)
			if err == nil {
				err = visit(blob.Digest, content)
				_ = content.Close() // it was only read
			}
			if err != nil {
				return fmt.Errorf("can't copy the image %s: %w", imagename.Short(d.Name), err)
			}
		}
		return nil
	}
	return Set{Images: []Image{d.Image}, Stores: []Store{store}}
}
