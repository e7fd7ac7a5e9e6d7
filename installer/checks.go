package installer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/check"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/sources"
)

// Tests says what Test runs besides the charts' test hooks, and on what terms. None of its functions may be nil.
type Tests struct {
	Checks []deckfile.Check
	// AwaitReady gives the deck time to get ready first.
	AwaitReady bool
	// Published holds the TCP ports on this machine that lead into the cluster.
	Published []int
	// IsTrusted says whether a check may reach beyond those, and beyond what its own Deckfile has installed.
	IsTrusted func(deckfile.Check) bool
	// Allow is shown what the other checks ask for, by Deckfile, before any runs. After a no, they are skipped.
	Allow func(requests map[string][]string) (bool, error)
	// Differs is told the sources that were installed from other files or variables, if there are any, before anything
	// runs. Its error ends the test.
	Differs func(sources []string) error
	// Unready is told the kinds of cause that have kept the deck from getting ready.
	Unready func(causes []string)
	// Result is told each result as it comes.
	Result func(outcome.Check)
}

// Test runs checks, and then the test hooks of the deck's releases. One that fails is no error.
// It returns ErrNotInstalled if the cluster has no inventory of the deck.
func Test(ctx context.Context, cluster Cluster, p *Plan, tests Tests, options Options) error {
	tell := tests.Result
	tests.Result = func(result outcome.Check) {
		result.Detail = p.mask.Text(words.Printable(result.Detail))
		tell(result)
	}
	return masked(p.mask, test(redact.With(ctx, p.mask), cluster, p, tests, options))
}

func test(ctx context.Context, cluster Cluster, p *Plan, tests Tests, options Options) error {
	c, err := connect(ctx, cluster, p.deck, p.mask, options)
	if err != nil {
		return err
	}
	ledger, err := c.openLedger(ctx, p.namespaces())
	if err != nil {
		return err
	}
	if !ledger.Installed {
		return ErrNotInstalled
	}
	releases, err := c.testedReleases(ctx, ledger)
	if err != nil || len(tests.Checks)+len(releases) == 0 {
		return err
	}
	if differing := p.differing(ledger); len(differing) > 0 {
		if err := tests.Differs(differing); err != nil {
			return err
		}
	}
	if err := c.runChecks(ctx, ledger, tests, p.namespaces()); err != nil {
		return err
	}
	for _, r := range releases {
		if err := c.testRelease(ctx, ledger, r, tests.Result); err != nil {
			return err
		}
	}
	return nil
}

// testedRelease is a release with its test hooks.
type testedRelease struct {
	inventory.Release
	hooks []release.Hook
}

// testedReleases returns those that have a test to run.
func (c *deckClient) testedReleases(ctx context.Context, ledger *inventory.Ledger) (tested []testedRelease, err error) {
	for _, r := range ledger.All().Releases {
		skipsTests := func(s sources.Source) bool { return s.Name == r.Source && s.Release != nil && s.Release.SkipTests }
		if slices.ContainsFunc(c.deck.Sources, skipsTests) {
			continue
		}
		hooks, err := c.pruner(ledger, nil).TestsOf(ctx, r)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(hooks, release.Hook.Runs) {
			tested = append(tested, testedRelease{r, hooks})
		}
	}
	return tested, nil
}

