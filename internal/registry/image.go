package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/imageset"
)

// maxConfig bounds the one blob that is read into memory.
const maxConfig = 8 << 20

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
			draft := &imageset.Draft{Image: imageset.Image{MediaType: string(root.MediaType)}}
			drafts = append(drafts, draft)
			if !imageset.IsIndex(draft.MediaType) {
				return c.addSingle(ctx, draft, at.Context(), root.Manifest)
			}
			if err := c.addIndex(ctx, draft, at.Context(), root.Manifest, platform); err != nil {
				return err
			}
		}
		return nil
	})
	return drafts, err
}

// addIndex adds an index with what containerd takes from it for a platform.
func (c *Client) addIndex(ctx context.Context, draft *imageset.Draft, repository name.Repository, raw []byte, platform oci.Platform) error {
	var index oci.Index
	if err := json.Unmarshal(raw, &index); err != nil {
		return fmt.Errorf("its index is damaged: %w", err)
	}
	best, err := bestPlatform(index, platform)
	if err != nil {
		return err
	}
	draft.Platform = platforms.Format(best)
	draft.AddBytes(raw)
	for _, entry := range index.Manifests {
		// An import insists on each of these.
		if entry.Platform != nil && !platforms.OnlyStrict(best).Match(*entry.Platform) {
			continue
		}
		manifest, err := c.puller.Get(ctx, repository.Digest(entry.Digest.String()))
		if err == nil {
			_, err = c.addManifest(draft, repository, manifest.Manifest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func bestPlatform(index oci.Index, wanted oci.Platform) (oci.Platform, error) {
	matcher := platforms.Only(wanted)
	var best *oci.Platform
	var others []string
	for _, entry := range index.Manifests {
		switch own := entry.Platform; {
		case own == nil || own.OS == "unknown": // an attestation
		case !matcher.Match(*own):
			others = append(others, platforms.Format(*own))
		case best == nil || matcher.Less(*own, *best):
			best = own
		}
	}
	switch {
	case best != nil:
		return platforms.Normalize(*best), nil
	case slices.ContainsFunc(index.Manifests, func(entry oci.Descriptor) bool { return entry.Platform == nil }):
		return wanted, nil
	}
	return wanted, fmt.Errorf("it has no %s, only %s", platforms.Format(wanted), strings.Join(others, ", "))
}

// addSingle adds an image that has no index, and so names its platform only in its config.
func (c *Client) addSingle(ctx context.Context, draft *imageset.Draft, repository name.Repository, raw []byte) error {
	manifest, err := c.addManifest(draft, repository, raw)
	if err != nil {
		return err
	}
	content, err := c.open(ctx, repository, manifest.Config.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	var platform oci.Platform
	if err := json.NewDecoder(io.LimitReader(content, maxConfig)).Decode(&platform); err != nil || platform.Architecture == "" {
		return errNoImage
	}
	draft.Platform = platforms.Format(platforms.Normalize(platform))
	return nil
}

var errNoImage = errors.New("it isn't a container image in a format that deck reads")

func (c *Client) addManifest(draft *imageset.Draft, repository name.Repository, raw []byte) (manifest oci.Manifest, err error) {
	if err := json.Unmarshal(raw, &manifest); err != nil {
		return manifest, errNoImage
	}
	draft.AddBytes(raw)
	for _, blob := range append([]oci.Descriptor{manifest.Config}, manifest.Layers...) {
		if blob.Digest.Validate() != nil || blob.Size < 0 {
			return manifest, errNoImage
		}
		draft.AddBlob(imageset.Blob{Digest: blob.Digest, Size: blob.Size}, func(ctx context.Context) (io.ReadCloser, error) {
			return c.open(ctx, repository, blob.Digest)
		})
	}
	return manifest, nil
}

func (c *Client) open(ctx context.Context, repository name.Repository, blob digest.Digest) (io.ReadCloser, error) {
	d := &download{}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	d.watchdog = time.AfterFunc(maxSilence, func() { d.cancel(fmt.Errorf("%s has stopped sending", repository.RegistryStr())) })
	layer, err := c.puller.Layer(d.ctx, repository.Digest(blob.String()))
	if err == nil {
		d.body, err = layer.Compressed()
	}
	if err != nil {
		d.end()
		return nil, errors.New(explain(repository.RegistryStr(), err))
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
