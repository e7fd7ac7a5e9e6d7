package images

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/registry"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/worker"
)

// request is a tag that some deck of the file names.
type request struct {
	*Image
	// isRequired says that a lock without it would be a failure.
	isRequired bool
	// seenIn holds the decks for which only a cluster has shown it.
	seenIn []string
}

// Lock returns the pins for the images of every deck in the file. Those that are known stay, unless update is set, and
// those of an included deck's lock even then.
func (f Finder) Lock(ctx context.Context, known []imageuse.Locked, update bool) ([]imageuse.Locked, error) {
	defer worker.Keep()()
	requests, err := f.requests(ctx)
	if err != nil {
		return nil, err
	}
	client, err := registry.New(f.Provider.Mirrors, f.IsTrusted())
	if err != nil {
		return nil, err
	}
	pins, problems := make([]imageuse.Locked, len(requests)), make([]error, len(requests))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i, r := range requests {
		pins[i] = imageuse.Locked{Image: r.name, SeenIn: r.seenIn}
		at := slices.IndexFunc(known, func(pin imageuse.Locked) bool { return pin.Image == r.name && (!update || pin.Inherited) })
		if at >= 0 {
			pins[i].Digest = known[at].Digest
			continue
		}
		group.Go(func() error {
			pins[i].Digest, problems[i] = f.resolve(ctx, client, r)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	pins = slices.DeleteFunc(pins, func(pin imageuse.Locked) bool { return pin.Digest == "" })
	f.tellChanges(known, pins)
	return pins, nil
}

func (f Finder) tellChanges(before, after []imageuse.Locked) {
	digestIn := func(pins []imageuse.Locked, image string) string {
		if at := slices.IndexFunc(pins, func(pin imageuse.Locked) bool { return pin.Image == image }); at >= 0 {
			return pins[at].Digest
		}
		return ""
	}
	for _, pin := range after {
		switch earlier := digestIn(before, pin.Image); {
		case earlier == "" && len(pin.SeenIn) > 0:
			f.Info("pinning " + imagename.Short(pin.Image) + ", which the cluster runs")
		case earlier == "":
			f.Info("pinning " + imagename.Short(pin.Image))
		case earlier != pin.Digest:
			f.Info("moving the pin of " + imagename.Short(pin.Image))
		}
	}
	for _, pin := range before {
		if pin.IsOwn() && digestIn(after, pin.Image) == "" {
			f.Info("dropping the pin of " + imagename.Short(pin.Image))
		}
	}
}

// resolve returns "" for an image that the lock can do without.
func (f Finder) resolve(ctx context.Context, client *registry.Client, r *request) (digest string, err error) {
	err = errOffline
	if !f.Offline {
		digest, err = client.Digest(ctx, r.name)
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return digest, nil
	case r.isRequired:
		return "", r.failure("pin", err)
	case r.Digest != "":
		f.Warn(fmt.Sprintf("the image %s%s keeps its pin: %v.", r.Image.Image, r.where(), err))
		return r.Digest, nil
	}
	f.Warn(fmt.Sprintf("the image %s%s isn't pinned: %v.", r.Image.Image, r.where(), err))
	return "", nil
}

func (f Finder) requests(ctx context.Context) (requests []*request, err error) {
	note := func(image *Image, deck string, isRequired bool) {
		if image.Origin != Registry || imagename.Digest(image.name) != "" {
			return
		}
		at := slices.IndexFunc(requests, func(r *request) bool { return r.name == image.name })
		if at < 0 {
			at = len(requests)
			requests = append(requests, &request{Image: image})
		}
		requests[at].isRequired = requests[at].isRequired || isRequired
		if image.Learnt {
			requests[at].seenIn = append(requests[at].seenIn, deck)
		}
	}
	for i := range f.File.Decks {
		other := f
		other.Workspace = f.WithDeck(&f.File.Decks[i])
		if err := other.Compose(ctx); err != nil {
			return nil, err
		}
		plan, err := other.Plan(ctx)
		if err != nil {
			return nil, err
		}
		images, err := other.List(ctx, plan)
		if err != nil {
			return nil, err
		}
		for _, image := range images {
			note(image, other.Target.Name, !image.isDoubtful())
		}
		for _, image := range other.switchedOff(ctx) {
			note(image, other.Target.Name, false)
		}
	}
	return requests, ctx.Err()
}

// switchedOff returns the images of the sources that other variables would install. Each is planned by itself, since
// it may rule others out.
func (f Finder) switchedOff(ctx context.Context) []*Image {
	l := &list{Finder: f}
	for _, s := range f.SwitchedOff() {
		s.Skip = false
		s.DependsOn, s.Included.DependsOn, s.WaitFor = nil, nil, nil
		alone := f.Target
		var plan *installer.Plan
		var err error
		alone.Sources, err = f.Load(ctx, []deckfile.Source{s})
		if err == nil {
			plan, err = installer.NewPlanContext(ctx, alone, 0)
		}
		if err == nil {
			err = l.addPlanned(ctx, plan)
		}
		if err != nil && ctx.Err() == nil {
			f.Warn(words.Sentence("the images of a skipped source aren't pinned: " + err.Error()))
		}
	}
	return l.images
}
