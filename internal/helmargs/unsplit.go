package helmargs

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Unsplit rewrites a Deckfile so that its helmArgs mean what they did in the first release, where an entry was at most a flag
// and its value, quotes and all. It reports whether that makes a difference.
func Unsplit(deckfile []byte) (text []byte, changed bool) {
	document := decode(deckfile)
	dropped := map[*yaml.Node]bool{}
	for _, f := range fieldsIn(document) {
		arguments, _ := Parse(f.entries)
		then := written(unsplit(f.entries))
		if slices.Equal(then, written(arguments)) {
			continue
		}
		for _, node := range append(slices.Clone(f.nodes), f.holder.Content[f.at]) {
			dropped[node] = true
		}
		f.holder.Content[f.at] = listOf(then)
	}
	if len(dropped) == 0 {
		return deckfile, false
	}
	restoreAnchors(document, dropped)
	text, err := yaml.Marshal(document)
	if err != nil {
		return deckfile, false
	}
	return text, true
}

func unsplit(entries []string) (arguments []Argument) {
	var words []string
	for _, entry := range entries {
		entry = closeUpReferences(entry)
		flag, value, found := strings.Cut(strings.TrimSpace(entry), " ")
		if found && strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
			words = append(words, flag, strings.TrimSpace(value))
		} else {
			words = append(words, entry)
		}
	}
	for i := 0; i < len(words); i++ {
		a := Argument{Flag: words[i]}
		switch flag, value, joined := strings.Cut(words[i], "="); {
		case TakesValue(flag) && joined:
			a = Argument{Flag: flag, Value: value, HasValue: true}
		case TakesValue(flag) && i+1 < len(words):
			i++
			a = Argument{Flag: flag, Value: words[i], HasValue: true}
		}
		a.Flag = withReferences(a.Flag)
		a.Value = withReferences(a.Value)
		arguments = append(arguments, a)
	}
	return arguments
}

func written(arguments []Argument) (entries []string) {
	for _, a := range arguments {
		entries = append(entries, a.String())
	}
	return entries
}

func listOf(entries []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, entry := range entries {
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: entry})
	}
	return list
}

// restoreAnchors puts each dropped node back in place of the first alias of it that is left.
func restoreAnchors(n *yaml.Node, dropped map[*yaml.Node]bool) {
	for i, inner := range n.Content {
		if inner.Kind == yaml.AliasNode && dropped[inner.Alias] {
			delete(dropped, inner.Alias)
			n.Content[i] = inner.Alias
		}
		restoreAnchors(n.Content[i], dropped)
	}
}
