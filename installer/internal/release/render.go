// Package release takes a chart with its values and makes it a real Helm release, but hands every object to an
// Applier to be written, so that a release is ordered like the rest of its deck.
package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/sources"
)

// Chart is a helm source with its namespace.
type Chart struct {
	*sources.Release
	Namespace    string
	TemplateOnly bool
}

// ID returns namespace/name of the chart's release.
func (c Chart) ID() string { return c.Namespace + "/" + c.Name }

// CRDs returns the objects of the chart's crds/ folders. Helm never upgrades them, so deck applies them itself.
func (c Chart) CRDs() ([]plan.Entry, error) {
	if c.SkipCRDs {
		return nil, nil
	}
	loaded, err := c.Chart()
	if err == nil {
		err = chartutil.ProcessDependenciesWithMerge(loaded, c.Values)
	}
	if err != nil {
		return nil, err
	}
	var entries []plan.Entry
	for _, crd := range loaded.CRDObjects() {
		if entries, err = appendEntries(entries, crd.Filename, string(crd.File.Data), plan.ChartCRD); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func parse(name, text string) ([]*object.Object, error) {
	objects, err := manifest.Parse(name, []byte(text), nil)
	return object.WithNames(objects), err
}

func appendEntries(entries []plan.Entry, name, text string, phase plan.Phase) ([]plan.Entry, error) {
	objects, err := parse(name, text)
	for _, o := range objects {
		entries = append(entries, plan.Entry{Object: o, Phase: phase})
	}
	return entries, err
}

// Preview renders the chart as for a first install, with no cluster.
func (c Chart) Preview() ([]plan.Entry, error) {
	capabilities := chartutil.DefaultCapabilities.Copy()
	// Helm's default is set by its own build, and is 1.20 in any other.
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.34.3", Major: "1", Minor: "34"}
	rendered, err := c.render(engine.Engine{}, capabilities, 1, false)
	if err != nil {
		return nil, err
	}
	return c.entries(rendered, false)
}

// Template renders a templateOnly chart against the cluster.
func (c Chart) Template(ctx context.Context, client *kube.Client) ([]plan.Entry, error) {
	capabilities, err := capabilitiesOf(ctx, client)
	if err != nil {
		return nil, err
	}
	rendered, err := c.render(engine.New(client.Retrying), capabilities, 1, false)
	if err != nil {
		return nil, err
	}
	return c.entries(rendered, false)
}

// capabilitiesOf asks afresh, since an operator may have added kinds that deck has had no reason to notice.
func capabilitiesOf(ctx context.Context, client *kube.Client) (*chartutil.Capabilities, error) {
	version, err := client.ServerVersion(ctx)
	if err == nil {
		err = client.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	served := map[string]bool{}
	for _, kind := range client.Kinds().All() {
		for _, r := range client.Kinds().Versions(kind.GroupKind()) {
			served[r.GroupVersion().String()] = true
			served[r.GroupVersion().String()+"/"+r.Kind] = true
		}
	}
	return &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		APIVersions: slices.Sorted(maps.Keys(served)), HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
	}, nil
}

// withOverrides applies --kube-version and --api-versions.
func (c Chart) withOverrides(capabilities *chartutil.Capabilities) (*chartutil.Capabilities, error) {
	capabilities = capabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, c.APIVersions)
	if c.KubeVersion != "" {
		version, err := chartutil.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("helmArgs: --kube-version: %w", err)
		}
		capabilities.KubeVersion = *version
	}
	return capabilities, nil
}

// render returns a release that holds only a manifest and hooks.
func (c Chart) render(renderer engine.Engine, capabilities *chartutil.Capabilities, revision int, upgrade bool) (*helm.Release, error) {
	loaded, err := c.Chart()
	if err == nil {
		capabilities, err = c.withOverrides(capabilities)
	}
	if err == nil {
		err = chartutil.ProcessDependenciesWithMerge(loaded, c.Values)
	}
	if err != nil {
		return nil, err
	}
	options := chartutil.ReleaseOptions{Name: c.Name, Namespace: c.Namespace, Revision: revision, IsInstall: !upgrade, IsUpgrade: upgrade}
	values, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, c.Values, options, capabilities, c.SkipSchemaValidation)
	if err != nil {
		return nil, err
	}
	files, err := renderer.Render(loaded, values)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var text strings.Builder
	for _, m := range manifests {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	return &helm.Release{Manifest: text.String(), Hooks: hooks}, err
}

// hooksFor returns the hooks of an event in the order in which Helm runs them.
func (c Chart) hooksFor(rendered *helm.Release, event helm.HookEvent) []*helm.Hook {
	var hooks []*helm.Hook
	for _, hook := range rendered.Hooks {
		if slices.Contains(hook.Events, event) && !c.NoHooks {
			hooks = append(hooks, hook)
		}
	}
	slices.SortStableFunc(hooks, func(a, b *helm.Hook) int { return cmp.Or(a.Weight-b.Weight, strings.Compare(a.Name, b.Name)) })
	return hooks
}

// step is a hook or a release's manifest, which Helm writes in one call.
type step struct {
	name, text string
	phase      plan.Phase
}

func (c Chart) steps(rendered *helm.Release, upgrade bool) (steps []step) {
	add := func(event helm.HookEvent, phase plan.Phase) {
		for _, hook := range c.hooksFor(rendered, event) {
			steps = append(steps, step{hook.Path, hook.Manifest, phase})
		}
	}
	pre, post := helm.HookPreInstall, helm.HookPostInstall
	if upgrade {
		pre, post = helm.HookPreUpgrade, helm.HookPostUpgrade
	}
	add(pre, plan.PreHook)
	steps = append(steps, step{"the rendered chart", rendered.Manifest, plan.Main})
	add(post, plan.PostHook)
	if c.TemplateOnly && !c.SkipTests {
		add(helm.HookTest, plan.PostHook)
	}
	return steps
}

func (c Chart) entries(rendered *helm.Release, upgrade bool) (entries []plan.Entry, err error) {
	for _, s := range c.steps(rendered, upgrade) {
		if c.TemplateOnly {
			s.phase = plan.Plain
		}
		if entries, err = appendEntries(entries, s.name, s.text, s.phase); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
