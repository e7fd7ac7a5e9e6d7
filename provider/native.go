package provider

import (
	"fmt"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/suggest"
)

// nativeChecker collects the mistakes in a nativeConfig, each at its place in the Deckfile.
type nativeChecker struct {
	// root is nil if there is no nativeConfig.
	root   *yaml.Node
	pos    deckfile.Position
	errors deckfile.Errors
}

// errorf reports a mistake at a dotted path, or as near to it as the config goes.
func (c *nativeChecker) errorf(path, format string, args ...any) {
	pos, n := c.pos, c.root
	if n != nil {
		pos.Line, pos.Column = n.Line, n.Column
	}
	for step := range strings.SplitSeq(path, ".") {
		if n == nil {
			break
		}
		parent := n
		n = nil
		for i, inner := range parent.Content {
			if parent.Kind == yaml.SequenceNode && strconv.Itoa(i) == step {
				n, pos.Line, pos.Column = inner, inner.Line, inner.Column
			} else if parent.Kind == yaml.MappingNode && i%2 == 0 && inner.Value == step {
				n, pos.Line, pos.Column = parent.Content[i+1], inner.Line, inner.Column
			}
		}
	}
	c.errors = append(c.errors, deckfile.Error{Pos: pos, Message: fmt.Sprintf(format, args...)})
}

func (c *nativeChecker) unknownKey(path, key, apiVersion string, known []string) {
	hint := suggest.Hint(key, known)
	if suggest.Nearest(key, known) == key {
		hint = " Check its indentation."
	}
	c.errorf(strings.TrimPrefix(path+"."+key, "."), "a %s config has no key %q here.%s", apiVersion, key, hint)
}

// decode returns the config as its provider reads it, and the environment variables that expand made it read.
func (c *nativeChecker) decode(expand bool) (settings map[string]any, variables []string) {
	settings = map[string]any{}
	if c.root == nil {
		return settings, nil
	}
	var clone func(n *yaml.Node) *yaml.Node
	clone = func(n *yaml.Node) *yaml.Node {
		out := *n
		out.Content = nil
		for _, inner := range n.Content {
			out.Content = append(out.Content, clone(inner))
		}
		if expand && strings.Contains(n.Value, "$") {
			// Unquoted, the result is read afresh, so that agents: $COUNT is a number.
			if out.Value = expandEnvironment(n.Value, &variables); n.Style == 0 {
				out.Tag = ""
			}
		}
		return &out
	}
	text, err := yaml.Marshal(clone(c.root))
	if err == nil {
		err = kyaml.Unmarshal(text, &settings)
	}
	if err != nil {
		c.errorf("", "nativeConfig can't be read: %v.", err)
	}
	return settings, variables
}
