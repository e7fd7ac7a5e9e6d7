package prune

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/outcome"
)

// Test hooks are run here, since they are recorded, replaced and cleaned up exactly as delete hooks are.

// TestsOf returns the test hooks of a release.
func (p Pruner) TestsOf(ctx context.Context, r inventory.Release) ([]release.Hook, error) {
	return release.Tests(ctx, p.Client, p.newSweep().turn(), r.Namespace, r.Name)
}

// RunTests runs a release's test hooks, and tells the result of each Job and Pod among them. What has failed stays,
// with its log, until the next test or until the release goes.
func (p Pruner) RunTests(ctx context.Context, r inventory.Release, hooks []release.Hook, tell func(outcome.Check)) error {
	s := p.newSweep()
	if err := s.recordHooks(ctx, hooks, r); err != nil {
		return err
	}
	var done []release.Hook
	for _, hook := range hooks {
		err := s.runHook(ctx, hook)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			done = append(done, hook)
		}
		if err != nil || hook.Runs() {
			tell(testResult(hook.TestName(r.Source), err))
		}
	}
	for _, hook := range slices.Backward(done) {
		if !hook.CleanUp {
			continue
		}
		if err := s.deleteByPolicy(ctx, s.keyOf(hook)); err != nil {
			return err
		}
	}
	return s.Ledger.Commit(ctx)
}

func testResult(name string, err error) outcome.Check {
	if err == nil {
		return outcome.Check{Name: name, State: outcome.Passed}
	}
	result := outcome.Check{Name: name, State: outcome.Failed, Symptom: "can't be started", Detail: err.Error()}
	if failure, ran := errors.AsType[hookError](err); ran {
		result.Symptom = "doesn't end in time"
		if failure.status.Failed {
			result.Symptom = "fails"
		}
		result.Detail = strings.Join(append([]string{result.Detail}, failure.cause.Log...), "\n")
	}
	return result
}
