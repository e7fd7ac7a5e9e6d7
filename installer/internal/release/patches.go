package release

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	helm "helm.sh/helm/v3/pkg/release"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/render"
)

var (
	documentStart = regexp.MustCompile(`(?m)^---\n`)
	sourceComment = regexp.MustCompile(`^# Source: .*\n`)
)

// patch changes a rendering before Helm sees it, so that the revision holds what was installed.
func (c Chart) patch(rendered *render.Rendering) error {
	if len(c.Patches.Patches) == 0 {
		return nil
	}
	var text strings.Builder
	for _, document := range documentStart.Split(rendered.Manifest, -1) {
		patched, err := c.patchDocument(document)
		if err != nil {
			return err
		}
		if patched != "" {
			text.WriteString("---\n" + patched)
		}
	}
	rendered.Manifest = text.String()
	for _, hook := range rendered.Hooks {
		var err error
		hook.Manifest, err = c.patchDocument(hook.Manifest)
		if err != nil {
			return err
		}
	}
	rendered.Hooks = slices.DeleteFunc(rendered.Hooks, func(hook *helm.Hook) bool { return hook.Manifest == "" })
	return nil
}

// patchDocument returns the very text if no patch matches it, and "" if one deletes its object.
func (c Chart) patchDocument(text string) (string, error) {
	objects, err := manifest.Parse("", []byte(text), nil)
	if err != nil {
		return text, nil // that is told when its turn comes, if it ever does
	}
	patched, err := c.Patches.ApplyToAll(objects)
	if err != nil || slices.Equal(patched, objects) {
		return text, err
	}
	var documents []string
	for _, o := range patched {
		encoded, err := yaml.Marshal(o.Object)
		if err != nil {
			return "", err
		}
		documents = append(documents, sourceComment.FindString(text)+string(encoded))
	}
	return strings.Join(documents, "---\n"), nil
}

// checkMatches is for a rendering against the cluster.
func (c Chart) checkMatches() error {
	for _, patch := range c.MustMatch {
		if !patch.HasMatched() {
			return errors.New(patch.Unmatched() + ". Correct its target, or remove it")
		}
	}
	return nil
}

// TryPatches renders an install and an upgrade with no cluster, only so that the patches note what they match.
func (c Chart) TryPatches(ctx context.Context) {
	for _, release := range []chartutil.ReleaseOptions{c.asRevision(1, false), c.asRevision(2, true)} {
		_, _ = c.render(ctx, nil, render.Options{Release: release, Capabilities: render.DefaultCapabilities()}) // one that fails matches nothing
	}
}

// Knowing returns the chart as it renders once some more API versions are served.
func (c Chart) Knowing(versions []string) Chart {
	c.Release = new(*c.Release)
	c.APIVersions = slices.Concat(c.APIVersions, versions)
	return c
}
