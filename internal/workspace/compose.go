package workspace

import (
	"context"
	"errors"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/sourcename"
	"github.com/getdeck/deck/sources"
)

// Compose gives Deck and Target the sources, builds and rules of the decks that it includes, or after an error, of
// those that could be read. The error is ErrUsage unless a Deckfile couldn't be fetched.
func (w *Workspace) Compose(ctx context.Context) error {
	composed, err := w.Project.Compose(ctx, sources.ComposeOptions{File: w.File, Deck: w.listed, Namespace: w.Target.Namespace, Only: w.options.Only})
	w.setDeck(composed.Deck, composed.Readiness)
	w.Target.Only = composed.Only
	if _, isMistake := errors.AsType[deckfile.Errors](err); isMistake {
		return Usage(err)
	}
	return err
}

// CheckIncludes checks the decks on this machine that any deck of the file includes.
func (w *Workspace) CheckIncludes(ctx context.Context) error {
	var all deckfile.Errors
	for i := range w.File.Decks {
		_, err := w.Project.Compose(ctx, sources.ComposeOptions{File: w.File, Deck: &w.File.Decks[i], LocalOnly: true})
		mistakes, _ := errors.AsType[deckfile.Errors](err)
		all = append(all, slices.DeleteFunc(mistakes, func(m deckfile.Error) bool { return slices.Contains(all, m) })...)
	}
	if len(all) > 0 {
		return Usage(all)
	}
	return nil
}

func (w *Workspace) setDeck(deck *deckfile.Deck, rules []deckfile.ReadinessRule) {
	w.Deck = deck
	w.Target.Readiness = rules
	w.Target.Builds = nil
	for _, build := range deck.Builds {
		w.Target.Builds = append(w.Target.Builds, build.Image)
	}
}

// includes returns the pattern for each deck that the picked one includes.
func (w *Workspace) includes() (patterns []string) {
	for _, s := range w.listed.Sources {
		if s.Type == deckfile.Include {
			patterns = append(patterns, sourcename.Within(s.Name))
		}
	}
	return patterns
}

// OnlyPatterns returns what Only means in an inventory, for a command that reads no included deck.
func (w *Workspace) OnlyPatterns() []string {
	patterns := slices.Clone(w.options.Only)
	for _, name := range w.options.Only {
		if within := sourcename.Within(name); sourcename.Matches(w.includes(), within) {
			patterns = append(patterns, within)
		}
	}
	return patterns
}
