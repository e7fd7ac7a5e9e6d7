package prune

import (
	"context"
	"fmt"
	"strings"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/words"
)

// runHook writes one object of a release's delete hook, and waits for it if it runs.
func (s *sweep) runHook(parent context.Context, o *object.Object, of inventory.Release) error {
	key := s.Client.Resolve(object.KeyOf(o))
	o.SetNamespace(key.Namespace)
	ctx, cancel := context.WithTimeout(parent, s.Timeout)
	defer cancel()
	if !object.RunsToCompletion(key.GroupKind) {
		_, err := s.writeHook(ctx, o, of)
		return err
	}
	if s.NoPods {
		s.Info(fmt.Sprintf("the hook %s is skipped: this cluster runs no pods", key))
		return nil
	}

	if err := s.Client.DeleteAndWait(ctx, key); err != nil {
		return err
	}
	// With a TTL, a quick Job could come and go before its watch has begun.
	watcher := s.Client.NewWatcher()
	if err := watcher.Await(ctx, func(view *kube.View) bool { return view.Listed(kube.Only(key)) }); err != nil {
		return fmt.Errorf("can't watch the hook %s: %w", key, err)
	}
	written, err := s.writeHook(ctx, o, of)
	if err != nil {
		return err
	}
	var status object.Status
	err = watcher.Await(ctx, func(view *kube.View) bool {
		if seen := view.Get(kube.Only(key), key.Name); seen.Reflects(written.ResourceVersion) {
			status = object.Completion(seen.Object)
		}
		return status.Ready || status.Failed
	})
	if status.Ready {
		return nil
	}
	if err != nil {
		status.Reason = "hasn't completed after " + words.Duration(s.Timeout)
	}
	cause := diagnose.Object(parent, s.Client, key)
	return fmt.Errorf("the hook %s %s %s", key, status.Reason, strings.Join(cause.Lines, ", "))
}

// writeHook writes a hook's object, and adds it to what the sweep deletes last.
func (s *sweep) writeHook(ctx context.Context, o *object.Object, of inventory.Release) (written *kube.Meta, err error) {
	err = s.Client.Persist(ctx, func(ctx context.Context) (err error) {
		written, err = s.Client.Merge(ctx, kube.Write{Object: o, Manager: kube.HelmManager}, nil, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	entry := inventory.Entry{Name: o.GetName(), Hook: true, Release: of.ID()}
	s.targets = append(s.targets, target{entry, object.KeyOf(o), written})
	return written, nil
}
