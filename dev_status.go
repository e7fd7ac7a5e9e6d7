package deck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/workspace"
)

// The pauses between two looks at a deck that isn't ready. What it waits for may be no pod's doing.
const (
	firstRecheck = time.Second
	lastRecheck  = 30 * time.Second
)

// monitor keeps the sources' states true between two rounds, until ctx ends. It looks when a pod's readiness changes.
func (j *job) monitor(ctx context.Context, tracker *pods.Tracker, env *Environment, plan *installer.Plan) {
	told, ready := slices.Clone(env.Sources), tracker.View().Readiness()
	var recheck <-chan time.Time
	for pause := firstRecheck; ctx.Err() == nil; {
		view := tracker.View()
		if now := view.Readiness(); now != ready {
			ready = now
			pause = firstRecheck
			recheck = time.After(pause) // the pod's workload learns of it a moment later
		}
		select {
		case <-view.Changed:
		case <-ctx.Done():
		case <-recheck:
			recheck = nil
			allReady := j.reportStatus(j.statuses(ctx, tracker, env, plan), told)
			if !allReady {
				pause = min(2*pause, lastRecheck)
				recheck = time.After(pause)
			}
		}
	}
}

// statuses returns each source's state now. None is ready in a cluster that doesn't say so.
func (j *job) statuses(ctx context.Context, tracker *pods.Tracker, env *Environment, plan *installer.Plan) []installer.SourceStatus {
	err := j.checkReachable(ctx, tracker)
	if err == nil {
		var result *installer.Result
		result, err = installer.Status(ctx, workspace.ForInstaller(env.Cluster), plan, j.installerOptions())
		if err == nil {
			return result.Sources
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	statuses := slices.Clone(env.Sources)
	for i, status := range statuses {
		if status.State != installer.Skipped {
			statuses[i] = installer.SourceStatus{Name: status.Name, State: installer.Pending, Detail: err.Error()}
		}
	}
	return statuses
}

// checkReachable says what has become of a cluster that no longer answers.
func (j *job) checkReachable(ctx context.Context, tracker *pods.Tracker) error {
	if !tracker.View().Unreachable {
		return nil
	}
	switch state, err := j.Provider.State(ctx); {
	case err != nil:
		return err
	case !state.Exists:
		return fmt.Errorf("cluster %s has been deleted. Start deck dev again", j.Provider.Name)
	case !state.Running:
		return fmt.Errorf("cluster %s is stopped. deck get starts it", j.Provider.Name)
	}
	return errors.New("the cluster doesn't answer. If it was made anew, start deck dev again")
}

// reportStatus tells of each source that differs from how it was last told, and notes that in told.
func (j *job) reportStatus(statuses, told []installer.SourceStatus) (allReady bool) {
	allReady = true
	for i, status := range statuses {
		if status.State != told[i].State || status.Detail != told[i].Detail {
			told[i] = status
			j.options.Progress(status)
		}
		allReady = allReady && (status.State == installer.Ready || status.State == installer.Skipped)
	}
	return allReady
}
