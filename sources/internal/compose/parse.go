package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
)

// parse reads the deck that a source includes. Another file gets only the values that the source gives it.
func (t *tree) parse(s *source) (d *deck, err error) {
	d = &deck{text: s.in.text}
	options := deckfile.Options{Instance: t.Instance, Settings: s.Vars}
	if s.Ref == "" {
		options.Settings = slices.Concat(givenTo(s.in.file, s.Pos), s.Vars)
	} else {
		t.opened++
		s.opened = t.opened
		d.text, err = t.Open(s.Source)
	}
	if err != nil {
		return nil, err
	}
	for _, setting := range s.Vars {
		t.Mask.Variable(setting.Name, setting.Value)
	}
	if err := d.read(s, options); err != nil {
		return nil, err
	}
	d.namespace = cmp.Or(s.Namespace, d.Namespace)
	if d.namespace == t.Deck.Namespace {
		d.namespace = t.root.namespace // it moves with an instance, as any source does
	}
	if d.namespace != d.Namespace {
		options.Namespace = d.namespace
		err = d.read(s, options)
	}
	return d, err
}

func (d *deck) read(s *source, options deckfile.Options) (err error) {
	d.file, err = deckfile.Parse(d.text.Name, d.text.Text, options)
	if err != nil {
		return explainMissing(err, s)
	}
	d.Deck, err = d.file.Deck(s.Deck)
	switch {
	case err != nil:
		return mistake(s.Pos, "source %q: %v", s.Name, err)
	case d.Sources == nil:
		// Taken for empty, a file that is cut short would prune all that it used to hold.
		return mistake(s.Pos, "source %q: deck %q of %s has no sources. If that is meant, give it sources: []", s.Name, d.Name, d.text.Name)
	}
	return nil
}

// explainMissing mends the parser's advice on a variable without a value, since --var doesn't reach an included file.
func explainMissing(err error, s *source) error {
	mistakes, _ := errors.AsType[deckfile.Errors](err)
	for i, m := range mistakes {
		if before, _, found := strings.Cut(m.Message, "pass --var "); found {
			mistakes[i].Message = fmt.Sprintf("%sset it under vars in source %q, at %s.", before, s.own, s.Pos)
		}
	}
	return err
}

// givenTo returns the values with which a file was read, for reading it again. Computed defaults are computed anew.
func givenTo(file *deckfile.Deckfile, at deckfile.Position) (settings []deckfile.Setting) {
	for _, name := range slices.Sorted(maps.Keys(file.Vars)) {
		if !slices.Contains(file.Computed, name) {
			settings = append(settings, deckfile.Setting{Pos: at, Name: name, Value: file.Vars[name]})
		}
	}
	return settings
}
