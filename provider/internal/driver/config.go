package driver

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/suggest"
)

// Config is a nativeConfig that has been read.
type Config struct {
	// Name is what it calls the cluster, if anything.
	Name string
	// Digest changes when the nativeConfig does, and is empty if there is none.
	Digest string
	Ports  []HostPort
	// Files are read at creation, and Reaches is what else the config asks of this machine.
	Files, Reaches []string
	// KeepKubeconfig and KeepContext turn off merging the context and selecting it.
	KeepKubeconfig, KeepContext bool
	// AddOns holds those that the config leaves enabled.
	AddOns []AddOn
	// Native is the config in a type of the provider's own, which only its driver reads.
	Native any
}

// AddOn is something that a cluster comes with, and that a deck may bring too.
type AddOn struct {
	Name string
	// HasWebPorts says that it takes ports 80 and 443 of every node, and HasGatewayAPI that it installs that API's CRDs.
	HasWebPorts, HasGatewayAPI bool
	// Advice completes "To disable that,".
	Advice string
}

// Checker holds a nativeConfig, and collects the mistakes in it, each at its place in the Deckfile.
type Checker struct {
	// Root is nil if there is no nativeConfig.
	Root *yaml.Node
	// Pos is that of the cluster block.
	Pos    deckfile.Position
	Errors deckfile.Errors
}

// Errorf reports a mistake at a dotted path, or as near to it as the config goes.
func (c *Checker) Errorf(path, format string, args ...any) {
	c.Errors = append(c.Errors, deckfile.Error{Pos: c.position(path), Message: fmt.Sprintf(format, args...)})
}

func (c *Checker) position(path string) deckfile.Position {
	pos := c.Pos
	if c.Root == nil {
		return pos
	}
	nearest, parent := c.Root, c.Root
	for step := range strings.SplitSeq(path, ".") {
		key, value := child(parent, step)
		if key == nil {
			break
		}
		nearest = key
		parent = value
	}
	pos.Line, pos.Column = nearest.Line, nearest.Column
	return pos
}

// child looks up a key or an index. An element of a list stands for its own key.
func child(parent *yaml.Node, step string) (key, value *yaml.Node) {
	for i, inner := range parent.Content {
		switch {
		case parent.Kind == yaml.SequenceNode && strconv.Itoa(i) == step:
			key, value = inner, inner
		case parent.Kind == yaml.MappingNode && i%2 == 0 && inner.Value == step:
			key, value = inner, parent.Content[i+1]
		}
	}
	return key, value
}

// UnknownKey reports a key that the mapping at path can't have.
func (c *Checker) UnknownKey(path, key, apiVersion string, known []string) {
	hint := suggest.Hint(key, known)
	if suggest.Nearest(key, known) == key {
		hint = " Check its indentation."
	}
	c.Errorf(strings.TrimPrefix(path+"."+key, "."), "a %s config has no key %q here.%s", apiVersion, key, hint)
}

// Decode returns the config as its provider reads it. Unless expand is nil, it gives the value of each $VARIABLE.
func (c *Checker) Decode(expand func(variable string) string) map[string]any {
	settings := map[string]any{}
	if c.Root == nil {
		return settings
	}
	text, err := yaml.Marshal(expanded(c.Root, expand))
	if err == nil {
		err = kyaml.Unmarshal(text, &settings)
	}
	if err != nil {
		c.Errorf("", "nativeConfig can't be read: %v.", err)
	}
	return settings
}

// expanded returns a copy of n with its variables replaced.
func expanded(n *yaml.Node, expand func(string) string) *yaml.Node {
	out := *n
	out.Content = nil
	for _, inner := range n.Content {
		out.Content = append(out.Content, expanded(inner, expand))
	}
	if expand != nil && strings.Contains(n.Value, "$") {
		out.Value = os.Expand(n.Value, expand)
		// Unquoted, the result is read afresh, so that agents: $COUNT is a number.
		if n.Style == 0 {
			out.Tag = ""
		}
	}
	return &out
}
