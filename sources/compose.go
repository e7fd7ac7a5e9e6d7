package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/sources/internal/compose"
)

// ComposeOptions says which deck to compose.
type ComposeOptions struct {
	File *deckfile.Deckfile
	Deck *deckfile.Deck
	// Namespace, if set, is where the deck is installed in place of its own.
	Namespace string
	// Only names sources, or included decks, that the result is to look up.
	Only []string
	// LocalOnly leaves the decks unread that would have to be fetched.
	LocalOnly bool
}

// Composed is a deck with all that it includes.
type Composed struct {
	// Deck has their builds, and their sources under names such as platform/cert-manager. A source of type deck is
	// left only if it is switched off or wasn't read.
	Deck      *deckfile.Deck
	Readiness []deckfile.ReadinessRule
	// Only holds the sources of Deck that the option means.
	Only []string
}

// Compose reads the decks that a deck includes. A mistake in one is of type deckfile.Errors, and a failure to fetch
// one isn't. With either, the result has what could be read.
func (p *Project) Compose(ctx context.Context, options ComposeOptions) (Composed, error) {
	if !slices.ContainsFunc(options.Deck.Sources, isInclude) {
		return Composed{options.Deck, options.File.Readiness, options.Only}, nil
	}
	composing := p.composing(ctx, options.File, options.Deck)
	composing.Namespace = options.Namespace
	composing.Open = func(s deckfile.Source) (compose.Deckfile, error) {
		if options.LocalOnly && p.IsRemote(s) {
			return compose.Deckfile{}, compose.ErrLeftUnread
		}
		return p.openIncluded(ctx, s)
	}
	flat, err := compose.Flatten(composing)
	composed := Composed{Deck: flat.Deck, Readiness: flat.Readiness}
	if mistakes := checkSources(flat.Deck.Sources); err == nil && len(mistakes) > 0 {
		err = mistakes
	}
	for _, name := range options.Only {
		found := flat.Find(name)
		if found == nil {
			message := fmt.Sprintf("--only names %q, which isn't a source of deck %q.%s", name, flat.Deck.Name, suggest.HintOrList(name, flat.Names()))
			err = cmp.Or(err, error(deckfile.Errors{{Pos: flat.Deck.Sources[0].Pos, Message: message}}))
		}
		composed.Only = append(composed.Only, found...)
	}
	return composed, err
}

func isInclude(s deckfile.Source) bool { return s.Type == deckfile.Include }

func (p *Project) composing(ctx context.Context, file *deckfile.Deckfile, deck *deckfile.Deck) compose.Options {
	return compose.Options{
		Root: p.root(), File: file, Deck: deck, Instance: p.Instance, Mask: redact.From(ctx),
		Open: func(s deckfile.Source) (compose.Deckfile, error) { return p.openIncluded(ctx, s) },
	}
}

func (p *Project) root() compose.Deckfile {
	return compose.Deckfile{Name: p.Name, Origin: p.Name, Text: p.Text}
}

// openIncluded returns the Deckfile at a source's ref. Unless that has to be fetched, a failure is the source's mistake.
func (p *Project) openIncluded(ctx context.Context, s deckfile.Source) (compose.Deckfile, error) {
	file, err := p.readIncluded(ctx, s)
	_, isMistake := errors.AsType[deckfile.Errors](err)
	switch {
	case err == nil || isMistake:
		return file, err
	case p.IsRemote(s):
		return file, sourceError(s, err)
	}
	return file, deckfile.Errors{mistakeIn(s, err)}
}
