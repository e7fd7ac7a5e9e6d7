package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/render"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	// digestLabel is on a revision, and identifies its chart with its dependencies, which Helm doesn't store, and its HookInputs.
	digestLabel = "deck.getdeck.dev/chart-digest-v1"
	// actionLabel says whether a revision was an install or an upgrade.
	actionLabel = "deck.getdeck.dev/action"
)

// Applier writes a release's objects.
type Applier interface {
	// Busy is told what takes time before anything is rendered, so that a timeout can name it.
	Busy(with string)
	// Overtaken is told that another client has worked on the release. Rendered may then be called a second time.
	Overtaken() error
	// Rendered is told what this run will write, and what the revision before it held, which is nil if there is none.
	Rendered(entries []plan.Entry, previous []*object.Object) error
	// Apply writes entries[from:to] in a phase, and returns when they are applied and, for a hook, complete.
	Apply(phase plan.Phase, from, to int) error
	// DeleteHook deletes a hook's object if that is safe, and returns when it has gone.
	DeleteHook(key object.Key) error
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

// Install installs or upgrades the release, once no other client holds it. If nothing has changed, it makes no
// revision, and only repairs drift.
func (c Chart) Install(ctx context.Context, client *kube.Client, turn Turn, applier Applier) error {
	for {
		writer := &installing{base: base{ctx, client, c.Namespace}, chart: c, applier: applier}
		err := writer.attempt(turn)
		if !errors.Is(err, errOvertaken) {
			return err
		}
		if err := applier.Overtaken(); err != nil {
			return err
		}
	}
}

// Revision says how a release gets a new one. It is empty if it gets none.
type Revision string

// The ways.
const (
	Installed Revision = "install"
	Upgraded  Revision = "upgrade"
)

// Rehearse is Install for a client that makes dry runs. It stores no revision, and waits for no other client.
func (c Chart) Rehearse(ctx context.Context, client *kube.Client, applier Applier) (Revision, error) {
	writer := &installing{base: base{ctx, client, c.Namespace}, chart: c, applier: applier}
	err := writer.attempt(Turn{})
	return writer.revision, err
}

// attempt goes by one look at the release's history, and returns errOvertaken if that proves out of date.
func (i *installing) attempt(turn Turn) error {
	c := i.chart
	config, err := configure(i.client, c.Namespace, i, i.complete)
	if err != nil {
		return err
	}
	revisions, waited, err := turn.take(i.ctx, i.client, config, c.Namespace, c.Name)
	if err == nil && waited {
		i.applier.Busy("")
		err = i.applier.Overtaken()
	}
	if err != nil {
		return err
	}
	if err := i.goOnFrom(config, revisions); err != nil {
		return err
	}
	capabilities, err := capabilitiesOf(i.ctx, i.client)
	if err != nil {
		return err
	}

	i.applier.Busy(c.StillRendering())
	if len(revisions) > 0 && revisions[0].Info.Status == helm.StatusDeployed {
		same, err := c.unchanged(i.ctx, i.client, capabilities, revisions)
		if err != nil {
			return err
		}
		if same {
			return i.repair(revisions[0])
		}
	}
	// Helm renders every install as revision 1, even after one that failed.
	revision := 1
	if i.upgrade {
		revision = revisions[0].Version + 1
	}
	options := render.Options{Purpose: render.Store, Release: c.asRevision(revision, i.upgrade), Capabilities: capabilities}
	if i.rendered, err = c.render(i.ctx, &render.Cluster{Config: i.client.Retrying}, options); err != nil {
		return err
	}
	i.applier.Busy("")
	config.Capabilities = capabilities
	if err := i.runHelm(config); err != nil {
		return err
	}
	return i.advance(false)
}

// goOnFrom ends a revision that was abandoned, and works out what the next one follows.
func (i *installing) goOnFrom(config *action.Configuration, revisions []*helm.Release) error {
	storeOf(config).pin(i.chart.Name, revisions)
	if len(revisions) == 0 {
		return nil
	}
	if last := revisions[0]; isHeld(last.Info.Status) {
		last.SetStatus(helm.StatusFailed, "Interrupted")
		if err := config.Releases.Update(last); err != nil {
			return err
		}
	}
	// After a first install that failed, an upgrade would skip the install hooks.
	deployed := slices.IndexFunc(revisions, func(r *helm.Release) bool { return r.Info.Status == helm.StatusDeployed })
	i.upgrade = deployed >= 0
	previous, err := parse("the stored release", revisions[max(deployed, 0)].Manifest)
	i.previous = append([]*object.Object{}, previous...)
	return err
}

// repair writes a revision's objects again, without its hooks.
func (i *installing) repair(last *helm.Release) error {
	i.applier.Busy("")
	if err := i.announce(&helm.Release{Manifest: last.Manifest}); err != nil {
		return err
	}
	return i.advance(false)
}

// announce tells the applier of a revision's objects, and notes its steps.
func (i *installing) announce(revision *helm.Release) (err error) {
	var entries []plan.Entry
	for _, s := range i.chart.steps(revision, i.upgrade) {
		from := len(entries)
		entries, err = appendEntries(entries, s.name, s.text, s.phase)
		if err != nil {
			return err
		}
		i.pending = append(i.pending, span{s.phase, from, len(entries)})
	}
	return i.applier.Rendered(entries, i.previous)
}

func (c Chart) digest() string {
	if c.HookInputs != "" {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(c.Digest+c.HookInputs)))[:32]
	}
	return strings.TrimPrefix(c.Digest, "sha256:")[:32]
}

// Installed describes the chart of the release's latest revision. It is nil if there is none.
func (c Chart) Installed(client *kube.Client) (*chart.Metadata, error) {
	revisions, err := c.revisions(client)
	if err != nil || len(revisions) == 0 || revisions[0].Chart == nil {
		return nil, err
	}
	return revisions[0].Chart.Metadata, nil
}

func (c Chart) revisions(client *kube.Client) ([]*helm.Release, error) {
	config, err := configure(client, c.Namespace, nil, nil)
	if err != nil {
		return nil, err
	}
	return history(config, c.Name)
}

// Stored returns the objects of the release's latest revision, with the hook that it stopped at, if any.
// The problem is empty if the revision is deployed, and entries is nil if there is none.
func (c Chart) Stored(client *kube.Client) (entries []plan.Entry, problem string, err error) {
	revisions, err := c.revisions(client)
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
	entries, err = c.entries(&last, last.Labels[actionLabel] == string(Upgraded))
	return append([]plan.Entry{}, entries...), problem, err
}
