package release

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/render"
)

var documentStart = regexp.MustCompile(`(?m)^---\n`)

// patch changes a rendering before Helm sees it, so that the revision holds what was installed.
func (c Chart) patch(rendered *render.Rendering) error {
	if len(c.Patches.Patches) == 0 {
		return nil
	}
	var patched sorted
	for _, document := range documentStart.Split(rendered.Manifest, -1) {
		text, err := c.patchDocument(document)
		if err != nil {
			return err
		}
		if text == document && text != "" {
			patched.manifest.WriteString("---\n" + text)
			continue
		}
		comment, _, _ := strings.Cut(document, "\n")
		if err := patched.add(strings.TrimPrefix(comment, "# Source: "), text); err != nil {
			return err
		}
	}
	for _, hook := range rendered.Hooks {
		text, err := c.patchDocument(hook.Manifest)
		if err == nil && text == hook.Manifest {
			patched.hooks = append(patched.hooks, hook)
		} else if err == nil {
			err = patched.add(hook.Path, text)
		}
		if err != nil {
			return err
		}
	}
	rendered.Manifest = patched.manifest.String()
	rendered.Hooks = patched.hooks
	return nil
}

// sorted is a rendering that is being put together again.
type sorted struct {
	manifest strings.Builder
	hooks    []*helm.Hook
}

// add has Helm read a patched document again, since its annotations say whether it is a hook, and of what kind.
func (s *sorted) add(template, text string) error {
	hooks, manifests, err := releaseutil.SortManifests(map[string]string{template: text}, nil, releaseutil.InstallOrder)
	s.hooks = append(s.hooks, hooks...)
	for _, m := range manifests {
		fmt.Fprintf(&s.manifest, "---\n# Source: %s\n%s\n", template, m.Content)
	}
	return err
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
		documents = append(documents, string(encoded))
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
