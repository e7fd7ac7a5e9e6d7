package deck

import (
	"context"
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
			if allReady := j.reportStatus(ctx, env, plan, told); !allReady {
				pause = min(2*pause, lastRecheck)
				recheck = time.After(pause)
			}
		}
	}
}

// reportStatus tells of each source that differs from how it was last told, and notes that in told.
func (j *job) reportStatus(ctx context.Context, env *Environment, plan *installer.Plan, told []installer.SourceStatus) (allReady bool) {
	result, err := installer.Status(ctx, workspace.ForInstaller(env.Cluster), plan, j.installerOptions())
	if err != nil {
		j.options.Debug(fmt.Sprintf("the deck's status can't be read: %v", err))
		return false
	}
	allReady = true
	for i, status := range result.Sources {
		if status.State != told[i].State || status.Detail != told[i].Detail {
			told[i] = status
			j.options.Progress(status)
		}
		allReady = allReady && (status.State == installer.Ready || status.State == installer.Skipped)
	}
	return allReady
}
