// Package images lists the images of a deck, pins them for a lock, and gathers them for a bundle.
package images

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/registry"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
)

// parallelLookups is enough to hide a registry's latency, and few enough not to meet its rate limit.
const parallelLookups = 6

// Finder finds the images of a workspace's deck.
type Finder struct {
	*workspace.Workspace
	// Offline forbids asking a registry, or a cluster that isn't on this machine.
	Offline           bool
	Info, Warn, Debug func(message string)
}

// Origin is where an image comes from.
type Origin string

// The origins.
const (
	Registry Origin = "registry"
	Build    Origin = "build"
	// Docker has those in cluster.images.
	Docker Origin = "docker"
	// Nodes have those that are never pulled, if someone has put them there.
	Nodes Origin = "nodes"
)

// Image is one image of a deck. As JSON, it is what deck images prints.
type Image struct {
	// Image is spelt as the deck first names it. A build has no tag.
	Image   string   `json:"image"`
	Sources []string `json:"sources"`
	Origin  Origin   `json:"origin"`
	// Digest is set if a lock or a bundle pins it.
	Digest string `json:"digest,omitempty"`
	// Listed says that the deck's images has it, and Learnt that only a cluster has shown it.
	Listed bool `json:"listed,omitempty"`
	Learnt bool `json:"learnt,omitempty"`

	// name is the full one, or that of the build.
	name string
	uses []imageuse.Use
	// running is the digest that its pods run, if that is known.
	running string
}

// isDoubtful reports whether a failure to find it is no reason to stop: it may be no image, or the deck's no longer.
func (i *Image) isDoubtful() bool {
	return !slices.ContainsFunc(i.uses, func(use imageuse.Use) bool { return !use.Place.IsGuess() && use.Place != imageuse.Learnt })
}

// where completes "the image X".
func (i *Image) where() string {
	if len(i.Sources) == 0 {
		return ""
	}
	return " of source " + strconv.Quote(i.Sources[0])
}

var errOffline = errors.New("--offline forbids asking its registry")

// failure says that deck can't do something with the image.
func (i *Image) failure(verb string, cause error) error {
	err := fmt.Errorf("can't %s the image %s%s: %w", verb, i.Image, i.where(), cause)
	if errors.Is(cause, registry.ErrAbsent) {
		return fmt.Errorf("%w. If only your Docker has it, list it under cluster.images", err)
	}
	return err
}

// list is a deck's images, in the order of need.
type list struct {
	Finder
	images []*Image
}

// List returns the images of a plan, which may be nil, and those that only the Deckfile or a running cluster shows.
func (f Finder) List(ctx context.Context, plan *installer.Plan) ([]*Image, error) {
	l := &list{Finder: f, images: []*Image{}}
	if plan != nil {
		if err := l.addPlanned(ctx, plan); err != nil {
			return nil, err
		}
	}
	for _, ref := range f.Deck.Images {
		image := l.add(imageuse.Use{Ref: ref, Place: imageuse.Listed})
		image.Listed = true
	}
	for _, ref := range f.LocalImages() {
		if imagename.Full(ref) != "" { // get says what is wrong with any other
			l.add(imageuse.Use{Ref: ref, Place: imageuse.Listed})
		}
	}
	l.learn(ctx)
	return l.images, ctx.Err()
}

func (l *list) addPlanned(ctx context.Context, plan *installer.Plan) error {
	uses, err := plan.AllImages(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		l.Warn(words.Sentence("some images may be missing, unless the cluster runs them: " + err.Error()))
	}
	for _, use := range uses {
		l.add(use)
	}
	// A variable is enough to name a build.
	for _, name := range plan.Builds() {
		l.add(imageuse.Use{Ref: name})
	}
	return nil
}

func (l *list) nameOf(ref string) string {
	if l.IsBuilt(ref) {
		return imagename.Of(ref)
	}
	return imagename.Full(ref)
}

func (l *list) find(ref string) *Image {
	name := l.nameOf(ref)
	if at := slices.IndexFunc(l.images, func(image *Image) bool { return image.name == name }); at >= 0 {
		return l.images[at]
	}
	return nil
}

func (l *list) add(use imageuse.Use) *Image {
	image := l.find(use.Ref)
	if image == nil {
		image = &Image{Image: use.Ref, Sources: []string{}, Origin: Nodes, name: l.nameOf(use.Ref), Learnt: use.Place == imageuse.Learnt}
		image.Digest = l.Target.Pins[image.name].Digest
		l.images = append(l.images, image)
	}
	switch {
	case l.IsBuilt(use.Ref):
		image.Image = image.name
		image.Origin = Build
	case l.IsLocal(use.Ref):
		image.Origin = Docker
	case !use.NeverPulled:
		image.Origin = Registry
	}
	image.uses = append(image.uses, use)
	if use.Source != "" && !slices.Contains(image.Sources, use.Source) {
		image.Sources = append(image.Sources, use.Source)
	}
	return image
}
