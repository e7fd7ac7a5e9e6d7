package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/getdeck/deck/cmd/deck/internal/report"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

func (c *invocation) lock(ctx context.Context) error {
	if c.update && c.offline {
		return workspace.Usagef("--update needs the network, which --offline forbids")
	}
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		result, err := w.WriteLockWithImages(ctx, w.File, func(known []imageuse.Locked) ([]imageuse.Locked, error) {
			// A lock that has images keeps them up to date.
			if !c.withImages && !slices.ContainsFunc(known, imageuse.Locked.IsOwn) {
				return known, nil
			}
			return c.imageFinder(w).Lock(ctx, known, c.update)
		})
		c.result = result
		if err != nil {
			return err
		}
		content := words.Count(result.Pins, "pin")
		if c.withImages || result.Images > 0 {
			content = words.Count(result.Pins, "source") + " and " + words.Count(result.Images, "image") + " pinned"
		}
		if result.Changed {
			c.Print("Wrote %s, with %s.", result.Path, content)
		} else {
			c.Print("%s is up to date, with %s.", result.Path, content)
		}
		return nil
	})
}

func (c *invocation) archive(w *workspace.Workspace, defaultName string) report.Archive {
	return report.Archive{Finder: c.imageFinder(w), Path: cmp.Or(c.file, defaultName), Platforms: c.platforms}
}

// checkArchiveLocation catches the name of the file to write where the Deckfile's belongs.
func (c *invocation) checkArchiveLocation(command string) error {
	location := cmp.Or(c.args...)
	_, err := os.Stat(location)
	if err != nil && strings.HasSuffix(location, ".tgz") && !strings.Contains(location, ":") {
		return workspace.Usagef("%s doesn't exist. deck %s --file %[1]s writes to it", location, command)
	}
	return nil
}

func (c *invocation) bundle(ctx context.Context) error {
	if err := c.checkArchiveLocation("bundle"); err != nil {
		return err
	}
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		if err := w.Compose(ctx); err != nil {
			return err
		}
		if err := w.TrustAll(); err != nil {
			return err
		}
		written, err := c.archive(w, sources.DefaultBundleName).WriteBundle(ctx)
		c.result = written
		if err != nil {
			return err
		}
		if len(written.Secrets) > 0 {
			c.Warn("the bundle holds Secret " + words.Some(written.Secrets, 5) + ", readable unless SOPS encrypted it. deck report writes one to share.")
		}
		c.warnOfImagesLeftOut(w)
		c.Print("Wrote %s. deck get %[1]s replays it.", written.Path)
		c.printCarried(w, written)
		return nil
	})
}

func (c *invocation) report(ctx context.Context) error {
	if err := c.checkArchiveLocation("report"); err != nil {
		return err
	}
	return c.withRecalled(ctx, workspace.RecallRun, func(w *workspace.Workspace) error {
		_ = w.Compose(ctx) // a report makes do with what can be read, and says what can't
		if err := w.TrustAll(); err != nil {
			return err
		}
		written, err := c.archive(w, sources.DefaultReportName).WriteReport(ctx, builtVersions().String(), c.timeout)
		c.result = written
		if err != nil {
			return err
		}
		c.warnOfImagesLeftOut(w)
		c.Print("Wrote %s. Its report.md is for pasting into a tracker: tar -xzOf %[1]s report.md", written.Path)
		if len(written.Failures) > 0 {
			c.Print("It records the failure of %s.", words.Some(written.Failures, 5))
		} else {
			c.Print("It records no failure. With a check that fails, a replay could tell whether it has the same bug.")
		}
		c.printCarried(w, written)
		if len(written.Replaced) > 0 {
			c.Print("\nThese were replaced by placeholders:\n  %s", strings.Join(written.Replaced, "\n  "))
		}
		c.Print("\nLook through it before you share it: deck can't recognise every secret.")
		if len(written.Images) > 0 {
			c.Print("Nothing is replaced inside an image, so whoever gets the report gets all of their files and settings.")
		}
		return nil
	})
}

func (c *invocation) warnOfImagesLeftOut(w *workspace.Workspace) {
	switch {
	case c.withImages:
		return
	case len(w.Carried().Images) > 0:
		c.Warn("the new archive has none of the images that the bundle carries. --images adds them.")
	case len(w.Deck.Builds) > 0:
		c.Warn("the bundle holds no build, so a replay has to pull those images under the names that the manifests give them. --images adds them.")
	}
}
