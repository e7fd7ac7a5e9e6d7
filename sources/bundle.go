package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/bundle"
	"github.com/getdeck/deck/sources/internal/fetch"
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
		report := bundle.Report{Instance: options.Instance, DeckIndex: options.deckIndex(), Rendered: options.Rendered, Mask: redact.From(ctx), Files: options.Report}
		if err := draft.Redact(report); err != nil {
			return err
		}
	}
	return draft.Write(ctx, w)
}

// draft collects what goes into a bundle. A report makes do with what can be had.
func (p *Project) draft(ctx context.Context, options BundleOptions) (*bundle.Draft, error) {
	isReport := options.Report != nil
	d := &bundle.Draft{Text: p.Text, Deck: options.Deck.Name, Vars: maps.Clone(options.File.Vars), Images: options.Images}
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

func (p *Project) openBundle(ctx context.Context, content *io.SectionReader) error {
	b, err := bundle.Read(ctx, content)
	if err == nil {
		p.lockedImages, err = b.LockedImages()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	p.bundle = b
	p.Name += "//" + b.Deckfile.Path
	text, rewritten := b.Text()
	if rewritten {
		p.options.Warn(fmt.Sprintf("%s is from a release that took each entry of helmArgs for one flag and kept its quotes, so it replays that way. To change that, bundle the original Deckfile again.", p.Name))
	}
	p.Text = text
	p.Deck = b.Deck
	p.Vars = map[string]string{}
	maps.Copy(p.Vars, b.Vars)
	p.IsReport = b.Report
	// Wherever the archive lies, its content is someone else's and has no folder.
	p.Foreign = true
	p.Dir = ""
	p.resolver.Foreign = true
	p.resolver.Base = location.Place{Root: location.Nowhere}
	return nil
}
