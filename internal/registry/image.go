package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/imageset"
)

// Image looks an image up for some platforms, and returns a draft for each. Its layers are downloaded only when they
// are read. An image that has no index is returned once, whatever its platform.
func (c *Client) Image(ctx context.Context, ref string, wanted []oci.Platform) (drafts []*imageset.Draft, err error) {
	err = c.tryEach(ctx, ref, func(ctx context.Context, at name.Reference) error {
		drafts = nil
		root, err := c.puller.Get(ctx, at)
		if err != nil {
			return err
		}
		for _, platform := range wanted {
			draft, err := imageset.Read(ctx, repository{c, at.Context()}, root.Manifest, platform)
			if err != nil {
				return err
			}
			drafts = append(drafts, draft)
			if !imageset.IsIndex(draft.MediaType) {
				break
			}
		}
		return nil
	})
	return drafts, err
}

// repository is an imageset.Repository.
type repository struct {
	client *Client
	name.Repository
}

func (r repository) Manifest(ctx context.Context, manifest digest.Digest) ([]byte, error) {
	found, err := r.client.puller.Get(ctx, r.Digest(manifest.String()))
	if err != nil {
		return nil, err
	}
	return found.Manifest, nil
}

func (r repository) Open(ctx context.Context, blob digest.Digest) (io.ReadCloser, error) {
	d := &download{}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	d.watchdog = time.AfterFunc(maxSilence, func() { d.cancel(fmt.Errorf("%s has stopped sending", r.RegistryStr())) })
	layer, err := r.client.puller.Layer(d.ctx, r.Digest(blob.String()))
	if err == nil {
		d.body, err = layer.Compressed()
	}
	if err != nil {
		d.end()
		return nil, errors.New(r.client.explain(r.RegistryStr(), err))
	}
	return d, nil
}

// download is a blob that may take any time, as long as it keeps coming.
type download struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.watchdog.Reset(maxSilence)
	if err != nil && d.ctx.Err() != nil {
		err = context.Cause(d.ctx)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.end()
	return d.body.Close()
}

func (d *download) end() {
	d.watchdog.Stop()
	d.cancel(nil)
}
