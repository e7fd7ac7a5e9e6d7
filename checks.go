package deck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/redact"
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

// Replay says whether what a report records has happened again.
type Replay struct {
	Reproduced bool `json:"reproduced"`
	// Reasons each say how the install or one check has gone here, compared with there.
	Reasons []string `json:"reasons"`
}

// String returns the verdict as one sentence.
func (r Replay) String() string { return outcome.Verdict(r).String() }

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
	for _, result := range results {
		tested.Checks = append(tested.Checks, CheckResult(result))
		if result.State == outcome.Failed {
			failed = append(failed, strconv.Quote(result.Name))
		}
	}
	tested.Replay = j.compareTest(ctx, results, err)
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("%d of %s failed: %s", len(failed), words.Count(len(results), "check"), words.Some(failed, 5))
	}
	return tested, err
}

func (j *job) test(ctx context.Context) ([]outcome.Check, error) {
	plan, err := j.readAndPlan(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := j.Provider.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// What get has given up on won't get ready by waiting again.
	hasFailed := j.LastRunFits() && j.LastRun.Error != ""
	tell := func(result outcome.Check) { j.options.Checked(CheckResult(result)) }
	return j.Workspace.Test(ctx, cluster, plan, workspace.Testing{Options: j.installerOptions(), AwaitReady: !hasFailed, Result: tell})
}

// useReportedFlags has the replay of a report go as its author's get did, where the options are silent.
func (j *job) useReportedFlags() {
	reported := j.Reported()
	if reported == nil {
		return
	}
	j.UseReportedOnly()
	j.options.Only = j.Target.Only
	j.options.Wait = j.options.Wait || reported.Flags.Wait
	j.options.Timeout = cmp.Or(j.options.Timeout, max(reported.Flags.Timeout, 0))
	if typed := reported.Flags.String(); typed != "" {
		j.options.Info("the report was made with " + typed + ", which applies unless you give another")
	}
}

// compareInstall returns nil unless the location is a report, and its install or this one has failed.
func (j *job) compareInstall(ctx context.Context, env *Environment, err error) *Replay {
	reported := j.Reported()
	if reported == nil || ctx.Err() != nil {
		return nil
	}
	var here string
	if err != nil {
		here = redact.From(ctx).Error(err).Error()
	}
	verdict := outcome.CompareInstalls(reported.Error, here)
	hasFailed := func(s installer.SourceStatus) bool { return s.State == installer.Failed }
	// A run that never got to try, as when Docker is down, says nothing about the bug.
	if err != nil && !verdict.Reproduced && !slices.ContainsFunc(env.Sources, hasFailed) {
		return nil
	}
	return (*Replay)(verdict)
}

// compareTest returns nil unless the location is a report, and enough has run to compare.
func (j *job) compareTest(ctx context.Context, results []outcome.Check, err error) *Replay {
	reported := j.Reported()
	if reported == nil || ctx.Err() != nil {
		return nil
	}
	here := outcome.Outcome{Checks: results}
	run := j.LatestRun()
	if run != nil {
		here.Error = run.Error
	}
	switch {
	case err != nil && here.Error == "":
		return nil
	case run == nil && reported.Error != "":
		return &Replay{Reasons: []string{"its install failed, and no deck get of it has come to its end here"}}
	}
	return new(Replay(outcome.Compare(*reported, here)))
}
