package report

import (
	"cmp"
	"context"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/describe"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// checkTimeout bounds the wait for the deck to be ready, and each command and test hook that has no timeout of its own.
// A report shouldn't take long.
const checkTimeout = time.Minute

// findings is what a report says.
type findings struct {
	outcome.Outcome
	// ranAt is when the last get ended, and checksAreOld says that the results are those of the last test.
	ranAt        time.Time
	checksAreOld bool
	// lastError is that get's, even if it is none to compare a replay with.
	lastError string
	now       string
	evidence  installer.Evidence
}

// investigate finds out what it can. The plan may be nil.
func investigate(ctx context.Context, w *workspace.Workspace, plan *installer.Plan, options installer.Options) findings {
	found := lastRun(w, options.Warn)
	cluster, err := w.Provider.Connect(ctx)
	if err == nil && plan != nil {
		found.runChecks(ctx, w, cluster, plan, options)
		err = found.readCluster(ctx, workspace.ForInstaller(cluster), plan, options)
	}
	if err != nil {
		found.now = words.Sentence(err.Error())
	}
	if plan != nil {
		found.Outcome = found.MapText(func(name string) string { return name }, plan.Hide)
		found.lastError = plan.Hide(found.lastError)
	}
	return found
}

// lastRun returns how the last get went, unless that had other variables than the report will.
func lastRun(w *workspace.Workspace, warn func(string)) findings {
	run := w.LastRun
	if w.LastRunFits() {
		found := findings{Outcome: outcome.Outcome{Flags: run.Flags, Test: run.Test}, ranAt: run.Time, lastError: run.Error, checksAreOld: true}
		if outcome.IsDecksOwn(run.Error) {
			found.Error = run.Error
		}
		return found
	}
	if run != nil {
		warn("the last deck get had other variables, so the report leaves out how that went. Run deck get with these, and report again.")
	}
	return findings{Outcome: outcome.Outcome{Flags: outcome.Flags{Instance: w.Instance()}}}
}

// runChecks comes before the logs are read, which then show what the checks have caused.
func (f *findings) runChecks(ctx context.Context, w *workspace.Workspace, cluster *provider.Cluster, plan *installer.Plan, options installer.Options) {
	if f.Error != "" {
		return // the install decides, and most checks would only wait for their time to run out
	}
	if len(w.Deck.Checks) > 0 {
		options.Info("running the checks")
	}
	options.Timeout = cmp.Or(options.Timeout, max(checkTimeout, f.Flags.Timeout))
	results, err := w.Test(ctx, cluster, plan, workspace.Testing{Options: options, AwaitReady: true, SkipUntrusted: true, RefuseDifference: true})
	differs := results.Difference != ""
	// After a difference there are no results, and the last test's would be of something else than the report holds too.
	if err == nil || differs {
		f.Test = results.Test
		f.checksAreOld = false
	}
	if differs || err != nil && len(w.Deck.Checks) > 0 && ctx.Err() == nil {
		options.Warn(words.Sentence("the checks can't be run: " + err.Error()))
	}
}

func (f *findings) readCluster(ctx context.Context, cluster installer.Cluster, plan *installer.Plan, options installer.Options) (err error) {
	f.evidence, err = installer.Gather(ctx, cluster, plan)
	if err != nil {
		return err
	}
	result, err := installer.Status(ctx, cluster, plan, options)
	f.now = describe.Statuses(result.Sources)
	return err
}
