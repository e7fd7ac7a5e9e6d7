package release

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/engine"
	helmkube "helm.sh/helm/v3/pkg/kube"
	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	// digestLabel is on a revision, and identifies its chart with its dependencies, which Helm doesn't store.
	digestLabel = "deck.getdeck.dev/chart-digest-v1"
	// actionLabel says whether a revision was an install or an upgrade.
	actionLabel = "deck.getdeck.dev/action"
)

// Applier writes a release's objects.
type Applier interface {
	// Rendered is told what this run will write, and what the revision before it held, which is nil if there is none.
	Rendered(entries []plan.Entry, previous []*object.Object) error
	// Apply writes entries[from:to] in a phase, and returns when they are applied and, for a hook, complete.
	Apply(phase plan.Phase, from, to int) error
}

// Mark returns an object with the marks by which Helm knows it for this release's.
func (c Chart) Mark(o *object.Object) *object.Object {
	o = object.WithOwnMetadata(o)
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, o.GetLabels())
	maps.Copy(annotations, o.GetAnnotations())
	labels[managedByLabel] = "Helm"
	annotations[object.ReleaseNameAnnotation] = c.Name
	annotations[object.ReleaseNamespaceAnnotation] = c.Namespace
	o.SetLabels(labels)
	o.SetAnnotations(annotations)
	return o
}

// installing is Helm's client during an install or an upgrade. Helm makes one call for each step, in order.
type installing struct {
	base
	applier Applier
	// pending holds the steps that Helm hasn't reached.
	pending []span
}

type span struct {
	phase    plan.Phase
	from, to int
}

// advance applies the next step. Helm makes no call for a manifest that is empty, so that one is caught up with.
func (i *installing) advance(hook bool) error {
	for len(i.pending) > 0 {
		next := i.pending[0]
		i.pending = i.pending[1:]
		if err := i.applier.Apply(next.phase, next.from, next.to); err != nil || next.phase.IsHook() == hook {
			return err
		}
	}
	return nil
}

func (i *installing) Create(list helmkube.ResourceList) (*helmkube.Result, error) {
	return &helmkube.Result{Created: list}, i.advance(isHook(list))
}

func (i *installing) Update(_, target helmkube.ResourceList, _ bool) (*helmkube.Result, error) {
	return &helmkube.Result{Updated: target}, i.advance(false)
}

// history returns the revisions of a release, the latest first.
func history(config *action.Configuration, name string) ([]*helm.Release, error) {
	revisions, err := config.Releases.History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	releaseutil.Reverse(revisions, releaseutil.SortByRevision)
	return revisions, err
}

// Install installs or upgrades the release. If nothing has changed, it makes no revision, and only repairs drift.
func (c Chart) Install(ctx context.Context, client *kube.Client, applier Applier) error {
	writer := &installing{base: base{ctx, client, c.Namespace}, applier: applier}
	var previous []*object.Object
	upgrade := false
	announce := func(rendered *helm.Release) (err error) {
		var entries []plan.Entry
		for _, s := range c.steps(rendered, upgrade) {
			from := len(entries)
			if entries, err = appendEntries(entries, s.name, s.text, s.phase); err != nil {
				return err
			}
			writer.pending = append(writer.pending, span{s.phase, from, len(entries)})
		}
		return applier.Rendered(entries, previous)
	}
	config, err := configure(client, c.Namespace, writer, announce)
	if err != nil {
		return err
	}
	if config.Capabilities, err = capabilitiesOf(ctx, client); err != nil {
		return err
	}
	revisions, err := history(config, c.Name)
	if err != nil {
		return err
	}
	if len(revisions) > 0 {
		last := revisions[0]
		if last.Info.Status.IsPending() || last.Info.Status == helm.StatusUninstalling {
			// The deck is locked, so the run that left it this way is over.
			last.SetStatus(helm.StatusFailed, "Interrupted")
			if err := config.Releases.Update(last); err != nil {
				return err
			}
		}
		// After a first install that failed, an upgrade would skip the install hooks.
		deployed := slices.IndexFunc(revisions, func(r *helm.Release) bool { return r.Info.Status == helm.StatusDeployed })
		upgrade = deployed >= 0
		if previous, err = parse("the stored release", revisions[max(deployed, 0)].Manifest); err != nil {
			return err
		}
		previous = append([]*object.Object{}, previous...)
		if deployed == 0 && c.unchanged(last, previous, config, client) {
			if err := announce(&helm.Release{Manifest: last.Manifest}); err != nil {
				return err
			}
			return writer.advance(false)
		}
	}
	if err := c.run(config, upgrade); err != nil {
		return err
	}
	return writer.advance(false)
}

