package bundle

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

const blobFolder = "images/blobs/"

func isBlob(name string) bool { return strings.HasPrefix(name, blobFolder) }

func blobPath(blob digest.Digest) string {
	return path.Join(blobFolder, blob.Algorithm().String(), blob.Encoded())
}

func blobAt(name string) digest.Digest {
	return digest.Digest(strings.Replace(strings.TrimPrefix(name, blobFolder), "/", ":", 1))
}

// Carried returns the images. Each reading of them is one pass over the whole archive, and several may run at once.
func (b *Bundle) Carried() imageset.Set {
	if len(b.Images) == 0 {
		return imageset.Set{}
	}
	store := func(ctx context.Context, wants func(digest.Digest) bool, visit func(digest.Digest, io.Reader) error) error {
		return b.walk(ctx, func(entry archive.Entry) error {
			if blob := blobAt(entry.Name); isBlob(entry.Name) && wants(blob) {
				return visit(blob, entry.Content)
			}
			return nil
		})
	}
	return imageset.Set{Images: b.Images, Stores: []imageset.Store{store}}
}

// LockedImages returns those that the bundle's lock pins.
func (b *Bundle) LockedImages() ([]imageuse.Locked, error) {
	if b.FormatVersion < imagesFormat {
		return nil, nil
	}
	lock, err := fetch.ParseLock(location.LockName, b.Lock())
	return lock.Images, err
}

// replaceInImageNames gives the images the names that the manifests now have for them, as when a secret is also a tag.
func (d *Draft) replaceInImageNames(r *redact.Redactor) {
	renamed := func(name string) string {
		short := imagename.Of(name) + strings.TrimPrefix(name, imagename.Bare(name))
		return cmp.Or(imagename.Full(r.Text(short)), name)
	}
	d.Images.Images = slices.Clone(d.Images.Images)
	for i, image := range d.Images.Images {
		d.Images.Images[i].Name = renamed(image.Name)
		d.Images.Images[i].Build = r.Text(image.Build)
	}
	lock, err := fetch.ParseLock(location.LockName, d.Lock)
	if err != nil || len(lock.Images) == 0 {
		return
	}
	for i, pin := range lock.Images {
		lock.Images[i].Image = renamed(pin.Image)
	}
	// The lock's text is redacted next, and must stay readable.
	lock.Images = slices.DeleteFunc(lock.Images, func(pin imageuse.Locked) bool { return r.Text(pin.Image) != pin.Image })
	d.Lock, _ = fetch.FormatLock(lock) // it was read from YAML
}

// walk reads the archive from its start, or the images of a folder.
func (b *Bundle) walk(ctx context.Context, visit func(archive.Entry) error) error {
	if b.Folder != "" {
		return walkFolder(ctx, b.Folder, path.Clean(blobFolder), func(string) {}, visit)
	}
	const bufferSize = 1 << 20
	budget := archive.InMemory()
	budget.Streamed = isBlob
	content := imageset.NewReader(ctx, b.content, b.content.Size())
	return archive.Walk(bufio.NewReaderSize(content, bufferSize), budget, visit)
}
