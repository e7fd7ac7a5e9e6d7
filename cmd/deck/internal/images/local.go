package images

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/containerd/platforms"
	"github.com/docker/docker/client"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageset"
)

const saveTimeout = 20 * time.Minute

// builds is the deck's builds for one platform. None runs until it is awaited.
type builds struct {
	*build.Round
	// missing says why a build can't be run.
	missing map[string]error
	close   func()
}

// newBuilds shares its images with get for this machine's platform, so that what runs is not built again.
func (f Finder) newBuilds(ctx context.Context, platform oci.Platform) *builds {
	ctx, stop := context.WithCancel(ctx)
	builder := build.NewBuilder(ctx, build.Log{Info: f.Info, Debug: f.Debug})
	b := &builds{missing: map[string]error{}}
	b.close = func() {
		stop()
		builder.Close()
	}
	var specs []build.Spec
	for _, definition := range f.Deck.Builds {
		spec, err := f.BuildSpec(ctx, definition)
		if err != nil {
			b.missing[definition.Image] = err
			continue
		}
		if !platforms.OnlyStrict(ownPlatform).Match(platform) {
			spec.Platform = platforms.Format(platform)
			spec.Deck += " for " + spec.Platform
		}
		specs = append(specs, spec)
	}
	builder.Define(specs)
	inDocker := func(_ context.Context, _ *build.Image, result *build.Result) (string, error) { return result.Ref, nil }
	b.Round = builder.NewRound(ctx, inDocker, false)
	return b
}

// fromBuilds gives the images for all platforms the reference of the first.
func (g *gathering) fromBuilds(ctx context.Context, name string) (drafts []*imageset.Draft, err error) {
	for _, b := range g.builds {
		if err := b.missing[name]; err != nil {
			return nil, err
		}
		ref, err := b.Await(ctx, name)
		if err != nil {
			return nil, err
		}
		draft, err := g.fromDocker(ctx, ref)
		if err != nil {
			return nil, err
		}
		draft.Build = name
		draft.Name = imagename.Full(ref)
		if len(drafts) > 0 {
			draft.Name = drafts[0].Name
		}
		// A base that has only one platform gives that, whichever is asked for.
		if !slices.ContainsFunc(drafts, func(other *imageset.Draft) bool { return other.Platform == draft.Platform }) {
			drafts = append(drafts, draft)
		}
	}
	return drafts, nil
}

func (g *gathering) fromClusterImages(ctx context.Context, name string) ([]*imageset.Draft, error) {
	switch {
	case !g.IsTrusted() && (!g.Provider.LoadsImages() || slices.Contains(g.Carried().Names(), name)):
		// The user has been asked only about those that the provider would load.
		return nil, errors.New("a Deckfile from elsewhere gets it from your Docker only with --trust")
	case imagename.Digest(name) != "":
		return nil, errors.New("docker save doesn't keep its digest. Take it out of cluster.images, or name it by a tag")
	}
	draft, err := g.fromDocker(ctx, name)
	return []*imageset.Draft{draft}, err
}

// fromDocker keeps the image's config as it is, and compresses its layers.
func (g *gathering) fromDocker(ctx context.Context, ref string) (*imageset.Draft, error) {
	file, size, err := g.save(ctx, ref)
	if err != nil {
		return nil, err
	}
	image, err := tarball.Image(func() (io.ReadCloser, error) { return imageset.NewReader(ctx, file, size), nil }, nil)
	if err != nil {
		return nil, err
	}
	return draftOf(image)
}

func (g *gathering) save(ctx context.Context, ref string) (file *os.File, size int64, err error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	if _, _, err := engine.ImageInspectWithRaw(ctx, ref); client.IsErrNotFound(err) {
		return nil, 0, errors.New("your Docker doesn't have it. Build or pull it first")
	}
	g.Info("reading " + imagename.Of(ref) + " from Docker")
	stream, err := engine.ImageSave(ctx, []string{ref})
	if err != nil {
		return nil, 0, err
	}
	defer stream.Close()
	file, err = os.CreateTemp("", "deck-image-")
	if err != nil {
		return nil, 0, err
	}
	_ = os.Remove(file.Name()) // so that not even a kill leaves it. Windows refuses, and Close tries again
	g.mutex.Lock()
	g.saved = append(g.saved, file)
	g.mutex.Unlock()
	size, err = io.Copy(file, stream)
	return file, size, err
}

func draftOf(image v1.Image) (*imageset.Draft, error) {
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	rawManifest, manifestErr := image.RawManifest()
	rawConfig, rawErr := image.RawConfigFile()
	config, configErr := image.ConfigFile()
	layers, layersErr := image.Layers()
	if err := errors.Join(manifestErr, rawErr, configErr, layersErr); err != nil {
		return nil, err
	}
	platform := platforms.Normalize(oci.Platform{OS: config.OS, Architecture: config.Architecture, Variant: config.Variant})
	draft := &imageset.Draft{Image: imageset.Image{MediaType: string(manifest.MediaType), Platform: platforms.Format(platform)}}
	draft.AddBytes(rawManifest)
	draft.AddBytes(rawConfig)
	for i, layer := range manifest.Layers {
		blob := imageset.Blob{Digest: digest.Digest(layer.Digest.String()), Size: layer.Size}
		draft.AddBlob(blob, func(context.Context) (io.ReadCloser, error) { return layers[i].Compressed() })
	}
	return draft, nil
}
