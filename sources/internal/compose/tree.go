// Package compose reads the decks that a deck includes, and makes one list of all their sources.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/sourcename"
	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/internal/words"
)

// The limits of one deck with all that it includes. docs/composition.md states them.
const (
	maxDepth   = 10
	maxSources = 1000
)

// Deckfile is the text of one.
type Deckfile struct {
	// Name is how positions refer to it. Origin is the same for all of its revisions.
	Name, Origin string
	Text         []byte
}

// ErrLeftUnread is for Options.Open to return, and leaves an included deck out with no error.
var ErrLeftUnread = errors.New("it isn't read")

// Options says which deck to begin with.
type Options struct {
	Root Deckfile
	File *deckfile.Deckfile
	Deck *deckfile.Deck
	// Namespace is where that deck is installed, which for an instance may not be its own.
	Instance, Namespace string
	// Open reads the Deckfile at a source's ref.
	Open func(deckfile.Source) (Deckfile, error)
	// Mask learns the values that variables are given.
	Mask *redact.Redactor
}

// deck is one that has been read. Several sources may include it.
type deck struct {
	*deckfile.Deck
	text      Deckfile
	file      *deckfile.Deckfile
	namespace string
	sources   []*source
	// includers has the source that gives it its name first. It is empty for the root.
	includers []*source

	// leaves and inherited are worked out once, and are nil before.
	leaves    []*source
	inherited []string
}

// source is an entry of a deck. Its Name is the full one, and own is the one that it has there.
type source struct {
	deckfile.Source
	own string
	in  *deck
	// needs holds what its dependsOn names. Off says that its when is false, or that of one of those.
	needs        []*source
	off, settled bool
	// included is set for a source of type deck that has been read, and err for one that couldn't be.
	included *deck
	err      error
	opened   int
}

// tree is a deck with all that it includes.
type tree struct {
	Options
	// readsAll also reads what is switched off, and lets a deck be there with several sets of values.
	readsAll bool
	root     *deck
	// decks has each before those that it includes, and includers has each after those within it.
	decks     []*deck
	includers []*source
	// trail holds the decks that are being read, the root first.
	trail []*deck
	// count is that of the sources, and opened that of the calls of Open.
	count, opened int
	mistakes      deckfile.Errors
}

func read(options Options, all bool) *tree {
	t := &tree{Options: options, readsAll: all}
	t.root = &deck{Deck: options.Deck, text: options.Root, file: options.File, namespace: cmp.Or(options.Namespace, options.Deck.Namespace)}
	t.add(t.root, "")
	return t
}

func (t *tree) add(d *deck, prefix string) {
	t.decks = append(t.decks, d)
	t.count += len(d.Sources)
	for _, listed := range d.Sources {
		s := &source{Source: listed, own: listed.Name, in: d}
		s.Name = prefix + s.own
		d.sources = append(d.sources, s)
	}
	t.trail = append(t.trail, d)
	for _, s := range d.sources {
		t.settle(s)
	}
	t.trail = t.trail[:len(t.trail)-1]
}

func mistake(at deckfile.Position, format string, args ...any) deckfile.Errors {
	return deckfile.Errors{{Pos: at, Message: words.Sentence(fmt.Sprintf(format, args...))}}
}

// settle finds what a source depends on, and then reads its deck if it has one. The parser has ruled out cycles.
func (t *tree) settle(s *source) {
	if s.settled {
		return
	}
	s.settled = true
	s.off = s.Skip
	for _, name := range s.DependsOn {
		needed := t.find(s.in, name)
		if needed == nil {
			t.mistakes = append(t.mistakes, mistake(s.Pos, "source %q depends on %q, which isn't in that deck.%s", s.own, name, suggest.HintOrList(name, s.in.names()))...)
			continue
		}
		s.needs = append(s.needs, needed)
		s.off = s.off || needed.off
	}
	if s.Type == deckfile.Include && (!s.off || t.readsAll) {
		s.err = t.include(s)
	}
}

