package main

import (
	"context"

	"github.com/getdeck/deck"
)

func (c *invocation) dev(ctx context.Context) error {
	c.BeginDev()
	options := c.options(ctx)
	options.Progress = c.DevProgress
	options.Log = c.Log
	options.Crash = c.Crash
	options.Forwarding = c.DevForwards
	options.Converged = func(env *deck.Environment, err error) {
		if first := c.Converged(env, err); first {
			c.printMissingHosts(env)
		}
	}
	err := deck.Dev(ctx, options)
	c.EndDev()
	if err == nil {
		c.Print("The cluster is left as it is. deck stop stops it.")
	}
	return err
}

func (c *invocation) logs(ctx context.Context) error {
	options := c.options(ctx)
	options.Log = c.Log
	options.Crash = c.Crash
	if c.JSON {
		result := &struct {
			Lines []deck.LogLine `json:"lines"`
		}{[]deck.LogLine{}}
		c.result = result
		// Without --follow, one log is read after another.
		options.Log = func(line deck.LogLine) { result.Lines = append(result.Lines, line) }
	}
	return deck.Logs(ctx, options)
}

func (c *invocation) forward(ctx context.Context) error {
	options := c.options(ctx)
	options.Forwarding = c.PrintForwards
	return deck.Forward(ctx, options)
}
