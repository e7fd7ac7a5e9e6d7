package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/bundle"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/load"
	"github.com/getdeck/deck/sources/internal/location"
)

// The names that deck bundle and deck report write unless told another: deck-bundle.tgz and deck-report.tgz.
const (
	DefaultBundleName = location.BundleName
	DefaultReportName = location.ReportName
)

// BundleOptions says what goes into a bundle.
type BundleOptions struct {
	File     *deckfile.Deckfile
	Deck     *deckfile.Deck
	Instance string
	// ClusterFiles are the files that the cluster block names.
	ClusterFiles []string
	// Report, if set, makes the bundle a report: secrets are replaced, and a source that can't be fetched is noted
	// rather than fatal. It gets the list of what was replaced, and returns the files to add, which are redacted too.
	Report func(replaced []string) map[string]string
	// Rendered holds objects, such as a chart's, whose secrets a report must also hide.
	Rendered []*unstructured.Unstructured
	// Outcome, if set, is what a replay of a report is compared with.
	Outcome *outcome.Outcome
	// Images go in as they are, even into a report.
	Images imageset.Set
}

// deckIndex finds the deck as the file has it, since it may have been composed since.
func (o BundleOptions) deckIndex() int {
	return slices.IndexFunc(o.File.Decks, func(deck deckfile.Deck) bool { return deck.Name == o.Deck.Name })
}

// WriteBundle writes one archive that replays a deck with no network.
// Sources that the latest Load read go in as it found them. A second WriteBundle reads them anew.
func (p *Project) WriteBundle(ctx context.Context, w io.Writer, options BundleOptions) error {
	if err := p.readLock(ctx); err != nil {
		return err
	}
	draft, err := p.draft(ctx, options)
	if err != nil {
		return err
	}
	if options.Report != nil {
		report := bundle.Report{Instance: options.Instance, DeckIndex: options.deckIndex(), Rendered: options.Rendered, Mask: redact.From(ctx), Outcome: options.Outcome, Files: options.Report}
		if err := draft.Redact(report); err != nil {
			return err
		}
	}
	return draft.Write(ctx, w)
}

// draft collects what goes into a bundle. A report makes do with what can be had.
func (p *Project) draft(ctx context.Context, options BundleOptions) (*bundle.Draft, error) {
	isReport := options.Report != nil
	d := &bundle.Draft{Text: p.Text, Deck: options.Deck.Name, Vars: maps.Clone(options.File.Vars), Given: options.File.Given, Images: options.Images}
	for _, name := range options.File.Computed {
		delete(d.Vars, name) // so that it follows a replay's own values
	}
	deck := options.Deck
	if at := options.deckIndex(); at >= 0 && slices.ContainsFunc(options.File.Decks[at].Sources, isInclude) {
		deck = &options.File.Decks[at]
	}
	d.Sources = p.gatherInputs(ctx, options.File, deck)
	var fatal []error
	for _, s := range d.Sources {
		err := sourceError(s.Source, s.Err)
		if err != nil && (s.Skip || isReport) {
			p.options.Warn(fmt.Sprintf("this is left out: %v", err))
		} else {
			fatal = append(fatal, err)
		}
	}
	for _, name := range options.ClusterFiles {
		data, err := p.ReadFile(ctx, name)
		if err == nil {
			d.ClusterFiles = append(d.ClusterFiles, archive.File{Name: name, Data: data})
		} else if !isReport {
			fatal = append(fatal, err)
		}
	}
	lock, err := p.lockForBundle()
	d.Lock = lock
	d.LocksImages = len(p.lockedImages) > 0
	return d, errors.Join(append(fatal, err, ctx.Err())...)
}

func (p *Project) lockForBundle() ([]byte, error) {
	if p.bundle != nil {
		return p.bundle.Lock(), nil
	}
	return fetch.FormatLock(fetch.Lock{Pins: p.resolver.Fetcher.Used(), Images: p.lockedImages})
}