// find returns the source that a name means in a deck, or nil. What is within a deck that isn't read means that deck's source.
func (t *tree) find(d *deck, name string) *source {
	if at := slices.IndexFunc(d.sources, func(s *source) bool { return s.own == name }); at >= 0 {
		t.settle(d.sources[at])
		return d.sources[at]
	}
	for _, s := range d.sources {
		inner, within := strings.CutPrefix(name, sourcename.Within(s.own))
		if !within || s.Type != deckfile.Include {
			continue
		}
		t.settle(s)
		if s.included == nil {
			return s
		}
		return t.find(s.included, inner)
	}
	return nil
}

// walk visits each source that has been read within a deck once, with the name that it has from there.
func (d *deck) walk(visit func(name string, s *source)) {
	seen := map[*deck]bool{}
	var enter func(d *deck, prefix string)
	enter = func(d *deck, prefix string) {
		seen[d] = true
		for _, s := range d.sources {
			visit(prefix+s.own, s)
			if s.included != nil && !seen[s.included] {
				enter(s.included, sourcename.Within(prefix+s.own))
			}
		}
	}
	enter(d, "")
}

func (d *deck) names() (names []string) {
	d.walk(func(name string, _ *source) { names = append(names, name) })
	return names
}

func (d *deck) String() string { return fmt.Sprintf("%s (%s)", d.Name, d.text.Name) }

func (d *deck) is(other *deck) bool {
	return d.text.Origin == other.text.Origin && d.Name == other.Name
}

// include reads a source's deck, or finds that it has been read.
func (t *tree) include(s *source) error {
	d, err := t.parse(s)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(t.trail, d.is); at >= 0 {
		return mistake(s.Pos, "these decks include each other: %s. Remove one of these links", path(append(t.trail[at:len(t.trail):len(t.trail)], d)))
	}
	earlier, err := t.earlier(d, s)
	switch {
	case err != nil:
		return err
	case earlier != nil:
		d = earlier
	case len(t.trail) > maxDepth:
		return mistake(s.Pos, "decks include each other over the limit of %d levels deep: %s. Include the inner ones from further up", maxDepth, path(t.trail))
	case t.count+len(d.Sources) > maxSources:
		return mistake(s.Pos, "with this one, the decks have over the limit of %d sources together. Use a directory source for many files", maxSources)
	}
	s.included = d
	d.includers = append(d.includers, s)
	if earlier == nil {
		t.add(d, sourcename.Within(s.Name))
	}
	t.includers = append(t.includers, s)
	return nil
}

func path(decks []*deck) string {
	var names []string
	for _, d := range decks {
		names = append(names, d.String())
	}
	return strings.Join(names, " -> ")
}

// earlier returns the deck that has been read already, if d is that again. A namespace has room for it only once.
func (t *tree) earlier(d *deck, s *source) (*deck, error) {
	for _, other := range t.decks {
		if !other.is(d) || other.namespace != d.namespace {
			continue
		}
		difference := d.differsFrom(other)
		if difference == "" {
			return other, nil
		}
		if first := other.includers[0]; !t.readsAll {
			return nil, mistake(s.Pos, "source %q includes deck %q with %s than source %q does, at %s. It is installed once, so make them agree, or give each a namespace",
				s.Name, d.Name, difference, first.Name, first.Pos)
		}
	}
	return nil, nil
}

// differsFrom completes "with ... than", or returns "". A variable that the deck makes no use of doesn't count.
func (d *deck) differsFrom(other *deck) string {
	if d.text.Name != other.text.Name {
		return "another revision"
	}
	passesVariablesOn := slices.ContainsFunc(d.Sources, func(s deckfile.Source) bool { return s.Type == deckfile.Include && s.Ref == "" })
	if !passesVariablesOn && reflect.DeepEqual(d.Deck, other.Deck) {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(d.file.Vars)) {
		if d.file.Vars[name] != other.file.Vars[name] {
			return "another value of " + name
		}
	}
	return ""
}
