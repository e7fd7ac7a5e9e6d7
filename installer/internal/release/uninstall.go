package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	helmkube "helm.sh/helm/v3/pkg/kube"
	helm "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Removal is how to uninstall a release.
type Removal struct {
	Name, Namespace string
	NoHooks         bool
	// RunHook writes one object of a delete hook, and waits for it.
	RunHook func(*object.Object) error
	// DeleteObjects is called once, between the pre-delete and the post-delete hooks.
	DeleteObjects func() error
}

type uninstalling struct {
	base
	removal Removal
	deleted func() error
}

func (u uninstalling) Create(list helmkube.ResourceList) (*helmkube.Result, error) {
	for _, info := range list {
		if err := u.removal.RunHook(objectOf(info)); err != nil {
			return &helmkube.Result{}, err
		}
	}
	return &helmkube.Result{Created: list}, nil
}

func (uninstalling) Update(_, _ helmkube.ResourceList, _ bool) (*helmkube.Result, error) {
	return &helmkube.Result{}, errors.ErrUnsupported
}

// DeleteWithPropagationPolicy is how Helm deletes a release's own objects.
func (u uninstalling) DeleteWithPropagationPolicy(helmkube.ResourceList, metav1.DeletionPropagation) (*helmkube.Result, []error) {
	if err := u.deleted(); err != nil {
		return &helmkube.Result{}, []error{err}
	}
	return &helmkube.Result{}, nil
}

// Uninstall runs a release's delete hooks around the deletion of its objects, and then forgets the release.
func Uninstall(ctx context.Context, client *kube.Client, removal Removal) error {
	var deletion error
	writer := uninstalling{base{ctx, client, removal.Namespace}, removal, sync.OnceValue(func() error {
		deletion = removal.DeleteObjects()
		return deletion
	})}
	config, err := configure(client, removal.Namespace, writer, nil)
	if err != nil {
		return err
	}
	config.Capabilities = chartutil.DefaultCapabilities
	revisions, err := history(config, removal.Name)
	if err == nil && len(revisions) > 0 {
		uninstall := action.NewUninstall(config)
		// A hook of a release that never came up, or is half gone, would wait for what isn't there.
		wasUp := slices.ContainsFunc(revisions, func(r *helm.Release) bool { return r.Info.Status == helm.StatusDeployed })
		uninstall.DisableHooks = removal.NoHooks || !wasUp
		uninstall.DeletionPropagation = "background"
		_, err = uninstall.Run(removal.Name)
	}
	if err != nil && deletion == nil {
		return fmt.Errorf("can't uninstall the Helm release %s: %w. To skip its hooks, run helm uninstall --no-hooks -n %s %[1]s", removal.Name, err, removal.Namespace)
	}
	return writer.deleted()
}
