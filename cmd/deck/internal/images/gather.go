package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/docker/go-units"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/registry"
	"github.com/getdeck/deck/internal/words"
)

// Request says what to gather.
type Request struct {
	Platforms []oci.Platform
	// ForReport makes do with what can be had, and prefers what the pods run to what a tag stands for by now.
	ForReport bool
}

// Gathered is the images for a bundle. Those from registries are downloaded only as it is written.
type Gathered struct {
	imageset.Set
	// Taken names them as the deck does, and LeftOut those that a replay has to find elsewhere.
	Taken, LeftOut []string
	// Emulated describes those taken that lack one of the platforms.
	Emulated []string

	mutex sync.Mutex
	// saved holds what docker save has written.
	saved []*os.File
}

// Close removes the temporary files.
func (g *Gathered) Close() {
	for _, file := range g.saved {
		_ = file.Close()           // it was only read
		_ = os.Remove(file.Name()) // on most systems it has no name by now
	}
}

// gathering is one call of Gather.
type gathering struct {
	Finder
	Request
	*Gathered
	client *registry.Client
	// builds holds those of the deck for each of the platforms.
	builds []*builds
}

// Gather looks the images up, and builds those that the deck builds. The caller closes the result.
func (f Finder) Gather(ctx context.Context, images []*Image, request Request) (*Gathered, error) {
	client, err := registry.New(f.Provider.Mirrors, f.IsTrusted())
	if err != nil {
		return nil, err
	}
	g := &gathering{Finder: f, Request: request, Gathered: &Gathered{}, client: client}
	if err := g.gatherAll(ctx, images); err != nil {
		g.Gathered.Close()
		return nil, err
	}
	return g.Gathered, nil
}

func (g *gathering) gatherAll(ctx context.Context, images []*Image) error {
	for _, platform := range g.Platforms {
		b := g.newBuilds(ctx, platform)
		defer b.close()
		g.builds = append(g.builds, b)
	}
	sets, problems := make([]imageset.Set, len(images)), make([]error, len(images))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i, image := range images {
		group.Go(func() error {
			sets[i], problems[i] = g.gather(ctx, image)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, image := range images {
		problems[i] = g.take(image, sets[i], problems[i])
	}
	g.Stores = append(g.Stores, g.Carried().Stores...)
	return errors.Join(problems...)
}

// take adds an image to the result, and returns its problem if that is fatal.
func (g *gathering) take(image *Image, set imageset.Set, problem error) error {
	switch {
	case problem == nil:
		g.Add(set)
		g.Taken = append(g.Taken, image.Image)
		g.noteLimits(image, set)
		return nil
	case g.ForReport || image.isDoubtful() || image.Origin == Nodes:
		g.Warn(fmt.Sprintf("the image %s%s is left out: %v", image.Image, image.where(), words.Sentence(problem.Error())))
		g.LeftOut = append(g.LeftOut, image.Image)
		return nil
	}
	return image.failure("get", problem)
}

func (g *gathering) noteLimits(image *Image, set imageset.Set) {
	isLacking := func(platform oci.Platform) bool {
		return !slices.ContainsFunc(set.Images, func(held imageset.Image) bool { return held.RunsOn(platform) })
	}
	if slices.ContainsFunc(g.Platforms, isLacking) {
		g.Emulated = append(g.Emulated, fmt.Sprintf("%s, which is there only for %s", image.Image, set.Images[0].Platform))
	}
	isOperators := func(use imageuse.Use) bool { return !use.Place.TakesDigest() }
	if image.Origin == Registry && imagename.Tag(image.name) == "latest" && slices.ContainsFunc(image.uses, isOperators) {
		g.Warn(fmt.Sprintf("an operator's pod asks the registry for %s even so, since its tag is latest. Give it another tag.", image.Image))
	}
}

func (g *gathering) gather(ctx context.Context, image *Image) (imageset.Set, error) {
	held := g.Carried().Only(func(held imageset.Image) bool { return cmp.Or(held.Build, held.Name) == image.name })
	isLacking := func(platform oci.Platform) bool { return len(held.For(platform).Images) == 0 }
	if !slices.ContainsFunc(g.Platforms, isLacking) {
		var set imageset.Set // Gather adds the bundle's store once
		for _, platform := range g.Platforms {
			set.Images = append(set.Images, held.For(platform).Images...)
		}
		return set, nil
	}
	var drafts []*imageset.Draft
	var err error
	switch image.Origin {
	case Build:
		drafts, err = g.fromBuilds(ctx, image.name)
	case Docker:
		drafts, err = g.fromClusterImages(ctx, image.name)
	case Registry:
		drafts, err = g.fromRegistry(ctx, image)
	case Nodes:
		err = errors.New("its pull policy is Never. To take it from your Docker, list it under cluster.images")
	}
	if err != nil {
		return imageset.Set{}, err
	}
	var set imageset.Set
	for _, draft := range drafts {
		draft.Name = cmp.Or(draft.Name, image.name)
		own := draft.Set()
		line := fmt.Sprintf("adding %s for %s: %s", image.Image, draft.Platform, units.HumanSizeWithPrecision(float64(own.Size()), 3))
		own.Stores = []imageset.Store{g.announced(line, own.Stores[0])}
		set.Add(own)
	}
	return set, nil
}

// announced returns a store that has a line shown when its turn comes.
func (g *gathering) announced(line string, store imageset.Store) imageset.Store {
	return func(ctx context.Context, wants func(digest.Digest) bool, visit func(digest.Digest, io.Reader) error) error {
		g.Info(line)
		return store(ctx, wants, visit)
	}
}

func (g *gathering) fromRegistry(ctx context.Context, image *Image) ([]*imageset.Draft, error) {
	if g.Offline {
		return nil, errOffline
	}
	switch {
	case imagename.Digest(image.name) != "":
		return g.client.Image(ctx, image.name, g.Platforms)
	case image.Digest != "":
		drafts, err := g.client.Image(ctx, imagename.At(image.name, image.Digest), g.Platforms)
		if errors.Is(err, registry.ErrAbsent) {
			return nil, fmt.Errorf("it is pinned to %s, and %s. deck lock --update moves the pin", imagename.Short(imagename.At(image.name, image.Digest)), err.Error())
		}
		return drafts, err
	case g.ForReport && image.running != "":
		drafts, err := g.client.Image(ctx, imagename.At(image.name, image.running), g.Platforms)
		if err == nil {
			return drafts, nil
		}
		g.Warn(fmt.Sprintf("the pods run %s as %s, which can't be had, so the report takes what its tag stands for now.", image.Image, imagename.Short(imagename.At(image.name, image.running))))
	}
	return g.client.Image(ctx, image.name, g.Platforms)
}
