package helmargs

import (
	"bytes"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/textfile"
)

// maxValues is the parser's limit on a Deckfile.
const maxValues = 500_000

// foreignKeys hold what is meant for another program, where helmArgs is a name like any other.
var foreignKeys = []string{"values", "content", "nativeConfig", "vars"}

// field is the helmArgs of one source, as typed. Its value is holder.Content[at].
type field struct {
	holder  *yaml.Node
	at      int
	nodes   []*yaml.Node
	entries []string
}

// Doubts returns a warning for each place in a Deckfile's helmArgs where it had to be guessed whether a value ends.
func Doubts(name string, deckfile []byte) (warnings []string) {
	for _, f := range fieldsIn(decode(deckfile)) {
		arguments, _ := Parse(f.entries)
		for _, a := range arguments {
			if a.doubt == "" {
				continue
			}
			at := f.nodes[a.Entry]
			warnings = append(warnings, fmt.Sprintf("%s:%d:%d: in helmArgs, %s. Put the value in quotes to say where it ends.", name, at.Line, at.Column, a.doubt))
		}
	}
	return warnings
}

// decode returns an empty node for a Deckfile that has no helmArgs, or a mistake that its parser will report.
func decode(deckfile []byte) *yaml.Node {
	text, fault := textfile.Decode(deckfile)
	if fault != nil || !bytes.Contains(text, []byte("helmArgs")) || textfile.Crowded(text, maxValues) != nil {
		return &yaml.Node{}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return &yaml.Node{}
		}
		if len(document.Content) > 0 && document.Content[0].Kind == yaml.MappingNode {
			return &document
		}
	}
}

// fieldsIn follows no alias on its way, so it finds each field once.
func fieldsIn(n *yaml.Node) (fields []field) {
	for i, inner := range n.Content {
		key := ""
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			key = n.Content[i-1].Value
		}
		if key == "helmArgs" {
			fields = append(fields, fieldAt(n, i))
		} else if !slices.Contains(foreignKeys, key) {
			fields = append(fields, fieldsIn(inner)...)
		}
	}
	return fields
}

func fieldAt(holder *yaml.Node, at int) field {
	f := field{holder: holder, at: at, nodes: []*yaml.Node{target(holder.Content[at])}}
	if f.nodes[0].Kind == yaml.SequenceNode {
		f.nodes = f.nodes[0].Content
	}
	for _, node := range f.nodes {
		f.entries = append(f.entries, target(node).Value)
	}
	return f
}

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
