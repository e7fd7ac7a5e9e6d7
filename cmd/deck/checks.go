package main

import (
	"context"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/internal/describe"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/words"
)

func (c *invocation) test(ctx context.Context) error {
	options := c.options(ctx)
	counts := map[string]int{}
	options.Checked = func(result deck.CheckResult) {
		counts[result.State]++
		c.Print("%s", describe.Check(outcome.Check(result)))
	}
	tested, err := deck.Test(ctx, options)
	c.result = tested
	c.replay = tested.Replay
	switch {
	case err != nil:
	case len(tested.Checks) == 0:
		c.Print("Deck %q has no checks, and none of its charts has tests.", tested.Deck)
	case counts[outcome.Skipped] > 0:
		c.Print("%s passed, and %d skipped.", words.Count(counts[outcome.Passed], "check"), counts[outcome.Skipped])
	default:
		c.Print("%s passed.", words.Count(len(tested.Checks), "check"))
	}
	return err
}
