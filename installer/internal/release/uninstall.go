package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Uninstall is the steps of helm uninstall, for the caller to take one at a time. Helm's own action can't be resumed:
// it forgets a release whose post-delete hook has failed.
type Uninstall struct {
	storage *storage.Storage
	// revisions has the latest first. It is empty if the release has gone.
	revisions []*helm.Release
}

// Hook is one object of a hook that deck runs without Helm: pre-delete, post-delete or test.
type Hook struct {
	Object *object.Object
	// Replace says that an earlier object of its name goes first, and CleanUp that it goes when all hooks have succeeded.
	Replace, CleanUp bool
}

// Runs reports whether it is a Job or a Pod.
func (h Hook) Runs() bool { return object.RunsToCompletion(object.KeyOf(h.Object).GroupKind) }

// TestName is what the result of a source's test hook is called.
func (h Hook) TestName(source string) string { return source + ": " + h.Object.GetName() }

// OpenUninstall reads a release's revisions, once no other client holds it.
func OpenUninstall(ctx context.Context, client *kube.Client, turn Turn, namespace, name string) (*Uninstall, error) {
	stored, err := read(ctx, client, turn, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("can't uninstall the Helm release %s: %w", name, err)
	}
	return stored, nil
}

func read(ctx context.Context, client *kube.Client, turn Turn, namespace, name string) (*Uninstall, error) {
	config, err := configure(client, namespace, nil, nil)
	if err != nil {
		return nil, err
	}
	revisions, _, err := turn.take(ctx, client, config, namespace, name)
	return &Uninstall{config.Releases, revisions}, err
}

// WasUp reports whether the release ever came up. If not, its hooks would wait for what isn't there.
func (u *Uninstall) WasUp() bool {
	return slices.ContainsFunc(u.revisions, func(r *helm.Release) bool {
		return slices.Contains([]helm.Status{helm.StatusDeployed, helm.StatusSuperseded, helm.StatusUninstalling}, r.Info.Status)
	})
}

// Objects returns what the release may have in the cluster: the objects of its deployed revision, and of any since.
func (u *Uninstall) Objects() (keys []object.Key, err error) {
	for _, revision := range u.revisions {
		if revision.Info.Status == helm.StatusSuperseded || revision.Info.Status == helm.StatusUninstalled {
			break
		}
		objects, err := parse("the stored release", revision.Manifest)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			key := object.KeyOf(o)
			key.Namespace = cmp.Or(key.Namespace, revision.Namespace)
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// PreDelete returns the hooks to run before the release's objects go, in order.
func (u *Uninstall) PreDelete() ([]Hook, error) {
	hooks := u.hooksFor(helm.HookPreDelete)
	isDue := func(hook *helm.Hook) bool { return hook.LastRun.Phase != helm.HookPhaseSucceeded }
	// helm uninstall may have got beyond them.
	if len(hooks) > 0 && u.revisions[0].Info.Status == helm.StatusUninstalling && !slices.ContainsFunc(hooks, isDue) {
		return nil, nil
	}
	return u.objectsOf(hooks)
}

// PostDelete returns the hooks to run when they have gone, in order.
func (u *Uninstall) PostDelete() ([]Hook, error) {
	return u.objectsOf(u.hooksFor(helm.HookPostDelete))
}

// Tests returns the test hooks of a release's latest revision, in order, once no other client holds it.
func Tests(ctx context.Context, client *kube.Client, turn Turn, namespace, name string) ([]Hook, error) {
	stored, err := read(ctx, client, turn, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("can't test the Helm release %s: %w", name, err)
	}
	return stored.objectsOf(stored.hooksFor(helm.HookTest))
}

func (u *Uninstall) hooksFor(event helm.HookEvent) []*helm.Hook {
	if len(u.revisions) == 0 || u.revisions[0].Info.Status == helm.StatusUninstalled {
		return nil
	}
	hooks := slices.DeleteFunc(slices.Clone(u.revisions[0].Hooks), func(hook *helm.Hook) bool { return !slices.Contains(hook.Events, event) })
	slices.SortStableFunc(hooks, func(a, b *helm.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), strings.Compare(a.Name, b.Name))
	})
	return hooks
}

func (u *Uninstall) objectsOf(hooks []*helm.Hook) (all []Hook, err error) {
	for _, hook := range hooks {
		objects, err := parse(hook.Path, hook.Manifest)
		if err != nil {
			return nil, err
		}
		replace := len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, helm.HookBeforeHookCreation)
		for _, o := range objects {
			o.SetNamespace(cmp.Or(o.GetNamespace(), u.revisions[0].Namespace))
			all = append(all, Hook{o, replace, slices.Contains(hook.DeletePolicies, helm.HookSucceeded)})
		}
	}
	return all, nil
}

// Begin marks the release as on its way out, so that whoever installs it again runs its install hooks.
func (u *Uninstall) Begin() error {
	if len(u.revisions) == 0 {
		return nil
	}
	last := u.revisions[0]
	if last.Info.Status == helm.StatusUninstalling || last.Info.Status == helm.StatusUninstalled {
		return nil
	}
	last.SetStatus(helm.StatusUninstalling, "Deletion in progress")
	last.Info.Deleted = helmtime.Now()
	return u.storage.Update(last)
}

// Purge deletes the release's revisions, the latest last.
func (u *Uninstall) Purge() error {
	for _, revision := range slices.Backward(u.revisions) {
		if _, err := u.storage.Delete(revision.Name, revision.Version); err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
			return err
		}
	}
	return nil
}
