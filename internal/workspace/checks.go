package workspace

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider"
)

// Testing says how to run the deck's checks.
type Testing struct {
	installer.Options
	AwaitReady bool
	// SkipUntrusted skips the checks that would need trust, in place of asking for it.
	SkipUntrusted bool
	// RefuseDifference makes it an error, and not a warning, that a source was installed from other files or variables.
	RefuseDifference bool
	// Result, if set, is told each result as it comes.
	Result func(outcome.Check)
}

// Tested is how a test went.
type Tested struct {
	outcome.Test
	// Difference says in a clause which sources were installed from other files or variables, or is empty.
	Difference string
}

// Test runs the deck's checks and its charts' test hooks, and returns the results that it got. The last get remembers them.
func (w *Workspace) Test(ctx context.Context, cluster *provider.Cluster, plan *installer.Plan, testing Testing) (results Tested, err error) {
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
	tests.Differs = func(names []string) error {
		for i, name := range names {
			names[i] = "source " + strconv.Quote(name)
		}
		results.Difference = "the last deck get had other files or variables for " + words.Some(names, 3)
		if testing.RefuseDifference {
			return errors.New(results.Difference + ". Run deck get, or repeat its --var, and report again")
		}
		w.options.Warn(results.Difference + ", so this tests something else than you have now. Run deck get, or repeat its --var.")
		return nil
	}
	tests.Unready = func(causes []string) { results.Unready = causes }
	tests.Result = func(result outcome.Check) {
		results.Checks = append(results.Checks, result)
		if testing.Result != nil {
			testing.Result(result)
		}
	}
	err = installer.Test(ctx, ForInstaller(cluster), plan, tests, testing.Options)
	if errors.Is(err, installer.ErrNotInstalled) {
		return results, fmt.Errorf("deck %q can't be tested, since %w in namespace %s. Run deck get first", w.Deck.Name, installer.ErrNotInstalled, w.Target.Namespace)
	}
	if err == nil && results.Difference == "" && w.LastRunFits() {
		if err := w.runs().NoteChecks(ctx, *w.LastRun, results.Test); err != nil {
			w.options.Debug(fmt.Sprintf("these results can't be remembered: %v", err))
		}
	}
	return results, err
}
