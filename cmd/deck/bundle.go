package main

import (
	"bytes"
	"cmp"
	"context"
	"os"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/sources"
)

func (c *invocation) lock(ctx context.Context) error {
	if c.update && c.offline {
		return usagef("--update needs the network, which --offline forbids")
	}
	return c.with(ctx, func(w *workspace) error {
		result, err := w.WriteLock(ctx, w.file)
		if c.result = result; err != nil {
			return err
		}
		if result.Changed {
			c.print("Wrote %s, with %s.", result.Path, plural(result.Pins, "pin"))
		} else {
			c.print("%s is up to date, with %s.", result.Path, plural(result.Pins, "pin"))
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

// writeBundle writes the archive whole or not at all, and for its owner's eyes alone.
func (c *invocation) writeBundle(ctx context.Context, w *workspace, path string, options sources.BundleOptions) error {
	options.File, options.Deck, options.Instance, options.ClusterFiles = w.file, w.deck, c.instance, w.provider.Files()
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 && !bytes.HasPrefix(old, []byte{0x1f, 0x8b}) {
		return usagef("%s exists and isn't an archive, so it is left as it is. --file names the file to write", path)
	}
	var archive bytes.Buffer
	if err := w.WriteBundle(ctx, &archive, options); err != nil {
		return err
	}
	return home.WriteFile(path, archive.Bytes(), 0o600)
}

// planAnyway plans as much of the deck as can be loaded. It returns nil if that can't be planned.
func (c *invocation) planAnyway(ctx context.Context, w *workspace) (*installer.Plan, error) {
	loadErr := c.load(ctx, w, func(deckfile.Source) bool { return true })
	for i := range w.target.Sources {
		if s := &w.target.Sources[i]; s.Err != nil || s.Name == "" {
			*s = sources.Source{Source: w.deck.Sources[i]}
			s.Skip = true
		}
	}
	p, err := installer.NewPlan(w.target)
	return p, cmp.Or(loadErr, err)
}

func (c *invocation) bundle(ctx context.Context) error {
	return c.with(ctx, func(w *workspace) error {
		if err := c.obtainTrust(ctx, w, true); err != nil {
			return err
		}
		result := archiveResult{Path: cmp.Or(c.file, sources.DefaultBundleName)}
		c.result = result
		if err := c.writeBundle(ctx, w, result.Path, sources.BundleOptions{}); err != nil {
			return err
		}
		var secrets []string
		if p, _ := c.planAnyway(ctx, w); p != nil {
			for _, o := range p.Objects() {
				if o.GetKind() == "Secret" {
					secrets = append(secrets, o.GetName())
				}
			}
		}
		if len(secrets) > 0 {
			c.warn("the bundle holds Secret " + some(secrets, 5) + ", readable unless SOPS encrypted it. deck report writes one to share.")
		}
		c.print("Wrote %s. deck get %[1]s replays it.", result.Path)
		return nil
	})
}
