package release

import (
	"bytes"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	helmkube "helm.sh/helm/v3/pkg/kube"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/render"
)

// installing is Helm's client during an install or an upgrade. Helm makes one call for each step, in order.
type installing struct {
	base
	chart   Chart
	applier Applier
	upgrade bool
	// revision is set once Helm is run.
	revision Revision
	// previous holds the objects of the revision before, and is nil if there is none.
	previous []*object.Object
	rendered render.Result
	// pending holds the steps that Helm hasn't reached.
	pending []span
}

type span struct {
	phase    plan.Phase
	from, to int
}

// runHelm has Helm install what is rendered already, since nothing could stop Helm's own rendering. Helm gets a chart
// with no templates, the manifest from a post-renderer, and the rest of the revision from complete.
//
// It gets no context: cancelled, Helm would return and go on in a goroutine. The Applier ends its calls instead.
func (i *installing) runHelm(config *action.Configuration) (err error) {
	c, metadata := i.chart, i.rendered.Chart.Metadata
	empty := &chart.Chart{Metadata: &chart.Metadata{APIVersion: metadata.APIVersion, Name: metadata.Name, Version: metadata.Version}}
	i.revision = Installed
	if i.upgrade {
		i.revision = Upgraded
	}
	labels := map[string]string{digestLabel: c.digest(), actionLabel: string(i.revision)}
	if i.upgrade {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace = c.Namespace
		upgrade.Labels = labels
		upgrade.Description = c.Description
		upgrade.Timeout = time.Hour
		upgrade.ResetValues = true
		upgrade.MaxHistory = maxHistory
		upgrade.DisableHooks = c.NoHooks
		upgrade.PostRenderer = fixedManifest(i.rendered.Manifest)
		_, err = upgrade.Run(c.Name, empty, c.Values)
		return err
	}
	config.Releases.MaxHistory = maxHistory
	install := action.NewInstall(config)
	install.ReleaseName = c.Name
	install.Namespace = c.Namespace
	install.Labels = labels
	install.Description = c.Description
	install.Timeout = time.Hour
	install.Replace = true
	install.DisableHooks = c.NoHooks
	install.PostRenderer = fixedManifest(i.rendered.Manifest)
	_, err = install.Run(empty, c.Values)
	return err
}

type fixedManifest string

func (m fixedManifest) Run(*bytes.Buffer) (*bytes.Buffer, error) {
	return bytes.NewBufferString(string(m)), nil
}

// complete makes a new revision what Helm would have made of the real chart. It isn't stored yet, and no hook has run.
func (i *installing) complete(revision *helm.Release) error {
	revision.Chart = i.rendered.Chart
	revision.Hooks = i.rendered.Hooks
	revision.Info.Notes = i.rendered.Notes
	return i.announce(revision)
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

// Delete is called for hooks alone, as their policies ask. What leaves a release is pruned with the rest of the deck.
func (i *installing) Delete(list helmkube.ResourceList) (*helmkube.Result, []error) {
	for _, info := range list {
		if err := i.applier.DeleteHook(object.KeyOf(objectOf(info))); err != nil {
			return &helmkube.Result{}, []error{err}
		}
	}
	return &helmkube.Result{Deleted: list}, nil
}
