package helmfile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/reference"
	"github.com/getdeck/deck/internal/words"
)

func write(notes []string, vars map[string]bool, entries []*entry) (Converted, error) {
	converted := Converted{Releases: len(entries)}
	for _, note := range notes {
		converted.Head += "# " + strings.Join(strings.Fields(words.Printable(note)), " ") + "\n"
		converted.Warnings = append(converted.Warnings, "in the helmfile: "+note)
	}
	if len(vars) > 0 {
		text, err := encode(map[string]any{"vars": vars})
		if err != nil {
			return Converted{}, err
		}
		converted.Head += text
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	releasesByNote := map[string][]string{}
	for _, e := range entries {
		n := &yaml.Node{}
		if err := n.Encode(e.source); err != nil {
			return Converted{}, err
		}
		escapeReferences(n)
		if e.when != "" {
			n.Content = slices.Insert(n.Content, 4, &yaml.Node{Kind: yaml.ScalarNode, Value: "when"}, &yaml.Node{Kind: yaml.ScalarNode, Value: e.when})
		}
		n.HeadComment = words.Printable(strings.Join(e.notes, "\n"))
		list.Content = append(list.Content, n)
		for _, note := range e.notes {
			releasesByNote[note] = append(releasesByNote[note], e.Name)
		}
	}
	for _, note := range slices.Sorted(maps.Keys(releasesByNote)) {
		converted.Warnings = append(converted.Warnings, fmt.Sprintf("in release %s: %s", words.Some(releasesByNote[note], 3), note))
	}
	var err error
	converted.Sources, err = encode(list)
	return converted, err
}

// escapeReferences keeps deck from replacing what was plain text to helmfile.
func escapeReferences(n *yaml.Node) {
	n.Value = reference.Replace(n.Value, func(r reference.Reference) string { return "${{ '${{' }}" + strings.TrimPrefix(r.String(), "${{") })
	for i, inner := range n.Content {
		if isKey := n.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			escapeReferences(inner)
		}
	}
}

func encode(value any) (string, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.String(), err
}
