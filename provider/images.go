package provider

import (
	"context"
	"errors"

	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/provider/internal/driver"
)

// LoadsImages reports whether the cluster's nodes run in the local Docker. Any other gets images only from a registry.
func (p *Provider) LoadsImages() bool {
	_, err := p.imageLoader()
	return err == nil
}

// LoadBuild copies an image from the local Docker into each node that has none of that name, so its tag must never
// move. A node is sent only the layers that it lacks.
//
// It calls imminent, at most once, if all that is left should take less time than a new pod needs to get as far as
// its image. From then on it finishes even if ctx ends, so a rollout may begin.
func (p *Provider) LoadBuild(ctx context.Context, ref string, imminent func()) error {
	loader, err := p.imageLoader()
	if err != nil {
		return err
	}
	return loader.LoadBuild(ctx, ref, imminent)
}

// DropImages removes from each node the images that pick returns, given the full names of all that it has. Pick is
// called from several goroutines.
func (p *Provider) DropImages(ctx context.Context, pick func(names []string) ([]string, error)) error {
	loader, err := p.imageLoader()
	if err != nil {
		return err
	}
	return loader.DropImages(ctx, pick)
}

// LoadImages streams images into each node that lacks them.
func (p *Provider) LoadImages(ctx context.Context, set imageset.Set) error {
	loader, err := p.imageLoader()
	if err != nil {
		return err
	}
	return loader.LoadSet(ctx, set)
}

// PinTags has every node pull each of some digests, by the full name of its image, and give it that name's tag.
// One that a node can't pull is a warning.
func (p *Provider) PinTags(ctx context.Context, digests map[string]string) error {
	loader, err := p.imageLoader()
	if err != nil {
		return err
	}
	return loader.PinTags(ctx, digests)
}

// Mirrors returns the URLs at which this machine may find what the nodes would pull from a repository, apart from
// that repository itself. It needs no cluster.
func (p *Provider) Mirrors(ctx context.Context, host, path string) []string {
	if !p.hasDriver() {
		return nil
	}
	if user, ok := p.driver().(driver.MirrorUser); ok {
		return user.Mirrors(ctx, host, path)
	}
	return nil
}

func (p *Provider) imageLoader() (driver.ImageLoader, error) {
	if p.hasDriver() {
		if loader, ok := p.driver().(driver.ImageLoader); ok {
			return loader, nil
		}
	}
	return nil, errors.New("deck can't load an image into this cluster. Pass --registry HOST/PREFIX, to push it to where that pulls from")
}
