package deck

import (
	"context"
	"fmt"
	"strconv"

	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
)

// Tested is the results of a deck's checks. As JSON, it is what deck test prints.
type Tested struct {
	Deck   string        `json:"deck"`
	Checks []CheckResult `json:"checks"`
	// Replay is set if the location is a report.
	Replay *Replay `json:"replay,omitempty"`
}

// CheckResult is that of one check, or of one test hook of a chart.
type CheckResult struct {
	Name string `json:"name"`
	// State is passed, failed or skipped.
	State string `json:"state"`
	// Symptom is how it failed, in words that are the same on any machine. Detail says more, or why it was skipped.
	Symptom string `json:"symptom,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Test waits for an installed deck to be ready, and then runs its checks and its charts' test hooks. It returns an
// error if one fails. The result is never nil.
func Test(ctx context.Context, options Options) (_ *Tested, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	tested := &Tested{Checks: []CheckResult{}}
	j, err := openInstalled(ctx, options)
	if err != nil {
		return tested, err
	}
	defer j.Close()
	tested.Deck = j.Deck.Name
	results, err := j.test(ctx)
	var failed []string
	for _, result := range results.Checks {
		tested.Checks = append(tested.Checks, CheckResult(result))
		if result.State == outcome.Failed {
			failed = append(failed, strconv.Quote(result.Name))
		}
	}
	tested.Replay = j.compareTest(ctx, results, err)
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("%d of %s failed: %s", len(failed), words.Count(len(results.Checks), "check"), words.Some(failed, 5))
	}
	return tested, err
}

func (j *job) test(ctx context.Context) (workspace.Tested, error) {
	plan, err := j.readAndPlan(ctx)
	if err != nil {
		return workspace.Tested{}, err
	}
	cluster, err := j.Provider.Connect(ctx)
	if err != nil {
		return workspace.Tested{}, err
	}
	// What get has given up on won't get ready by waiting again.
	hasFailed := j.LastRunFits() && j.LastRun.Error != ""
	tell := func(result outcome.Check) { j.options.Checked(CheckResult(result)) }
	return j.Workspace.Test(ctx, cluster, plan, workspace.Testing{Options: j.installerOptions(), AwaitReady: !hasFailed, Result: tell})
}
