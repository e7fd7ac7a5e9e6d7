package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/platforms"
	"github.com/docker/go-units"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/registry"
	"github.com/getdeck/deck/internal/words"
)

// ownPlatform is that of this machine's nodes, which run Linux whatever the machine does.
var ownPlatform = platforms.Normalize(oci.Platform{OS: "linux", Architecture: runtime.GOARCH})

var architectures = []string{"amd64", "arm64", "arm", "386", "ppc64le", "riscv64", "s390x"}

// ParsePlatforms reads the values of --platform. With none, it returns this machine's.
func ParsePlatforms(values []string) (parsed []oci.Platform, err error) {
	if len(values) == 0 {
		return []oci.Platform{ownPlatform}, nil
	}
	for value := range strings.SplitSeq(strings.Join(values, ","), ",") {
		platform, err := platforms.Parse("linux/" + strings.TrimPrefix(value, "linux/"))
		if err != nil || !slices.Contains(architectures, platform.Architecture) {
			return nil, fmt.Errorf("--platform takes that of a node, such as linux/amd64 or linux/arm64, but is %q", value)
		}
		platform = platforms.Normalize(platform)
		if !slices.ContainsFunc(parsed, platforms.OnlyStrict(platform).Match) {
			parsed = append(parsed, platform)
		}
	}
	return parsed, nil
}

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

// Gather looks the images up, and builds those that the deck builds. The caller closes the result, also after an error.
func (f Finder) Gather(ctx context.Context, images []*Image, request Request) (_ *Gathered, err error) {
	g := &gathering{Finder: f, Request: request, Gathered: &Gathered{}}
	g.client, err = registry.New(f.Provider.Mirrors)
	if err != nil {
		return g.Gathered, err
	}
	for _, platform := range request.Platforms {
		b := f.newBuilds(ctx, platform)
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
		return g.Gathered, err
	}
	for i, image := range images {
		problems[i] = g.take(image, sets[i], problems[i])
	}
	g.Stores = append(g.Stores, f.Carried().Stores...)
	return g.Gathered, errors.Join(problems...)
}

// take adds an image to the result, and returns its problem if that is fatal.
func (g *gathering) take(image *Image, set imageset.Set, problem error) error {
	switch {
	case problem == nil:
		g.Add(set)
		g.Taken = append(g.Taken, image.Image)
		g.warnOfLimits(image, set)
		return nil
	case g.ForReport || image.isDoubtful() || image.Origin == Nodes:
		g.Warn(fmt.Sprintf("the image %s%s is left out: %v", image.Image, image.where(), words.Sentence(problem.Error())))
		g.LeftOut = append(g.LeftOut, image.Image)
		return nil
	case image.Origin == Registry && !g.Offline:
		return fmt.Errorf("can't get the image %s%s: %w. %s", image.Image, image.where(), problem, localAdvice)
	}
	return fmt.Errorf("can't get the image %s%s: %w", image.Image, image.where(), problem)
}

func (g *gathering) warnOfLimits(image *Image, set imageset.Set) {
	for _, platform := range g.Platforms {
		if !slices.ContainsFunc(set.Images, func(held imageset.Image) bool { return held.RunsOn(platform) }) {
			g.Warn(fmt.Sprintf("the image %s is there only for %s, so a replay on %s needs emulation.", image.Image, set.Images[0].Platform, platforms.Format(platform)))
		}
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
		return imageset.Set{Images: held.Images}, nil // Gather adds the bundle's store once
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
		set.Add(draft.Set(func(own imageset.Set) {
			g.Info(fmt.Sprintf("adding %s for %s: %s", image.Image, draft.Platform, units.HumanSizeWithPrecision(float64(own.Size()), 3)))
		}))
	}
	return set, nil
}

func (g *gathering) fromRegistry(ctx context.Context, image *Image) ([]*imageset.Draft, error) {
	if g.Offline {
		return nil, errOffline
	}
	at := func(digest string) string { return imagename.Bare(image.name) + "@" + digest }
	switch {
	case imagename.Digest(image.name) != "":
	case image.Digest != "":
		return g.client.Image(ctx, at(image.Digest), g.Platforms)
	case g.ForReport && image.running != "":
		drafts, err := g.client.Image(ctx, at(image.running), g.Platforms)
		if err == nil {
			return drafts, nil
		}
		g.Warn(fmt.Sprintf("the pods run %s as %s, which can't be had, so the report takes what its tag stands for now.", image.Image, imagename.Short(at(image.running))))
	}
	return g.client.Image(ctx, image.name, g.Platforms)
}
