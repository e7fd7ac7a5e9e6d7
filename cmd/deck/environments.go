package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	options := expiry.Options{DryRun: c.dryRun, NoHooks: c.noHooks, Info: c.Info, Warn: c.Warn}
	options.Confirm = func(question string) bool { return c.yes || !c.dryRun && c.Ask(ctx, question) }
	verb := "Removed"
	if c.dryRun {
		verb = "Would remove"
	}
	expired := slices.DeleteFunc(provider.List(ctx, c.Warn), func(e provider.Environment) bool { return !expiry.Expired(e) })
	for _, e := range expired {
		removed, removal, err := expiry.Remove(ctx, e, options)
		c.PrintRemoval("Deleted", removal)
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", e.Name, err))
		} else if removed {
			c.Print("%s %s.", verb, e.Name)
			result.Removed = append(result.Removed, e)
		}
	}
	if len(expired) == 0 {
		c.Print("No environment has expired.")
	}
	return problems
}
