// Package report writes a deck as one archive that replays it: a bundle, or a report, which adds what went wrong and
// leaves the secrets out.
package report

import (
	"bytes"
	"cmp"
	"context"
	"os"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

// WriteBundle writes a bundle, and returns the names of the Secrets that it holds.
func WriteBundle(ctx context.Context, w *workspace.Workspace, path string) (secrets []string, err error) {
	if err := checkTarget(path); err != nil {
		return nil, err
	}
	// Writing says what is wrong with a source, and uses what this has read.
	plan, _ := planAnyway(ctx, w)
	if err := writeArchive(ctx, w, path, sources.BundleOptions{}); err != nil || plan == nil {
		return nil, err
	}
	for _, o := range plan.Objects() {
		if o.GetKind() == "Secret" {
			secrets = append(secrets, o.GetName())
		}
	}
	return secrets, nil
}

// checkTarget refuses to overwrite what isn't an archive. It comes before any source is fetched.
func checkTarget(path string) error {
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 && !bytes.HasPrefix(old, []byte{0x1f, 0x8b}) {
		return workspace.Usagef("%s exists and isn't an archive, so it is left as it is. --file names the file to write", path)
	}
	return nil
}

// writeArchive writes the archive whole or not at all, and for its owner's eyes alone.
func writeArchive(ctx context.Context, w *workspace.Workspace, path string, options sources.BundleOptions) error {
	if ctx.Err() != nil {
		return ctx.Err() // the plan was cut short, and knows too few of the secrets
	}
	options.File = w.File
	options.Deck = w.Deck
	options.Instance = w.Instance()
	options.ClusterFiles = w.Provider.Files()
	var archive bytes.Buffer
	if err := w.WriteBundle(ctx, &archive, options); err != nil {
		return err
	}
	return home.WriteFile(path, archive.Bytes(), 0o600)
}

// planAnyway plans as much of the deck as can be loaded. It returns nil if that can't be planned.
func planAnyway(ctx context.Context, w *workspace.Workspace) (*installer.Plan, error) {
	loadErr := w.LoadAll(ctx)
	for i := range w.Target.Sources {
		if s := &w.Target.Sources[i]; s.Err != nil || s.Name == "" || s.Type == deckfile.Include {
			*s = sources.Source{Source: w.Deck.Sources[i]}
			s.Skip = true
		}
	}
	plan, err := installer.NewPlanContext(ctx, w.Target, 0)
	return plan, cmp.Or(loadErr, err)
}
