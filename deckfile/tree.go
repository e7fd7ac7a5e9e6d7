package deckfile

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/textfile"
)

// These bound the work that a hostile file can cause, and lie far above any real one.
const (
	maxBytes         = 4 << 20
	maxDepth         = 100
	maxNodes         = 500_000
	maxExpandedBytes = 32 << 20
)

// read parses text into one tree without aliases or merge keys. It returns nil after an error that ends parsing.
func (p *parser) read(data []byte) *yaml.Node {
	text := p.decode(data)
	if len(p.errors) > 0 {
		return nil
	}
	root := p.onlyDocument(text, "a Deckfile", "Put manifests in a file, or in a source with type: inline.")
	if root == nil && len(p.errors) == 0 {
		p.errorAt(1, 1, "the file is empty. Run deck init in an empty folder to see a first Deckfile.")
	}
	if other := otherFileKind(root); other != "" {
		p.errors = nil // such a file may well have several documents
		p.errorf(root, "%s", other)
	}
	if len(p.errors) > 0 {
		return nil
	}
	return p.expanded(root)
}

// decode returns the file as UTF-8, or nil after an error.
func (p *parser) decode(data []byte) []byte {
	if len(data) > maxBytes {
		p.errorAt(1, 1, "the file is over the limit of %d MiB. Move inline manifests into files.", maxBytes>>20)
		return nil
	}
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Crowded(text, maxNodes)
	}
	if fault != nil {
		p.errorAt(fault.Line, fault.Column, "%s", fault.Message)
		return nil
	}
	p.decoded = string(text)
	return text
}

// expanded returns a tree without aliases or merge keys, or nil if there is none or it is over a limit.
func (p *parser) expanded(root *yaml.Node) *yaml.Node {
	if root == nil {
		return nil
	}
	root = p.expand(root, 0)
	if p.overLimit {
		return nil
	}
	return root
}

// onlyDocument returns the first document that isn't empty, or nil, and reports a second.
func (p *parser) onlyDocument(text []byte, what, advice string) *yaml.Node {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			fault := textfile.Syntax(text, err)
			p.errorAt(fault.Line, fault.Column, "%s", fault.Message)
			if at := p.unquotedExpression(fault.Line); at != nil {
				p.errorf(at, "YAML can't read this expression as it is. Put the whole of it in single quotes.")
			}
			return root
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			p.errorf(document.Content[0], "%s is one YAML document, and a second begins here. %s", what, advice)
			return root
		}
		root = document.Content[0]
	}
	return root
}

// otherFileKind recognises the files that people give in place of a Deckfile.
func otherFileKind(root *yaml.Node) string {
	if child(root, "decks") != nil {
		return ""
	}
	apiVersion, kind := child(root, "apiVersion"), child(root, "kind")
	switch {
	case apiVersion != nil && isClusterConfig(apiVersion.Value):
		return "this is a cluster's config, not a Deckfile. Put it under cluster.nativeConfig in one."
	case kind != nil && kind.Value == "Kustomization", child(root, "resources") != nil:
		return "this is a kustomization, not a Deckfile. Run deck init in its folder to write one that installs it."
	case apiVersion != nil && kind != nil:
		return "this is a Kubernetes manifest, not a Deckfile. Run deck init in its folder to write one that installs it."
	case apiVersion != nil && child(root, "name") != nil:
		return "this is a Helm chart, not a Deckfile. Run deck init in its folder to write one that installs it."
	}
	return ""
}

func isClusterConfig(apiVersion string) bool {
	return strings.HasPrefix(apiVersion, "k3d.io/") || strings.HasPrefix(apiVersion, "kind.x-k8s.io/")
}

// expand copies a node with its aliases and merge keys resolved.
func (p *parser) expand(n *yaml.Node, depth int) *yaml.Node {
	p.spend(n, 1, len(n.Value))
	if depth > maxDepth && !p.overLimit {
		p.overLimit = true
		p.errorf(n, "this is nested over %d levels deep, or an alias refers to itself.", maxDepth)
	}
	if p.overLimit {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	if n.Kind == yaml.AliasNode {
		return p.expand(n.Alias, depth+1)
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	if n.Kind == yaml.MappingNode {
		out.Content = p.expandPairs(n, depth)
		return out
	}
	for _, item := range n.Content {
		out.Content = append(out.Content, p.expand(item, depth+1))
	}
	return out
}

func (p *parser) expandPairs(n *yaml.Node, depth int) []*yaml.Node {
	var pairs, merged []*yaml.Node
	seen := map[string]*yaml.Node{}
	for i := 0; i+1 < len(n.Content) && !p.overLimit; i += 2 {
		key := p.expand(n.Content[i], depth+1)
		value := p.expand(n.Content[i+1], depth+1)
		switch first := seen[key.Value]; {
		case p.overLimit:
		case key.Kind != yaml.ScalarNode:
			p.errorf(n, "this is an unrendered template, or a key that isn't text. A variable is written ${{ vars.NAME }}.")
		case key.Tag == "!!merge":
			merged = append(merged, oneOrMany(value)...)
		case first != nil:
			p.errorf(key, "the key %q appears twice; the first is on line %d. Keep one.", key.Value, first.Line)
		default:
			seen[key.Value] = key
			pairs = append(pairs, key, value)
		}
	}
	for _, base := range merged {
		if base.Kind != yaml.MappingNode {
			p.errorf(base, "<< takes a mapping, or a list of them.")
		}
		for key, value := range entries(base) {
			if seen[key.Value] == nil {
				seen[key.Value] = key
				pairs = append(pairs, key, value)
			}
		}
	}
	return pairs
}

// spend counts what aliases and variables add to the file, and reports the first excess.
func (p *parser) spend(at *yaml.Node, nodes, size int) {
	p.nodes += nodes
	p.size += size
	if !p.overLimit && (p.nodes > maxNodes || p.size > maxExpandedBytes) {
		p.overLimit = true
		p.errorf(at, "with its aliases and variables expanded, the file is over the limit of %d values or %d MiB.", maxNodes, maxExpandedBytes>>20)
	}
}
