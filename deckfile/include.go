package deckfile

import (
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Included is what a source has from the sources of type deck that led to it. It is zero for a deck's own.
type Included struct {
	// Namespace is that of the deck that lists it.
	Namespace string
	// DependsOn holds what they depend on. Unlike its own, that leaves it in its place in the list.
	DependsOn []string
	// Aliases holds its further names, if its deck is included more than once.
	Aliases []string
}

// Dependencies returns the names of all the sources that must be ready before this one starts.
func (s Source) Dependencies() []string { return slices.Concat(s.DependsOn, s.Included.DependsOn) }

// includeFields reads the keys of a source of type deck.
func (p *parser) includeFields(n *yaml.Node, s *Source) {
	s.Deck = p.text(n, "deck")
	s.Vars = p.settings(child(n, "vars"), "vars")
	if s.Ref != "" {
		return
	}
	p.require(n, "deck", "a deck source needs a ref that says where the other Deckfile is, or deck, to name another deck of this file.")
	for _, key := range []string{"path", "targetRevision"} {
		if value := child(n, key); value != nil {
			p.errorf(value, "%s needs a ref. Without one, the deck is of this file.", key)
		}
	}
}

// includeName is the name of an included deck if its source has none: that which it picks, or else its file's or folder's.
func includeName(s *Source) string {
	if s.Deck != "" {
		return s.Deck
	}
	address, _, _ := strings.Cut(s.Ref, "#")
	address, _, _ = strings.Cut(address, "?")
	elements := strings.FieldsFunc(address+"/"+s.Path, func(r rune) bool { return strings.ContainsRune(`/\:`, r) })
	for _, element := range slices.Backward(elements) {
		// What stands before an @ is a user and password.
		element = element[strings.LastIndex(element, "@")+1:]
		name := strings.Trim(strings.TrimSuffix(element, path.Ext(element)), ".")
		if name != "" && !slices.Contains([]string{"deck", "deckfile"}, strings.ToLower(name)) {
			return name
		}
	}
	return string(Include)
}

// includeOf returns the index of the source of type deck that a name such as platform/cert-manager is within, or -1.
func includeOf(sources []Source, name string) int {
	return slices.IndexFunc(sources, func(s Source) bool { return s.Type == Include && strings.HasPrefix(name, s.Name+"/") })
}
