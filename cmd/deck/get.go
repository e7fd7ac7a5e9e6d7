package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/cmd/deck/internal/hosts"
	"github.com/getdeck/deck/cmd/deck/internal/report"
	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
)

func (c *invocation) get(ctx context.Context) error {
	env, err := deck.Get(ctx, c.options(ctx))
	c.result = env
	c.EndProgress()
	if errors.Is(err, workspace.ErrInstall) {
		err = fmt.Errorf("%w\n%s", err, report.StillRunning)
	}
	if ctx.Err() == nil {
		c.noteOutcome(env, err)
	}
	if err != nil {
		return err
	}
	c.PrintSummary(env)
	c.printMissingHosts(env)
	return nil
}

// noteOutcome keeps a failure for deck report, or forgets the last one.
func (c *invocation) noteOutcome(env *deck.Environment, failure error) {
	if env.Origin == "" {
		return
	}
	subject := report.Subject{Origin: env.Origin, Deck: env.Deck, Instance: c.instance}
	if err := subject.NoteOutcome(failure, c.replayFlags()); err != nil {
		c.Debug(fmt.Sprintf("the failure can't be kept for deck report: %v", err))
	}
}

func (c *invocation) printMissingHosts(env *deck.Environment) {
	if missing := hosts.Missing(env.Hosts); len(missing) > 0 {
		c.Print("\nYour hosts file lacks %s. To add that: sudo deck hosts write", words.Some(missing, 3))
	}
}

// replayFlags returns the flags that a replay of this get needs in order to fail the same way.
func (c *invocation) replayFlags() (flags []string) {
	if c.wait {
		flags = append(flags, "--wait")
	}
	for _, flag := range [][2]string{{"--timeout", c.timeoutFlag}, {"--only", strings.Join(c.only, ",")}, {"--instance", c.instance}, {"--provider", c.provider}} {
		if flag[1] != "" && flag[1] != workspace.ContextProvider {
			flags = append(flags, flag[:]...)
		}
	}
	return flags
}

func (c *invocation) status(ctx context.Context) error {
	env, err := deck.Status(ctx, c.options(ctx))
	c.result = env
	if err == nil {
		c.PrintStatus(env)
	}
	return err
}

func (c *invocation) plan(ctx context.Context) error {
	planned, err := deck.Plan(ctx, c.options(ctx))
	if planned == nil {
		return err
	}
	c.result = planned
	if c.output == "mermaid" {
		c.Print("%s", ui.Mermaid(planned.Sources))
	} else {
		c.Print("%s", ui.PlanText(planned.Deck, planned.Sources))
	}
	return err
}

func (c *invocation) remove(ctx context.Context) error {
	switch {
	case c.cluster && len(c.only) > 0:
		return workspace.Usagef("--only removes one source, and --cluster all that there is. Drop one")
	case c.cluster:
		return c.showChange(deck.RemoveCluster(ctx, c.options(ctx)))
	case len(c.only) > 0:
		return c.showChange(deck.RemoveSources(ctx, c.options(ctx), c.only...))
	}
	return c.showChange(deck.Remove(ctx, c.options(ctx)))
}

func (c *invocation) stop(ctx context.Context) error {
	return c.showChange(deck.Stop(ctx, c.options(ctx)))
}

func (c *invocation) showChange(change *deck.Change, err error) error {
	c.result = change
	c.PrintRemoval("Deleted", change.Removal)
	if err == nil {
		c.Print("%s", change.Summary)
	}
	return err
}
