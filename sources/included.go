package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/helmargs"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/compose"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/location"
)

// included is another Deckfile than the project's own.
type included struct {
	compose.Deckfile
	// resolver has that file's folder and trust.
	resolver *location.Resolver
	// pins holds those of the included decks on the way to it, and then those of its own lock.
	pins []fetch.Pin
}

func (p *Project) includedNamed(name string) *included {
	if at := slices.IndexFunc(p.included, func(file *included) bool { return file.Name == name }); at >= 0 {
		return p.included[at]
	}
	return nil
}

// resolverAt returns the resolver of the Deckfile that a position is in.
func (p *Project) resolverAt(at deckfile.Position) *location.Resolver {
	if file := p.includedNamed(at.File); file != nil {
		return file.resolver
	}
	return p.resolver
}

// pinsAt returns those that apply to the sources of one Deckfile alone.
func (p *Project) pinsAt(at deckfile.Position) []fetch.Pin {
	if file := p.includedNamed(at.File); file != nil {
		return file.pins
	}
	return nil
}

// listedIn returns the name of the included Deckfile that has a source, or "" for the project's own.
func (p *Project) listedIn(s deckfile.Source) string {
	if p.includedNamed(s.Pos.File) == nil {
		return ""
	}
	return s.Pos.File
}

// readIncluded reads the Deckfile at a source's ref. A file has one name, by whichever ref it is reached.
func (p *Project) readIncluded(ctx context.Context, s deckfile.Source) (compose.Deckfile, error) {
	if p.bundle != nil {
		file, err := p.includedInBundle(ctx, s)
		if !p.readsBesideBundle(s, err) {
			return file, err
		}
	}
	if s.TargetRevision != "" && !location.IsGit(s.Ref) {
		return compose.Deckfile{}, errors.New("targetRevision needs a git ref. For a repository on this machine, end the ref in /.git")
	}
	if err := p.readLock(ctx); err != nil {
		return compose.Deckfile{}, err
	}
	ctx = fetch.Inherit(ctx, p.pinsAt(s.Pos))
	from := p.resolverAt(s.Pos)
	// A repository that a Deckfile comes from counts as from elsewhere, wherever it lies.
	at, err := from.For(location.Place{}, from.Base).Locate(ctx, from.Base, s.Ref, s.Path, s.TargetRevision)
	if err != nil {
		return compose.Deckfile{}, err
	}
	place, text, err := p.readDeckfile(ctx, from, at)
	switch {
	case err != nil:
		return compose.Deckfile{}, err
	case archive.IsGzip(text):
		return compose.Deckfile{}, fmt.Errorf("%s is an archive, and a bundle can't be included. Name the Deckfile that it was made from", place)
	case place.Is(p.resolver.Deckfile):
		return p.root(), nil
	}
	for _, known := range p.included {
		if place.Is(known.resolver.Deckfile) {
			return known.Deckfile, nil
		}
	}
	file := &included{Deckfile: compose.Deckfile{Name: place.String(), Origin: place.String(), Text: text}, resolver: from.For(place, place.Parent())}
	for n := 2; file.Name == p.Name || p.includedNamed(file.Name) != nil; n++ {
		file.Name = fmt.Sprintf("%s (revision %d)", file.Origin, n)
	}
	pins, err := p.pinsOfIncluded(ctx, file.resolver)
	if err != nil {
		return compose.Deckfile{}, err
	}
	file.pins = slices.Concat(p.pinsAt(s.Pos), pins)
	p.addIncluded(ctx, file)
	return file.Deckfile, nil
}

func (p *Project) includedInBundle(ctx context.Context, s deckfile.Source) (compose.Deckfile, error) {
	files, err := p.bundle.SourceFiles(s, p.listedIn(s))
	if err != nil {
		return compose.Deckfile{}, err
	}
	if len(files.Manifests) == 0 {
		return p.root(), nil
	}
	stored := files.Manifests[0]
	if stored.Name == "" || stored.Name == p.Name {
		return compose.Deckfile{}, errors.New("the bundle is damaged. Make it again")
	}
	if p.includedNamed(stored.Name) == nil {
		p.addIncluded(ctx, &included{Deckfile: compose.Deckfile{Name: stored.Name, Origin: stored.Name, Text: stored.Data}, resolver: p.resolver})
	}
	return p.includedNamed(stored.Name).Deckfile, nil
}

func (p *Project) addIncluded(ctx context.Context, file *included) {
	p.included = append(p.included, file)
	redact.From(ctx).File(file.Name, file.Text, redact.Deckfile) // the parser is next, and may quote any of it
	for _, doubt := range helmargs.Doubts(file.Name, file.Text) {
		p.options.Warn(doubt)
	}
}
