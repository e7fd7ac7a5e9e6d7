package deckfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/textfile"
)

// content returns an inline source's manifests as YAML text.
func (p *parser) content(n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		return []byte(n.Value)
	}
	var documents [][]byte
	for _, object := range oneOrMany(n) {
		if object.Kind != yaml.MappingNode {
			p.errorf(object, "each entry of content must be a Kubernetes object, but this is %s.", shape(object))
			continue
		}
		for _, key := range []string{"apiVersion", "kind"} {
			if child(object, key) == nil {
				p.errorf(object, "this object has no %s.", key)
			}
		}
		documents = append(documents, p.encode(object))
	}
	return bytes.Join(documents, []byte("---\n"))
}

// substituteDeferred replaces the variables in text under a key named content. Only a source's is YAML.
func (p *parser) substituteDeferred(root *yaml.Node) {
	manifests := map[*yaml.Node]bool{}
	for _, deck := range oneOrMany(child(root, "decks")) {
		for _, source := range oneOrMany(child(deck, "sources")) {
			manifests[child(source, "content")] = true
		}
	}
	for _, n := range p.deferred {
		if manifests[n] {
			p.substituteInYAML(n)
		} else {
			p.substituteScalar(n)
		}
	}
}

// While YAML text is parsed, a plain word stands in for each reference, whose braces would be taken for syntax.
const standInFormat = "xDeckVariable%dx"

var standIn = regexp.MustCompile(`xDeckVariable(\d+)x`)

func (p *parser) substituteInYAML(n *yaml.Node) {
	var references []string
	text := reference.ReplaceAllStringFunc(n.Value, func(match string) string {
		references = append(references, match)
		return fmt.Sprintf(standInFormat, len(references)-1)
	})
	var restore func(node *yaml.Node, isKey bool)
	restore = func(node *yaml.Node, isKey bool) {
		node.Line, node.Column = n.Line+node.Line, n.Column
		node.Value = standIn.ReplaceAllStringFunc(node.Value, func(match string) string {
			if i, err := strconv.Atoi(standIn.FindStringSubmatch(match)[1]); err == nil && i < len(references) {
				return references[i]
			}
			return match
		})
		if node.Kind == yaml.ScalarNode && !isKey {
			p.substituteScalar(node)
		}
		for i, inner := range node.Content {
			restore(inner, node.Kind == yaml.MappingNode && i%2 == 0)
		}
	}
	var documents [][]byte
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			fault := textfile.Syntax([]byte(text), err)
			p.errorAt(n.Line+fault.Line, fault.Column, "%s", fault.Message)
			return
		}
		for _, root := range slices.DeleteFunc(document.Content, isNull) {
			restore(root, false)
			documents = append(documents, p.encode(root))
		}
	}
	n.Value = string(bytes.Join(documents, []byte("---\n")))
}
