package prune

import (
	"context"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/release"
)

// Preview is what Prune would do.
type Preview struct {
	Deleted  []inventory.Entry
	Releases []inventory.Release
	// Hooks holds the objects of those releases' delete hooks.
	Hooks []Hook
	Kept  []Kept
}

// Hook is one object of a delete hook.
type Hook struct {
	Key           object.Key
	Object        *object.Object
	Event, Source string
}

// Preview takes Prune's decisions, and deletes nothing. The client must be one that makes dry runs.
func (p Pruner) Preview(ctx context.Context, wanted Wanted) (preview Preview, err error) {
	s := p.newSweep()
	releases, err := s.decide(ctx, p.confirmOtherOrigin(leftovers(p.Ledger.All(), wanted, p.Client.Kinds())))
	if err != nil {
		return preview, err
	}
	for _, r := range releases {
		preview.Releases = append(preview.Releases, r.Release)
		hooks, err := s.dueHooks(r)
		if err != nil {
			return preview, err
		}
		preview.Hooks = append(preview.Hooks, hooks...)
	}
	if err := s.chooseHooks(ctx); err != nil {
		return preview, err
	}
	for _, t := range s.targets {
		t.Namespace = t.key.Namespace
		preview.Deleted = append(preview.Deleted, t.Entry)
	}
	preview.Kept = s.Kept
	return preview, nil
}

// dueHooks returns the delete hooks that an uninstall has yet to run.
func (s *sweep) dueHooks(r *leaving) (due []Hook, err error) {
	r.settleHooks()
	for _, step := range []struct {
		event string
		isDue bool
		list  func() ([]release.Hook, error)
	}{{"pre-delete", r.Stage == "", r.steps.PreDelete}, {"post-delete", r.Stage != inventory.Deleted, r.steps.PostDelete}} {
		if !step.isDue || !s.runsHooksOf(r) {
			continue
		}
		hooks, err := step.list()
		if err != nil {
			return nil, err
		}
		for _, hook := range hooks {
			if key := s.keyOf(hook); !s.NoPods || !object.RunsToCompletion(key.GroupKind) {
				due = append(due, Hook{key, hook.Object, step.event, r.Source})
			}
		}
	}
	return due, nil
}
