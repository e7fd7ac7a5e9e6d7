package main

import (
	"context"
	"errors"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/installer"
)

// errChanges ends deck diff --exit-code. It is no failure, so nothing is said of it.
var errChanges = errors.New("there are changes")

func (c *invocation) diff(ctx context.Context) error {
	options := c.options(ctx)
	options.Confirm = func(string) bool { return c.yes } // a question would suggest that something is about to go
	difference, err := deck.Diff(ctx, options)
	if difference == nil {
		return err
	}
	c.result = difference
	c.PrintDifference(difference, err == nil)
	if err == nil && c.exitCode && !difference.IsEmpty() {
		return errChanges
	}
	return err
}

func (c *invocation) render(ctx context.Context) error {
	rendered, err := deck.Render(ctx, c.options(ctx))
	if err != nil {
		return err
	}
	c.result = struct {
		Objects []installer.Rendered `json:"objects"`
	}{append([]installer.Rendered{}, rendered...)}
	c.PrintObjects(rendered)
	return nil
}
