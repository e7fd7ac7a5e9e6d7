package release

import (
	"context"

	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/render"
)

// Hooks describes some hooks of a release.
type Hooks struct {
	// Run says that one of them is a Job or a Pod.
	Run bool
	// Images names their images, without tags.
	Images []string
	Uses   []imageuse.Use
}

// LaterHooks describes the hooks that a first install doesn't show, as far as a rendering with no cluster does.
func (c Chart) LaterHooks(ctx context.Context) (upgrade, removal Hooks) {
	if c.TemplateOnly {
		return upgrade, removal
	}
	rendered, err := c.render(ctx, nil, render.Options{Release: c.asRevision(2, true), Capabilities: render.DefaultCapabilities()})
	if err != nil {
		// A chart may insist that an upgrade finds its password in the cluster.
		rendered, _ = c.render(ctx, nil, render.Options{Release: c.asRevision(1, false), Capabilities: render.DefaultCapabilities()})
	}
	revision := &helm.Release{Hooks: rendered.Hooks}
	return c.describeHooks(revision, helm.HookPreUpgrade, helm.HookPostUpgrade), c.describeHooks(revision, helm.HookPreDelete, helm.HookPostDelete)
}

func (c Chart) describeHooks(rendered *helm.Release, events ...helm.HookEvent) (hooks Hooks) {
	for _, event := range events {
		for _, hook := range c.hooksFor(rendered, event) {
			objects, _ := parse(hook.Path, hook.Manifest) // a mistake is told when the hook's turn comes
			for _, o := range objects {
				hooks.Run = hooks.Run || object.RunsToCompletion(object.KeyOf(o).GroupKind)
				hooks.Images = append(hooks.Images, object.ImageNames(o)...)
				hooks.Uses = append(hooks.Uses, object.ImageUses(o)...)
			}
		}
	}
	return hooks
}
