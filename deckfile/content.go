package deckfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/reference"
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

// substituteDeferred replaces the variables in text under a key named content or patch. Only that of a deck's source is YAML.
func (p *parser) substituteDeferred(deck *yaml.Node) {
	isYAML := map[*yaml.Node]bool{}
	for _, source := range oneOrMany(child(deck, "sources")) {
		isYAML[child(source, "content")] = true
		for _, patch := range oneOrMany(child(source, "patches")) {
			isYAML[child(patch, "patch")] = true
		}
	}
	for _, n := range p.deferred {
		if isYAML[n] {
			p.substituteInYAML(n)
		} else {
			p.substituteScalar(n)
		}
	}
	p.deferred = nil
}

// reveal puts the references back into a value of YAML text. In quotes, they have the escapes of those.
func reveal(n *yaml.Node) string {
	quote := map[yaml.Style]string{yaml.SingleQuotedStyle: "'", yaml.DoubleQuotedStyle: `"`}[n.Style]
	return reference.StandIn.ReplaceAllStringFunc(n.Value, func(word string) string {
		var quoted []string
		typed := reference.Reveal(word)
		if quote != "" && yaml.Unmarshal([]byte("["+quote+typed+quote+"]"), &quoted) == nil && len(quoted) == 1 {
			return quoted[0]
		}
		return typed
	})
}

func (p *parser) substituteInYAML(n *yaml.Node) {
	text := reference.Disguise(n.Value)
	var restore func(node *yaml.Node, isKey bool)
	restore = func(node *yaml.Node, isKey bool) {
		node.Line, node.Column = n.Line+node.Line, n.Column
		node.Value = reveal(node)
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