func (c *deckClient) runChecks(ctx context.Context, ledger *inventory.Ledger, tests Tests, namespaces []string) error {
	connected, err := pods.Connect(c.cluster.Config)
	if err != nil {
		return err
	}
	runner := check.Runner{Client: c.client, Pods: connected, Facts: *c.newFacts(), Published: tests.Published, Timeout: c.Timeout}
	requests, asks := map[string][]string{}, map[string]bool{}
	checks := slices.Clone(tests.Checks)
	for i := range checks {
		checks[i].Namespace = c.deck.namespaceFor(checks[i].Namespace)
	}
	for _, one := range checks {
		if request := requestOf(one, runner, ledger, namespaces); request != "" && !tests.IsTrusted(one) {
			requests[one.Pos.File] = append(requests[one.Pos.File], fmt.Sprintf("%s for check %q", request, one.Name))
			asks[one.Name] = true
		}
	}
	allowed, err := tests.Allow(requests)
	if err != nil {
		return err
	}
	if tests.AwaitReady {
		tests.Unready(c.awaitOwn(ctx, ledger))
	}
	for _, one := range checks {
		result := outcome.Check{Name: one.Name, State: outcome.Skipped, Detail: "it needs --trust"}
		if allowed || !asks[one.Name] {
			confined := !tests.IsTrusted(one) && !asks[one.Name]
			result = runner.Run(ctx, one, confined)
		}
		if ctx.Err() != nil {
			break
		}
		tests.Result(result)
	}
	return ctx.Err()
}

// requestOf says what a check does that takes trust, or returns "".
func requestOf(c deckfile.Check, runner check.Runner, ledger *inventory.Ledger, namespaces []string) string {
	if address := runner.Outside(c); address != "" {
		return "connect to " + address
	}
	if c.Exec != nil && !slices.Contains(namespaces, c.Namespace) {
		return fmt.Sprintf("run a command in %s/%s, in namespace %s, which isn't the deck's,", c.Exec.Resource, c.Exec.Name, c.Namespace)
	}
	if other := ledger.OtherOrigin(ledger.All().Entries); c.Exec != nil && other != "" {
		return fmt.Sprintf("run a command in %s/%s, in a deck that was installed from %s,", c.Exec.Resource, c.Exec.Name, other)
	}
	return ""
}

// awaitOwn waits until the deck's objects are ready or have failed. If time runs out, it returns the kinds of cause.
// The checks run either way, and say what is wrong.
func (c *deckClient) awaitOwn(ctx context.Context, ledger *inventory.Ledger) (causes []string) {
	m := c.monitor(Expectation{}, ledger.All().Entries)
	waiting, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var lacking []lack
	told := false
	err := engine.Observe(waiting, c.client, m.facts, func() bool {
		lacking = slices.DeleteFunc(m.judge(), m.giveUpOn)
		if len(lacking) > 0 && m.facts.KnowsAll() && !told {
			told = true
			c.Info(fmt.Sprintf("waiting up to %s for %s to be ready", words.Duration(c.Timeout), words.Some(namesOf(lacking), 3)))
		}
		return len(lacking) == 0 && m.facts.KnowsAll()
	})
	if err == nil || ctx.Err() != nil {
		return nil
	}
	c.Warn(fmt.Sprintf("%s didn't get ready, and the checks run all the same. deck status says why.", words.Some(namesOf(lacking), 3)))
	const mostTraced = 10
	var diagnoses []string
	for _, l := range lacking[:min(len(lacking), mostTraced)] {
		diagnoses = append(diagnoses, strings.Join(m.diagnose(ctx, l), "\n"))
	}
	return outcome.Causes(diagnoses)
}

// testRelease takes the deck's lock, since it writes the hooks.
func (c *deckClient) testRelease(ctx context.Context, ledger *inventory.Ledger, r testedRelease, tell func(outcome.Check)) error {
	if c.cluster.NoPods {
		for _, hook := range r.hooks {
			if hook.Runs() {
				tell(outcome.Check{Name: hook.TestName(r.Source), State: outcome.Skipped, Detail: outcome.NoPods})
			}
		}
		return nil
	}
	deck := c.deck
	deck.Origin = ledger.FormerOrigin // a test doesn't make the deck this Deckfile's
	_, err := withPruner(ctx, c.cluster, deck, c.Options, func(ctx context.Context, pruner prune.Pruner) (prune.Result, error) {
		if !slices.ContainsFunc(pruner.Ledger.All().Releases, r.Is) {
			return prune.Result{}, fmt.Errorf("the Helm release %s was removed during the test", r.ID())
		}
		return prune.Result{}, pruner.RunTests(ctx, r.Release, r.hooks, tell)
	})
	return err
}
