// Package release takes a chart with its values and makes it a real Helm release, but hands every object to an
// Applier to be written, so that a release is ordered like the rest of its deck.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/patches"
	"github.com/getdeck/deck/internal/render"
	"github.com/getdeck/deck/sources"
)

// Chart is a helm source with its namespace.
type Chart struct {
	*sources.Release
	Namespace    string
	TemplateOnly bool
	// Timeout, if not zero, bounds each rendering.
	Timeout time.Duration
	// HookInputs stands for what its upgrade hooks depend on besides the chart and values. A change of it makes a new revision.
	HookInputs string
	// Patches apply to all that it renders. MustMatch holds those that only a rendering against the cluster can bear out.
	Patches   patches.List
	MustMatch []*patches.Patch
}

// ID returns namespace/name of the chart's release.
func (c Chart) ID() string { return c.Namespace + "/" + c.Name }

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

// Preview is a chart as for a first install, with no cluster.
type Preview struct {
	// CRDs holds the objects of the crds/ folders. Helm never upgrades them, so deck applies them itself.
	CRDs    []plan.Entry
	Entries []plan.Entry
	// Problem says why there are no entries, which may only mean that the chart needs a cluster.
	Problem error
	// Garbled names the values whose digits the chart loses.
	Garbled []string
}

// Preview renders the chart with no cluster. An error means that a cluster wouldn't help.
func (c Chart) Preview(ctx context.Context) (preview Preview, err error) {
	options := render.Options{Release: c.asRevision(1, false), Capabilities: render.DefaultCapabilities()}
	if !c.SkipCRDs {
		options.Purpose = render.WithCRDs
	}
	rendered, err := c.render(ctx, nil, options)
	if _, unfit := errors.AsType[*patches.Error](err); unfit || render.OverLimit(err) {
		return Preview{}, err
	}
	preview.Problem = err
	preview.Garbled = rendered.Garbled
	if err == nil {
		preview.Entries, preview.Problem = c.entries(&helm.Release{Manifest: rendered.Manifest, Hooks: rendered.Hooks}, false)
	}
	// Without its CRDs, a chart would be installed in part.
	if err != nil && !rendered.HasCRDs && !c.SkipCRDs {
		return Preview{}, err
	}
	for _, file := range rendered.CRDs {
		objects, err := parse(file.Name, string(file.Data))
		if err == nil {
			objects, err = c.Patches.ApplyToAll(objects)
		}
		if err != nil {
			return Preview{}, err
		}
		shipper := &object.Shipper{Chart: rendered.Metadata.Name, Version: rendered.Metadata.Version, SubchartVersion: file.SubchartVersion}
		for _, o := range objects {
			preview.CRDs = append(preview.CRDs, plan.Entry{Object: o, Phase: plan.ChartCRD, ShippedBy: shipper})
		}
	}
	return preview, nil
}

// Template renders a templateOnly chart against the cluster.
func (c Chart) Template(ctx context.Context, client *kube.Client) ([]plan.Entry, error) {
	capabilities, err := capabilitiesOf(ctx, client)
	if err != nil {
		return nil, err
	}
	rendered, err := c.render(ctx, &render.Cluster{Config: client.Retrying}, render.Options{Release: c.asRevision(1, false), Capabilities: capabilities})
	if err != nil {
		return nil, err
	}
	return c.entries(&helm.Release{Manifest: rendered.Manifest, Hooks: rendered.Hooks}, false)
}

// LearnLookups has the run's mask learn the Secrets that the chart looks up, whose values a stored revision may hold.
func (c Chart) LearnLookups(ctx context.Context, client *kube.Client) {
	_, _ = c.Template(ctx, client) // a rendering that fails has still taught what it read
}

// StillRendering says what a source waits for while its chart is rendered.
func (c Chart) StillRendering() string {
	return fmt.Sprintf("the chart of %s is still being rendered. Look in its templates for a loop or a recursion that doesn't end", c.Name)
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

func (c Chart) asRevision(revision int, upgrade bool) chartutil.ReleaseOptions {
	return chartutil.ReleaseOptions{Name: c.Name, Namespace: c.Namespace, Revision: revision, IsInstall: !upgrade, IsUpgrade: upgrade}
}

// render adds the source's values and helmArgs to options, and applies its patches. The cluster may be nil.
func (c Chart) render(ctx context.Context, cluster *render.Cluster, options render.Options) (render.Result, error) {
	loaded, err := c.Chart()
	if err == nil {
		options.Capabilities, err = c.withOverrides(options.Capabilities)
	}
	if err != nil {
		return render.Result{}, err
	}
	options.SkipSchemaValidation = c.SkipSchemaValidation
	rendered, err := render.Render(ctx, render.Request{Chart: loaded, Values: c.Values, Options: options, Cluster: cluster, Timeout: c.Timeout})
	if err == nil {
		err = c.patch(&rendered.Rendering)
	}
	if err == nil && cluster != nil {
		err = c.checkMatches()
	}
	return rendered, err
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
		entries, err = appendEntries(entries, s.name, s.text, s.phase)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
