package deckfile

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
)

func isNull(n *yaml.Node) bool { return n == nil || n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// entries yields the keys and values of a mapping, and nothing for any other node.
func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n != nil && n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// child returns the value of a mapping's key, or nil if it is absent or null.
func child(n *yaml.Node, name string) *yaml.Node {
	for key, value := range entries(n) {
		if key.Value == name && !isNull(value) {
			return value
		}
	}
	return nil
}

func hasKey(n *yaml.Node, name string) bool {
	for key := range entries(n) {
		if key.Value == name {
			return true
		}
	}
	return false
}

func oneOrMany(n *yaml.Node) []*yaml.Node {
	switch {
	case isNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

func shape(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "empty"
	case len(n.Value) > 40:
		return "text"
	}
	return strconv.Quote(n.Value)
}

// mapping checks that n is a mapping with only the known keys.
func (p *parser) mapping(n *yaml.Node, what string, known []string) bool {
	if n.Kind != yaml.MappingNode {
		p.errorf(n, "%s must be a mapping of keys to values, but is %s.", what, shape(n))
		return false
	}
	for key := range entries(n) {
		if !slices.Contains(known, key.Value) {
			p.errorf(key, "%s has no key %q.%s", what, key.Value, suggest.HintOrList(key.Value, known))
		}
	}
	return true
}

// require reports a missing key, unless a misspelling of it is there and has been reported as that.
func (p *parser) require(n *yaml.Node, name, message string) {
	if value := child(n, name); value != nil && (value.Kind != yaml.ScalarNode || value.Value != "" || p.unresolved[p.position(value)]) {
		return
	}
	for key := range entries(n) {
		if key.Value != name && !isKey(key.Value) && suggest.Nearest(key.Value, []string{name}) != "" {
			return
		}
	}
	p.errorf(n, "%s", message)
}

// scalar returns a value as it was typed, so that 1.10 stays 1.10.
func (p *parser) scalar(n *yaml.Node, what string) string {
	if isNull(n) {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		p.errorf(n, "%s must be a single value, but is %s.", what, shape(n))
	}
	return n.Value
}

// text returns a one-line field without the spaces around it.
func (p *parser) text(n *yaml.Node, key string) string {
	value := strings.TrimSpace(p.scalar(child(n, key), key))
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		p.errorf(child(n, key), "%s must be one line, without control characters.", key)
	}
	return value
}

// texts returns a field that is a list or one value. It is nil only if the field is absent.
func (p *parser) texts(n *yaml.Node, key string) []string {
	value := child(n, key)
	if value == nil {
		return nil
	}
	out := []string{}
	for _, item := range oneOrMany(value) {
		if isNull(item) {
			p.errorf(item, "%s has an empty entry. Remove it.", key)
		}
		out = append(out, p.scalar(item, "each entry of "+key))
	}
	return out
}

func (p *parser) list(n *yaml.Node, key string) []*yaml.Node {
	value := child(n, key)
	if value != nil && value.Kind != yaml.SequenceNode {
		p.errorf(value, "%s must be a list, but is %s. Begin each entry with a dash.", key, shape(value))
		return nil
	}
	return oneOrMany(value)
}

// parseBool also takes YAML 1.1's words, which Getdeck read as booleans.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

func (p *parser) flag(n *yaml.Node, key string, absent bool) bool {
	node := child(n, key)
	if node == nil {
		return absent
	}
	value, ok := parseBool(node.Value)
	if !ok {
		hint := ""
		if strings.Contains(node.Value, "vars.") || strings.Contains(node.Value, "${{") {
			hint = " An expression is written as ${{ vars.env == 'ci' }}."
		}
		p.errorf(node, "%s must be true or false, but is %s.%s", key, shape(node), hint)
		return absent
	}
	return value
}

// ParseDuration reads a duration as a Deckfile writes it: 90s, 5m, 1h30m, or a number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if seconds, notNumber := strconv.ParseFloat(text, 64); notNumber == nil && math.Abs(seconds) < 1e9 {
		duration, err = time.Duration(seconds*float64(time.Second)), nil
	}
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q isn't a duration. Write 30s, 5m, 1h30m, or a number of seconds", text)
	}
	return duration, nil
}

func (p *parser) duration(n *yaml.Node, key string) time.Duration {
	node := child(n, key)
	if node == nil {
		return 0
	}
	duration, err := ParseDuration(p.text(n, key))
	if err != nil && node.Kind == yaml.ScalarNode {
		p.errorf(node, "%s: %v.", key, err)
	}
	return duration
}

// encode writes a subtree as YAML, with each scalar in the style that it was typed in.
func (p *parser) encode(n *yaml.Node) []byte {
	text, err := yaml.Marshal(n)
	if err != nil {
		p.errorf(n, "this can't be written as YAML: %v.", err)
	}
	return text
}
