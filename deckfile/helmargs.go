package deckfile

import (
	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/helmargs"
)

// helmArgs returns a source's helmArgs with at most one flag in each entry, and without a shell's quotes.
// The entries are split as they were typed, so that no variable's text can add a flag or close a quote.
func (p *parser) helmArgs(n *yaml.Node) []string {
	entries := p.texts(n, "helmArgs")
	nodes := oneOrMany(child(n, "helmArgs"))
	typed := make([]string, len(nodes))
	for i, node := range nodes {
		typed[i] = node.Value
		if text, ok := p.typed[node]; ok {
			typed[i] = text
		}
	}
	arguments, plain := helmargs.Parse(typed)
	if plain {
		return entries
	}
	words := []string{}
	asIs := func(text string) string { return text }
	for _, argument := range arguments {
		at := nodes[argument.Entry]
		words = append(words, p.replace(at, argument.Flag, asIs))
		if argument.HasValue {
			words = append(words, p.replace(at, argument.Value, asIs))
		}
	}
	return words
}
