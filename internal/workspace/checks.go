package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/provider"
)

// Testing says how to run the deck's checks.
type Testing struct {
	installer.Options
	AwaitReady bool
	// SkipUntrusted skips the checks that would need trust, in place of asking for it.
	SkipUntrusted bool
	// Result, if set, is told each result as it comes.
	Result func(outcome.Check)
}

// Test runs the deck's checks and its charts' test hooks, and returns the results that it got. The last get remembers them.
func (w *Workspace) Test(ctx context.Context, cluster *provider.Cluster, plan *installer.Plan, testing Testing) (results []outcome.Check, err error) {
	if w.ByContext() {
		w.options.Info("using context " + cluster.Context)
	}
	tests := installer.Tests{Checks: w.Deck.Checks, AwaitReady: testing.AwaitReady}
	for _, port := range cluster.Ports {
		if port.Protocol == "tcp" {
			tests.Published = append(tests.Published, port.Host)
		}
	}
	tests.IsTrusted = func(c deckfile.Check) bool { return w.options.Trust || !w.IsForeignAt(c.Pos) }
	tests.Allow = func(requests map[string][]string) (bool, error) {
		if testing.SkipUntrusted {
			return false, nil
		}
		return true, w.askForTrust(requests)
	}
	tests.Result = func(result outcome.Check) {
		results = append(results, result)
		if testing.Result != nil {
			testing.Result(result)
		}
	}
	err = installer.Test(ctx, ForInstaller(cluster), plan, tests, testing.Options)
	if errors.Is(err, installer.ErrNotInstalled) {
		return nil, fmt.Errorf("deck %q can't be tested, since %w. Run deck get first", w.Deck.Name, installer.ErrNotInstalled)
	}
	if err == nil && w.LastRunFits() {
		if err := w.runs().NoteChecks(ctx, *w.LastRun, results); err != nil {
			w.options.Debug(fmt.Sprintf("these results can't be remembered: %v", err))
		}
	}
	return results, err
}
