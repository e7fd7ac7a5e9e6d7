package imageset

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// maxConfig bounds the one blob that is read into memory.
const maxConfig = 8 << 20

// Repository hands out the parts of images by their digests, as a registry and a node do.
type Repository interface {
	Manifest(ctx context.Context, manifest digest.Digest) ([]byte, error)
	Open(ctx context.Context, blob digest.Digest) (io.ReadCloser, error)
}

// ErrNoPlatform says that an index lacks the platform that was asked for.
var ErrNoPlatform = errors.New("it isn't made for")

var errNoImage = errors.New("it isn't a container image in a format that deck reads")

// Read returns what containerd takes of an image for a platform, given its index or its only manifest. It has no name
// yet, and no layer has been read.
func Read(ctx context.Context, from Repository, root []byte, platform oci.Platform) (*Draft, error) {
	var index oci.Index
	if err := json.Unmarshal(root, &index); err != nil {
		return nil, errNoImage
	}
	d := &Draft{}
	if index.Manifests == nil {
		d.MediaType = cmp.Or(index.MediaType, oci.MediaTypeImageManifest)
		return d, d.addSingle(ctx, from, root)
	}
	d.MediaType = cmp.Or(index.MediaType, oci.MediaTypeImageIndex)
	d.AddBytes(root)
	return d, d.addManifests(ctx, from, index, platform)
}

func (d *Draft) addManifests(ctx context.Context, from Repository, index oci.Index, platform oci.Platform) error {
	best, err := bestPlatform(index, platform)
	if err != nil {
		return err
	}
	d.Platform = platforms.Format(best)
	for _, entry := range index.Manifests {
		// An import insists on each of the others.
		if entry.Platform != nil && !platforms.OnlyStrict(best).Match(*entry.Platform) {
			continue
		}
		raw, err := from.Manifest(ctx, entry.Digest)
		if err == nil {
			err = d.addManifest(from, raw)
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
	return wanted, fmt.Errorf("%w %s, only for %s", ErrNoPlatform, platforms.Format(wanted), strings.Join(others, ", "))
}

// addSingle adds an image that has no index, and so names its platform only in its config.
func (d *Draft) addSingle(ctx context.Context, from Repository, raw []byte) error {
	if err := d.addManifest(from, raw); err != nil {
		return err
	}
	config, err := d.config(ctx, from)
	if err != nil {
		return err
	}
	d.Platform = platforms.Format(platforms.Normalize(config.Platform))
	return nil
}

func (d *Draft) addManifest(from Repository, raw []byte) error {
	var manifest oci.Manifest
	if err := json.Unmarshal(raw, &manifest); err != nil {
		return errNoImage
	}
	d.manifest = manifest
	d.AddBytes(raw)
	for _, blob := range append([]oci.Descriptor{manifest.Config}, manifest.Layers...) {
		if blob.Digest.Validate() != nil || blob.Size < 0 {
			return errNoImage
		}
		d.AddBlob(Blob{blob.Digest, blob.Size}, func(ctx context.Context) (io.ReadCloser, error) { return from.Open(ctx, blob.Digest) })
	}
	return nil
}

// imageConfig is the part of a config that deck needs. The rest comes in too many shapes to be read strictly.
type imageConfig struct {
	oci.Platform
	RootFS oci.RootFS `json:"rootfs"`
}

func (d *Draft) config(ctx context.Context, from Repository) (config imageConfig, err error) {
	content, err := from.Open(ctx, d.manifest.Config.Digest)
	if err != nil {
		return config, err
	}
	defer content.Close()
	if err := json.NewDecoder(io.LimitReader(content, maxConfig)).Decode(&config); err != nil || config.Architecture == "" {
		return config, errNoImage
	}
	return config, nil
}

// LeaveOutUnpacked drops the layers that a containerd has unpacked already, given the names of its snapshots. It has no
// use for those, and one that pulled the image didn't download them either.
func (d *Draft) LeaveOutUnpacked(ctx context.Context, from Repository, snapshots []string) error {
	config, err := d.config(ctx, from)
	if err != nil {
		return err
	}
	needed, chain := map[digest.Digest]bool{}, identity.ChainIDs(config.RootFS.DiffIDs)
	for i, layer := range d.manifest.Layers {
		isUnpacked := i < len(chain) && slices.Contains(snapshots, chain[i].String())
		needed[layer.Digest] = needed[layer.Digest] || !isUnpacked
	}
	d.Blobs = slices.DeleteFunc(d.Blobs, func(blob Blob) bool {
		isNeeded, isLayer := needed[blob.Digest]
		return isLayer && !isNeeded
	})
	return nil
}
