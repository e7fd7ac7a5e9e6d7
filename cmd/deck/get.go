package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/cmd/deck/internal/hosts"
	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
)

const stillRunning = "The cluster is still running. Fix the cause and run the same command again."

func (c *invocation) get(ctx context.Context) error {
	env, err := deck.Get(ctx, c.options(ctx))
	c.result = env
	c.replay = env.Replay
	c.EndProgress()
	if errors.Is(err, workspace.ErrInstall) {
		err = fmt.Errorf("%w\n%s", err, stillRunning)
	}
	if err != nil {
		return err
	}
	c.PrintSummary(env)
	c.printMissingHosts(env)
	return nil
}

func (c *invocation) printMissingHosts(env *deck.Environment) {
	if missing := hosts.Missing(env.Hosts); len(missing) > 0 {
		c.Print("\nYour hosts file lacks %s. To add that: sudo deck hosts write", words.Some(missing, 3))
	}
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
