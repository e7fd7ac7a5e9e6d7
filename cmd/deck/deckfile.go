package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/getdeck/deck/cmd/deck/internal/scaffold"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

// deckSummary is one deck in the result of list and of validate.
type deckSummary struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Sources   []string `json:"sources"`
}

func (c *invocation) summarize(w *workspace.Workspace) (decks []deckSummary) {
	for _, deck := range w.File.Decks {
		summary := deckSummary{deck.Name, deck.Namespace, []string{}}
		for _, s := range deck.Sources {
			summary.Sources = append(summary.Sources, s.Name)
		}
		decks = append(decks, summary)
	}
	c.result = struct {
		Decks []deckSummary `json:"decks"`
	}{decks}
	return decks
}

func (c *invocation) list(ctx context.Context) error {
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		for _, deck := range c.summarize(w) {
			c.Print("%s", deck.Name)
		}
		return nil
	})
}

func (c *invocation) validate(ctx context.Context) error {
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		if err := w.CheckIncludes(ctx); err != nil {
			return err
		}
		if err := w.CheckCarried(ctx); err != nil {
			return err
		}
		decks := c.summarize(w)
		count := 0
		for _, deck := range decks {
			count += len(deck.Sources)
		}
		c.Print("%s is valid: %s, %s.", w.Name, words.Count(len(decks), "deck"), words.Count(count, "source"))
		return nil
	})
}

func (c *invocation) init(ctx context.Context) error {
	dir := cmp.Or(cmp.Or(c.args...), ".")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return workspace.Usagef("%s isn't a folder. Make it first", dir)
	}
	if existing, err := sources.Open(ctx, dir, sources.Options{Offline: true}); err == nil {
		existing.Close()
		return workspace.Usagef("%s exists already. Edit it, or move it away", existing.Name)
	}
	written, err := scaffold.Write(ctx, dir)
	if err != nil {
		return err
	}
	for _, warning := range written.Warnings {
		c.Warn(warning)
	}
	c.result = struct {
		Path string `json:"path"`
	}{written.Path}
	does, next := "installs "+written.Installs, "deck get --wait "
	if len(written.Builds) > 0 {
		does, next = "builds "+strings.Join(written.Builds, " and ")+", and "+does, "deck dev "
	}
	c.Print("Wrote %s, which %s. Next: %s", written.Path, does, strings.TrimSuffix(next+dir, " ."))
	return nil
}
