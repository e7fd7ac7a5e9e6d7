package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/getdeck/deck/cmd/deck/internal/environments"
	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/provider"
)

// decksAtOnce is how many gc removes side by side. Most of each removal is the wait for its namespace to go.
const decksAtOnce = 10

func (c *invocation) finder() environments.Finder {
	return environments.Finder{Namespaces: c.namespaces.Value(), Warn: c.Warn}
}

// environments returns those on this machine, or with --context those in that cluster.
func (c *invocation) environments(ctx context.Context) ([]environments.Environment, error) {
	if c.context == "" {
		return c.finder().Local(ctx), nil
	}
	search, err := c.finder().InContext(ctx, c.context, "", "")
	if err == nil && search.Partial {
		c.Warn("you may not list the namespaces, so deck has looked only into those that it knows of. --namespace names another.")
	}
	return search.Found, err
}

func (c *invocation) ps(ctx context.Context) error {
	result := &struct {
		Environments []provider.Environment `json:"environments"`
	}{[]provider.Environment{}}
	c.result = result
	list, err := c.environments(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "PROVIDER", "STATE", "PORTS", "AGE", "EXPIRES", "DECKFILE"}}
	if c.context != "" {
		rows = [][]string{{"NAME", "INSTANCE", "AGE", "EXPIRES", "DECKFILE"}}
	}
	for _, e := range slices.DeleteFunc(list, environments.Environment.Gone) {
		result.Environments = append(result.Environments, e.Environment)
		row := []string{e.Name, e.Provider, e.State, cmp.Or(ui.Ports(e.Ports), "-")}
		if c.context != "" {
			row = []string{e.Name, cmp.Or(e.Instance, "-")}
		}
		rows = append(rows, append(row, ageOf(e), expiryOf(e), e.Origin))
	}
	switch {
	case len(result.Environments) > 0:
		c.PrintColumns(rows)
	case c.context != "":
		c.Print("There are no decks in the cluster of context %s.", c.context)
	default:
		c.Print("There are no environments on this machine.")
	}
	return nil
}

func ageOf(e environments.Environment) string {
	if e.Created.IsZero() {
		return "-"
	}
	return duration.HumanDuration(time.Since(e.Created))
}

func expiryOf(e environments.Environment) string {
	switch {
	case e.Expires.IsZero():
		return "never"
	case e.Expired():
		return "expired"
	}
	return "in " + duration.HumanDuration(time.Until(e.Expires))
}

func (c *invocation) remover(ctx context.Context) environments.Remover {
	options := installer.Options{Timeout: c.timeout, NoHooks: c.noHooks, Info: c.Info, Warn: c.Warn}
	options.Confirm = func(question string) bool { return c.yes || !c.dryRun && c.Ask(ctx, question) }
	return environments.Remover{Options: options, DryRun: c.dryRun}
}

// collected is how the collection of one environment went.
type collected struct {
	removed bool
	removal installer.Removal
	err     error
}

func (c *invocation) gc(ctx context.Context) error {
	result := &struct {
		Removed []provider.Environment `json:"removed"`
	}{[]provider.Environment{}}
	c.result = result
	list, problems := c.environments(ctx)
	if problems != nil {
		return problems
	}
	var expired []environments.Environment
	for _, e := range list {
		if e.Expired() {
			expired = append(expired, e)
		} else {
			problems = errors.Join(problems, c.remover(ctx).Tidy(e))
		}
	}
	verb := "Removed"
	if c.dryRun {
		verb = "Would remove"
	}
	for i, outcome := range c.collect(ctx, expired) {
		e := expired[i]
		c.PrintRemoval("Deleted", outcome.removal)
		if outcome.err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", e.Name, outcome.err))
		} else if outcome.removed {
			c.Print("%s %s.", verb, e.Name)
			result.Removed = append(result.Removed, e.Environment)
		}
	}
	if !slices.ContainsFunc(expired, func(e environments.Environment) bool { return !e.Gone() }) && len(result.Removed) == 0 {
		c.Print("No environment has expired.")
	}
	return problems
}

// collect takes the decks first, since one may be in a cluster that has expired too. Only for a cluster does it ask.
func (c *invocation) collect(ctx context.Context, expired []environments.Environment) []collected {
	outcomes := make([]collected, len(expired))
	run := func(remover environments.Remover, i int) {
		removed, removal, err := remover.Collect(ctx, expired[i])
		outcomes[i] = collected{removed, removal, err}
	}
	unasked := c.remover(ctx)
	unasked.Confirm = func(string) bool { return c.yes }
	var group errgroup.Group
	group.SetLimit(decksAtOnce)
	for i, e := range expired {
		if e.Deck != "" {
			group.Go(func() error {
				run(unasked, i)
				return nil
			})
		}
	}
	_ = group.Wait() // no function returns an error
	for i, e := range expired {
		if e.Deck == "" {
			run(c.remover(ctx), i)
		}
	}
	// What one has left to another may have gone with that.
	for i := range outcomes {
		outcomes[i].removal.Kept = slices.DeleteFunc(outcomes[i].removal.Kept, func(kept installer.Kept) bool {
			return slices.ContainsFunc(outcomes, func(other collected) bool { return slices.Contains(other.removal.Deleted, kept.Object) })
		})
	}
	return outcomes
}
