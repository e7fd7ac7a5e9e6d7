package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/getdeck/deck/cmd/deck/internal/report"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

func (c *invocation) lock(ctx context.Context) error {
	if c.update && c.offline {
		return workspace.Usagef("--update needs the network, which --offline forbids")
	}
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		result, err := w.WriteLock(ctx, w.File)
		c.result = result
		if err != nil {
			return err
		}
		if result.Changed {
			c.Print("Wrote %s, with %s.", result.Path, words.Count(result.Pins, "pin"))
		} else {
			c.Print("%s is up to date, with %s.", result.Path, words.Count(result.Pins, "pin"))
		}
		return nil
	})
}

// archiveResult is the result of bundle and of report.
type archiveResult struct {
	Path string `json:"path"`
	// Replaced says where a report had secrets.
	Replaced []string `json:"replaced,omitempty"`
}

func (c *invocation) bundle(ctx context.Context) error {
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		if err := w.Compose(ctx); err != nil {
			return err
		}
		if err := w.TrustAll(); err != nil {
			return err
		}
		result := archiveResult{Path: cmp.Or(c.file, sources.DefaultBundleName)}
		c.result = result
		secrets, err := report.WriteBundle(ctx, w, result.Path)
		if err != nil {
			return err
		}
		if len(secrets) > 0 {
			c.Warn("the bundle holds Secret " + words.Some(secrets, 5) + ", readable unless SOPS encrypted it. deck report writes one to share.")
		}
		if len(w.Deck.Builds) > 0 {
			c.Warn("the bundle holds no build, so a replay has to pull those images under the names that the manifests give them.")
		}
		c.Print("Wrote %s. deck get %[1]s replays it.", result.Path)
		return nil
	})
}

func (c *invocation) report(ctx context.Context) error {
	return c.withDeckfile(ctx, func(w *workspace.Workspace) (err error) {
		_ = w.Compose(ctx) // a report makes do with what can be read, and says what can't
		if err := w.TrustAll(); err != nil {
			return err
		}
		result := &archiveResult{Path: cmp.Or(c.file, sources.DefaultReportName)}
		c.result = result
		result.Replaced, err = report.Write(ctx, w, result.Path, builtVersions().String(), installer.Options{Info: c.Info, Warn: c.Warn})
		if err != nil {
			return err
		}
		c.Print("Wrote %s. Its report.md is for pasting into a tracker: tar -xzOf %[1]s report.md", result.Path)
		if len(result.Replaced) > 0 {
			c.Print("\nThese were replaced by placeholders:\n  %s", strings.Join(result.Replaced, "\n  "))
		}
		c.Print("\nLook through it before you share it: deck can't recognise every secret.")
		return nil
	})
}
