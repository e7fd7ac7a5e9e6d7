package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/getdeck/deck/cmd/deck/internal/expiry"
	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/provider"
)

func (c *invocation) ps(ctx context.Context) error {
	environments := provider.List(ctx, c.Warn)
	c.result = struct {
		Environments []provider.Environment `json:"environments"`
	}{environments}
	if len(environments) == 0 {
		c.Print("There are no environments on this machine.")
		return nil
	}
	rows := [][]string{{"NAME", "PROVIDER", "STATE", "PORTS", "AGE", "EXPIRES", "DECKFILE"}}
	for _, e := range environments {
		age, expires := "-", "never"
		if !e.Created.IsZero() {
			age = duration.HumanDuration(time.Since(e.Created))
		}
		if expiry.Expired(e) {
			expires = "expired"
		} else if !e.Expires.IsZero() {
			expires = "in " + duration.HumanDuration(time.Until(e.Expires))
		}
		rows = append(rows, []string{e.Name, e.Provider, e.State, cmp.Or(ui.Ports(e.Ports), "-"), age, expires, e.Origin})
	}
	c.PrintColumns(rows)
	return nil
}

func (c *invocation) gc(ctx context.Context) (problems error) {
	result := &struct {
		Removed []provider.Environment `json:"removed"`
	}{[]provider.Environment{}}
	c.result = result
	for _, e := range provider.List(ctx, c.Warn) {
		if !expiry.Expired(e) {
			continue
		}
		if c.dryRun {
			c.Print("Would remove %s.", e.Name)
			result.Removed = append(result.Removed, e)
			continue
		}
		removed, removal, err := expiry.Remove(ctx, e, c.Info, c.Warn)
		c.PrintRemoval("Deleted", removal)
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", e.Name, err))
		} else if removed {
			c.Print("Removed %s.", e.Name)
			result.Removed = append(result.Removed, e)
		}
	}
	if len(result.Removed) == 0 && problems == nil {
		c.Print("No environment has expired.")
	}
	return problems
}
