package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/words"
)

// runHooks runs a release's hooks for one event, and reports whether there were any to run.
func (s *sweep) runHooks(ctx context.Context, r *leaving, event string, list func() ([]release.Hook, error)) (ran bool, err error) {
	if !s.runsHooksOf(r) {
		return false, nil
	}
	hooks, err := list()
	if err == nil {
		err = s.runInOrder(ctx, hooks, r.Release)
	}
	if err != nil {
		return false, fmt.Errorf("a %s hook of the Helm release %s failed: %w\nThe same command runs it again. Pass --no-hooks to go on without it", event, r.ID(), err)
	}
	return len(hooks) > 0, nil
}

func (s *sweep) runInOrder(ctx context.Context, hooks []release.Hook, of inventory.Release) error {
	if err := s.recordHooks(ctx, hooks, of); err != nil {
		return err
	}
	for _, hook := range hooks {
		if err := s.runHook(ctx, hook); err != nil {
			return err
		}
	}
	for _, hook := range slices.Backward(hooks) {
		if !hook.CleanUp {
			continue
		}
		if err := s.deleteByPolicy(ctx, s.keyOf(hook)); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) keyOf(hook release.Hook) object.Key {
	return s.Client.Resolve(object.KeyOf(hook.Object))
}

// recordHooks stores the hooks' objects before they are written. One that the deck has in its own right stays as it is.
func (s *sweep) recordHooks(ctx context.Context, hooks []release.Hook, of inventory.Release) error {
	var records inventory.Records
	for _, hook := range hooks {
		key := s.keyOf(hook)
		if old := s.Ledger.Get(key); s.Ledger.Has(key) && (!old.Hook || old.Release != of.ID() || object.HoldsData(key.GroupKind)) {
			continue
		}
		entry := inventory.EntryFor(key, "")
		entry.Hook = true
		entry.Release = of.ID()
		records.Entries = append(records.Entries, entry)
		s.reopen(key)
		if !slices.Contains(s.hooks, key) {
			s.hooks = append(s.hooks, key)
		}
	}
	return s.Ledger.Record(ctx, records, s.Client.Existing())
}

func (s *sweep) discarder() Discarder { return Discarder{s.Client, s.Ledger, s.Info} }

// deleteByPolicy leaves an object that the deck has in its own right to its turn.
func (s *sweep) deleteByPolicy(ctx context.Context, key object.Key) error {
	if !s.Ledger.Get(key).IsDeleteOrTestHook() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	return s.discarder().ByPolicy(ctx, key)
}

// deleteEarlierRun frees the name of a hook's Job or Pod.
func (s *sweep) deleteEarlierRun(ctx context.Context, key object.Key) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	live, err := s.Client.Get(ctx, key)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	entry := s.Ledger.Get(key)
	if other, shared := s.Ledger.SharesObject(key); entry.IsDeleteOrTestHook() && (!shared || other.HasAsHookOf(entry.Release)) {
		deleted, err := s.discarder().ToRunAgain(ctx, live)
		if deleted || err != nil {
			return err
		}
	}
	return fmt.Errorf("%s exists, and isn't the hook's to replace", key)
}

// runHook writes one object of a hook, and waits for it if it runs.
func (s *sweep) runHook(parent context.Context, hook release.Hook) error {
	key := s.keyOf(hook)
	notes := s.Ledger.Notes()
	hook.Object = object.WithPins(object.WithImages(hook.Object, notes.Builds, corev1.PullIfNotPresent), notes.Pins)
	hook.Object.SetNamespace(key.Namespace)
	runs := hook.Runs()
	if runs && s.NoPods {
		s.Info(fmt.Sprintf("the hook %s is skipped: this cluster runs no pods", key))
		return nil
	}
	var err error
	if runs {
		err = s.deleteEarlierRun(parent, key)
	} else if hook.Replace {
		err = s.deleteByPolicy(parent, key)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(parent, s.Timeout)
	defer cancel()
	if !runs {
		_, err := s.writeHook(ctx, hook.Object)
		return err
	}

	// With a TTL, a quick Job could come and go before its watch has begun.
	watcher := s.Client.NewWatcher()
	if err := watcher.Await(ctx, func(view *kube.View) bool { return view.Listed(kube.Only(key)) }); err != nil {
		return fmt.Errorf("can't watch the hook %s: %w", key, err)
	}
	written, err := s.writeHook(ctx, hook.Object)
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
	return hookError{key, status, diagnose.Object(parent, s.Client, key)}
}

// hookError is a Job or Pod that has failed, or has run out of time.
type hookError struct {
	key    object.Key
	status object.Status
	cause  diagnose.Cause
}

func (e hookError) Error() string {
	symptom := fmt.Sprintf("the hook %s %s", e.key, e.status.Reason)
	return strings.Join(append([]string{symptom}, e.cause.Lines...), ", ")
}

func (s *sweep) writeHook(ctx context.Context, o *object.Object) (written *kube.Meta, err error) {
	err = s.Client.Persist(ctx, func(ctx context.Context) (err error) {
		written, err = s.Client.Merge(ctx, kube.Write{Object: o, Manager: kube.HelmManager}, nil, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.Ledger.Wrote(object.KeyOf(o), "", written)
	return written, nil
}

// chooseHooks adds what is left of the delete hooks to the targets. A claim among them may hold the backup that they made.
func (s *sweep) chooseHooks(ctx context.Context) error {
	var entries []inventory.Entry
	for _, key := range s.hooks {
		entries = append(entries, s.Ledger.Get(key))
	}
	if len(entries) == 0 {
		return nil
	}
	if err := s.choose(ctx, entries); err != nil {
		return err
	}
	return s.settleData(ctx)
}
