package textfile

import (
	"fmt"
	"regexp"

	"gopkg.in/yaml.v3"
)

// maxExpanded bounds a document with its aliases written out. Each value counts at least valueCost bytes.
const (
	maxExpanded = 32 << 20
	valueCost   = 32
)

var anchor = regexp.MustCompile(`[\s\[{,]&[^\s&]`)

// maxValues bounds one YAML document. A parser takes some hundred bytes of memory for each value.
const maxValues = 1_000_000

// Crowded refuses text that may hold more than limit values. It counts separators, since parsing is what would fill the memory.
func Crowded(text []byte, limit int) *Fault {
	for at, count := 0, 0; at < len(text) && len(text) > limit; at++ {
		switch text[at] {
		case ',', ':', '\n', '[', '{':
			count++
		case ' ':
			if at > 0 && (text[at-1] == '-' || text[at-1] == '?') {
				count++
			}
		}
		if count > limit {
			return faultAt(text, at, fmt.Sprintf("by here the text is over the limit of %d values and lines. Split it up.", limit))
		}
	}
	return nil
}

// Expansion refuses a YAML document that would fill the memory, by its size or by its aliases. Syntax errors are left to its reader.
func Expansion(document []byte) *Fault {
	if fault := Crowded(document, maxValues); fault != nil {
		return fault
	}
	var root yaml.Node
	if !anchor.Match(document) || yaml.Unmarshal(document, &root) != nil {
		return nil
	}
	sizes := map[*yaml.Node]int{}
	var fault *Fault
	var size func(n *yaml.Node) int
	size = func(n *yaml.Node) int {
		if n.Kind == yaml.AliasNode {
			return sizes[n.Alias]
		}
		total := valueCost + len(n.Value)
		for _, inner := range n.Content {
			total += size(inner)
			if fault == nil && total > maxExpanded {
				fault = &Fault{inner.Line, inner.Column, fmt.Sprintf("with its aliases expanded, this document is over the limit of %d MiB.", maxExpanded>>20)}
			}
			if fault != nil {
				return 0
			}
		}
		if n.Anchor != "" {
			sizes[n] = total
		}
		return total
	}
	size(&root)
	return fault
}

// DuplicateKey returns the first key that a mapping of the document holds twice.
func DuplicateKey(document []byte) *Fault {
	var root yaml.Node
	if yaml.Unmarshal(document, &root) != nil {
		return nil
	}
	return duplicateKey(&root)
}

func duplicateKey(n *yaml.Node) *Fault {
	seen := map[string]bool{}
	for i, inner := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && inner.Tag != "!!merge" {
			if seen[inner.Value] {
				return &Fault{inner.Line, inner.Column, fmt.Sprintf("the key %q appears twice. The last one counts, as it does for kubectl.", inner.Value)}
			}
			seen[inner.Value] = true
		}
		if fault := duplicateKey(inner); fault != nil {
			return fault
		}
	}
	return nil
}
