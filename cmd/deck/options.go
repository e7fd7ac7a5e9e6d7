package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/internal/workspace"
)

// options turns the flags and the console into the options of package deck.
func (c *invocation) options(ctx context.Context) deck.Options {
	return deck.Options{
		Location: cmp.Or(c.args...), Name: c.name, Vars: c.vars, VarFiles: c.varFiles.Value(), Instance: c.instance, Provider: c.provider, Context: c.context,
		Only: c.only, Offline: c.offline, Trust: c.trust, Wait: c.wait, Timeout: c.timeout, TTL: c.ttl, ClearTTL: c.ttlFlag == never, Recreate: c.recreate, Remember: true,
		NoHooks: c.noHooks, Registry: c.registry, Follow: c.follow, Since: c.since, ShowSecrets: c.showSecrets,
		Progress: c.Progress, Info: c.Info, Warn: c.Warn, Debug: c.Debug,
		Confirm:      func(question string) bool { return c.yes || c.Ask(ctx, question) },
		ConfirmTrust: func(deckfile string, requests []string) bool { return c.confirmTrust(ctx, deckfile, requests) },
	}
}

// confirmTrust shows what a Deckfile from elsewhere asks of this machine. -y is no answer to that.
func (c *invocation) confirmTrust(ctx context.Context, deckfile string, requests []string) bool {
	c.Say(fmt.Sprintf("%s came from elsewhere, and asks to:", deckfile))
	for _, request := range requests {
		c.Say("  " + strings.Join(strings.Fields(request), " "))
	}
	return !c.yes && c.Ask(ctx, "Allow this?")
}

func (c *invocation) workspaceOptions(ctx context.Context, recall workspace.Recall) workspace.Options {
	o := c.options(ctx)
	return workspace.Options{
		Location: o.Location, Name: o.Name, Vars: o.Vars, VarFiles: o.VarFiles, Instance: o.Instance, Provider: o.Provider, Context: o.Context,
		Offline: o.Offline, Trust: o.Trust, IgnoreLock: c.update, Info: o.Info, Warn: o.Warn, Debug: o.Debug, ConfirmTrust: o.ConfirmTrust, Recall: recall,
	}
}

// withDeckfile opens the Deckfile for a command that package deck has no function for.
func (c *invocation) withDeckfile(ctx context.Context, do func(*workspace.Workspace) error) error {
	return c.withRecalled(ctx, workspace.RecallNothing, do)
}

func (c *invocation) withRecalled(ctx context.Context, recall workspace.Recall, do func(*workspace.Workspace) error) error {
	w, err := workspace.Open(ctx, c.workspaceOptions(ctx, recall))
	if err != nil {
		return err
	}
	defer w.Close()
	return do(w)
}
