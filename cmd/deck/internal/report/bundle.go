// Package report writes a deck as one archive that replays it: a bundle, or a report, which adds what went wrong and
// leaves the secrets out.
package report

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/cmd/deck/internal/images"
	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

// Archive says what to write.
type Archive struct {
	images.Finder
	Path string
	// Platforms is empty if it is to carry no images.
	Platforms []oci.Platform
}

// Written is what an archive holds. As JSON, it is the result of bundle and of report.
type Written struct {
	Path string `json:"path"`
	// Failures names what a report records as failed, which a replay is compared with.
	Failures []string `json:"failures,omitempty"`
	// Replaced says where a report had secrets.
	Replaced []string `json:"replaced,omitempty"`
	// Images names those that it carries, and LeftOut those that it was asked to and doesn't.
	Images  []string `json:"images,omitempty"`
	LeftOut []string `json:"imagesLeftOut,omitempty"`
	// Emulated describes the images that lack one of the platforms.
	Emulated []string `json:"imagesEmulated,omitempty"`
	// Secrets names those that a bundle holds.
	Secrets []string `json:"-"`
}

// WriteBundle writes a bundle.
func (a Archive) WriteBundle(ctx context.Context) (Written, error) {
	written := Written{Path: a.Path}
	if err := checkTarget(a.Path); err != nil {
		return written, err
	}
	// Writing says what is wrong with a source, and uses what this has read. But images can't be told without a plan.
	plan, err := planAnyway(ctx, a.Workspace)
	if err != nil && len(a.Platforms) > 0 {
		return written, err
	}
	if err := a.write(ctx, plan, sources.BundleOptions{}, &written); err != nil || plan == nil {
		return written, err
	}
	for _, o := range plan.Objects() {
		if o.GetKind() == "Secret" {
			written.Secrets = append(written.Secrets, o.GetName())
		}
	}
	return written, nil
}

// checkTarget refuses to overwrite what isn't an archive. It comes before any source is fetched.
func checkTarget(path string) error {
	old, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer old.Close()
	if _, err := gzip.NewReader(old); err != nil && !errors.Is(err, io.EOF) {
		return workspace.Usagef("%s exists and isn't an archive, so it is left as it is. --file names the file to write", path)
	}
	return nil
}

// write writes the archive whole or not at all, and for its owner's eyes alone. The plan may be nil.
func (a Archive) write(ctx context.Context, plan *installer.Plan, options sources.BundleOptions, written *Written) error {
	if ctx.Err() != nil {
		return ctx.Err() // the plan was cut short, and knows too few of the secrets
	}
	if len(a.Platforms) > 0 {
		list, err := a.List(ctx, plan)
		if err != nil {
			return err
		}
		gathered, err := a.Gather(ctx, list, images.Request{Platforms: a.Platforms, ForReport: options.Report != nil})
		if err != nil {
			return err
		}
		defer gathered.Close()
		options.Images = gathered.Set
		written.Images = gathered.Taken
		written.LeftOut = gathered.LeftOut
		written.Emulated = gathered.Emulated
	}
	options.File = a.File
	options.Deck = a.Deck
	options.Instance = a.Instance()
	options.ClusterFiles = a.Provider.Files()
	return home.WritePrivate(a.Path, func(to io.Writer) error { return a.Project.WriteBundle(ctx, to, options) })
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