// Carried returns the images of a project that is a bundle. They can be read until it is closed.
func (p *Project) Carried() imageset.Set {
	if p.bundle == nil {
		return imageset.Set{}
	}
	return p.bundle.Carried()
}

// Reported returns how the deck fared for the author of a report, or nil if the project is none or doesn't say.
func (p *Project) Reported() *outcome.Outcome {
	if p.bundle == nil {
		return nil
	}
	return p.bundle.Outcome
}

func (p *Project) openBundle(ctx context.Context, content *io.SectionReader) error {
	b, err := bundle.Read(ctx, content)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	p.Name += "//" + b.Deckfile.Path
	p.resolver.Base = location.Place{Root: location.Nowhere}
	return p.useBundle(b)
}

// openUnpacked opens a bundle in a folder. That may be one with the user's own files, such as their home, so its
// Deckfile may name only what lies in the bundle's own subfolders, and the YAML files beside it.
func (p *Project) openUnpacked(ctx context.Context, folder location.Place) error {
	b, err := bundle.ReadFolder(ctx, folder.Path, func(path string) { p.resolver.Note(location.Place{Path: path, Root: folder.Root}) })
	if err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	if folder.Root == "" {
		top := location.RealPath(folder.Path)
		folder.Root = filepath.Join(top, "sources")
		p.resolver.Agreed = []string{filepath.Join(top, "cluster")}
		names, _ := fs.Glob(os.DirFS(top), "[^.]*.y*ml") // the pattern is valid
		for _, name := range names {
			p.resolver.Agreed = append(p.resolver.Agreed, filepath.Join(top, name))
		}
	}
	p.resolver.Base = folder
	return p.useBundle(b)
}

func (p *Project) useBundle(b *bundle.Bundle) (err error) {
	p.lockedImages, err = b.LockedImages()
	if err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	p.bundle = b
	if b.Outcome != nil {
		p.Origin = "report " + b.ReportID() // so that an edited copy installs over the original
	}
	text, rewritten := b.Text()
	if rewritten {
		p.options.Warn(fmt.Sprintf("%s is from a release that took each entry of helmArgs for one flag and kept its quotes, so it replays that way. To change that, bundle the original Deckfile again.", p.Name))
	}
	p.Text = text
	p.Deck = b.Deck
	p.Vars = map[string]string{}
	maps.Copy(p.Vars, b.Vars)
	p.IsReport = b.Report
	// Wherever it lies, its content is someone else's.
	p.Foreign = true
	p.Dir = ""
	p.resolver.Foreign = true
	return nil
}

// readsBesideBundle reports whether a source that a bundle has failed to give is to be read as any other is. In an
// unpacked one, it may have been added or changed, or its missing file supplied.
func (p *Project) readsBesideBundle(s deckfile.Source, err error) bool {
	return err != nil && p.bundle.Folder != "" && (errors.Is(err, bundle.ErrNotHeld) || !location.IsRemote(s.Ref))
}

// gatherInBundle returns what a bundle holds for a source.
func (p *Project) gatherInBundle(ctx context.Context, s deckfile.Source) (load.SourceFiles, error) {
	files, stored := p.bundle.SourceFiles(s, p.listedIn(s))
	if !p.readsBesideBundle(s, stored) {
		return files, stored
	}
	files, err := load.Gather(ctx, p.resolverAt(s.Pos), s)
	switch folder := p.bundle.FolderOf(s.Name); {
	case err == nil:
		return files, nil
	case !errors.Is(stored, bundle.ErrNotHeld):
		return files, stored
	case folder != "":
		return files, fmt.Errorf("%w. The source has changed since it was bundled, so its paths count from the bundle's folder. Its old files are in %s", err, folder)
	}
	return files, err
}

// GivenByAuthor names those of Vars that a bundle's author didn't leave at their defaults.
func (p *Project) GivenByAuthor() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Vars)), func(name string) bool { return slices.Contains(p.bundle.Defaults, name) })
}