func (c Chart) digest() string { return strings.TrimPrefix(c.Digest, "sha256:")[:32] }

// run gives Helm no context: cancelled, Helm would return and go on in a goroutine. The Applier ends its calls instead.
func (c Chart) run(config *action.Configuration, upgrade bool) error {
	loaded, err := c.Chart()
	if err == nil {
		config.Capabilities, err = c.withOverrides(config.Capabilities)
	}
	if err != nil {
		return err
	}
	labels := map[string]string{digestLabel: c.digest(), actionLabel: "install"}
	if upgrade {
		labels[actionLabel] = "upgrade"
		u := action.NewUpgrade(config)
		u.Namespace = c.Namespace
		u.Labels = labels
		u.Description = c.Description
		u.Timeout = time.Hour
		u.ResetValues = true
		u.MaxHistory = maxHistory
		u.DisableHooks = c.NoHooks
		u.SkipSchemaValidation = c.SkipSchemaValidation
		_, err = u.Run(c.Name, loaded, c.Values)
		return err
	}
	config.Releases.MaxHistory = maxHistory
	i := action.NewInstall(config)
	i.ReleaseName = c.Name
	i.Namespace = c.Namespace
	i.Labels = labels
	i.Description = c.Description
	i.Timeout = time.Hour
	i.Replace = true
	i.SkipCRDs = true
	i.DisableHooks = c.NoHooks
	i.SkipSchemaValidation = c.SkipSchemaValidation
	_, err = i.Run(loaded, c.Values)
	return err
}

// unchanged reports whether an upgrade would be pointless: the chart and values are the same, and the cluster
// makes the chart render nothing new. What differs between two renderings is random, and doesn't count.
func (c Chart) unchanged(last *helm.Release, stored []*object.Object, config *action.Configuration, client *kube.Client) bool {
	if last.Labels[digestLabel] != c.digest() || !sameValues(last.Config, c.Values) {
		return false
	}
	hashes := func(objects []*object.Object) map[string]bool {
		set := map[string]bool{}
		for _, o := range objects {
			set[object.Hash(o)] = true
		}
		return set
	}
	known := hashes(stored)
	var fresh map[string]bool
	for range 2 {
		upgraded := last.Labels[actionLabel] == "upgrade"
		revision := 1
		if upgraded {
			revision = last.Version
		}
		rendered, err := c.render(engine.New(client.Retrying), config.Capabilities, revision, upgraded)
		if err != nil {
			return false // the upgrade will say why
		}
		objects, err := parse("", rendered.Manifest)
		if err != nil {
			return false
		}
		now := hashes(objects)
		maps.DeleteFunc(now, func(hash string, _ bool) bool { return known[hash] || fresh != nil && !fresh[hash] })
		fresh = now
		if len(fresh) == 0 {
			return true
		}
	}
	return false
}

// sameValues compares as JSON, which is how a revision stores its values.
func sameValues(a, b map[string]any) bool {
	canonical := func(values map[string]any) []byte {
		var decoded any
		encoded, _ := json.Marshal(values)
		_ = json.Unmarshal(encoded, &decoded)
		encoded, _ = json.Marshal(decoded)
		return encoded
	}
	return len(a)+len(b) == 0 || bytes.Equal(canonical(a), canonical(b))
}

// Stored returns the objects of the release's latest revision, with the hook that it stopped at, if any.
// The problem is empty if the revision is deployed, and entries is nil if there is none.
func (c Chart) Stored(client *kube.Client) (entries []plan.Entry, problem string, err error) {
	config, err := configure(client, c.Namespace, nil, nil)
	if err != nil {
		return nil, "", err
	}
	revisions, err := history(config, c.Name)
	if err != nil || len(revisions) == 0 {
		return nil, "", err
	}
	last := *revisions[0]
	if last.Info.Status != helm.StatusDeployed {
		problem = fmt.Sprintf("the Helm release %s is %s", c.Name, last.Info.Status)
	}
	last.Hooks = slices.DeleteFunc(last.Hooks, func(hook *helm.Hook) bool {
		return problem == "" || hook.LastRun.Phase == "" || hook.LastRun.Phase == helm.HookPhaseSucceeded
	})
	entries, err = c.entries(&last, last.Labels[actionLabel] == "upgrade")
	return append([]plan.Entry{}, entries...), problem, err
}
