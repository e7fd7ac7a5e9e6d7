package redact

import (
	"encoding/base64"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// walker redacts one YAML document in place.
type walker struct {
	*Redactor
	where   string
	changed bool
}

func field(n *yaml.Node, name string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == name {
			return target(n.Content[i+1])
		}
	}
	return &yaml.Node{}
}

func hasAnyField(n *yaml.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return field(n, name).Kind != 0 })
}

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (w *walker) set(n *yaml.Node, value string) {
	if n.Value == value {
		return
	}
	w.changed = true
	n.Value = value
	if n.Tag != "!!int" || !digits.MatchString(value) {
		n.Tag = "!!str"
	}
}

// walk redacts the node that is the value of name.
func (w *walker) walk(n *yaml.Node, name string, kind Kind) {
	switch n.Kind {
	case yaml.AliasNode:
		if n.Alias.Kind == yaml.ScalarNode {
			w.scalar(n.Alias, name, kind)
		}
	case yaml.ScalarNode:
		w.scalar(n, name, kind)
	case yaml.SequenceNode:
		for i, item := range n.Content {
			if i > 0 && n.Content[i-1].Value == "--password" {
				w.walk(item, "password", kind)
			} else {
				w.walk(item, name, kind)
			}
		}
	case yaml.MappingNode:
		w.mapping(n, name, kind)
	}
}

// secretItem is the name under which the items of a SecretList are walked, since they needn't say what they are.
const secretItem = "\x00"

func (w *walker) mapping(n *yaml.Node, parent string, kind Kind) {
	objectKind := field(n, "kind").Value
	if parent == secretItem {
		objectKind = "Secret"
	}
	if objectKind == "CustomResourceDefinition" && field(n, "spec").Kind != 0 {
		return // a schema names many secrets and holds none
	}
	if objectKind == "Secret" {
		object := "Secret " + field(field(n, "metadata"), "name").Value
		w.secretValues(field(n, "data"), object, true)
		w.secretValues(field(n, "stringData"), object, false)
	}
	for i := 0; i+1 < len(n.Content); i += 2 {
		name, value, inner := n.Content[i].Value, n.Content[i+1], kind
		switch {
		case objectKind == "Secret" && (name == "data" || name == "stringData"):
			continue
		case objectKind == "SecretList" && name == "items":
			name = secretItem
		case name == "kubectl.kubernetes.io/last-applied-configuration":
			w.set(value, "{}") // a copy of the whole object
			continue
		case kind == Deckfile && name == "vars" && parent == "":
			for j := 0; j+1 < len(value.Content); j += 2 {
				fallback := target(value.Content[j+1])
				redacted := w.Variable(value.Content[j].Value, fallback.Value)
				w.set(fallback, w.assignments(w.where, redacted))
			}
			continue
		case value.Kind == yaml.ScalarNode && secretGroup.MatchString(parent):
			name = parent + "-" + name
		case name == "value" && field(n, "name").Kind == 0:
			name = parent
		case name == "value":
			// Environment variables and Helm parameters are named by a sibling.
			if sibling := field(n, "name").Value; sibling != "" {
				name = sibling
				if kind == Deckfile {
					inner = Values
				}
			}
		case name == "key" && hasAnyField(n, "operator", "name", "path", "effect", "values"):
			name = "" // a selector's, a toleration's or a reference's
		case kind == Deckfile && name == "values":
			inner = Values
		case kind == Deckfile && name == "content" && value.Kind == yaml.ScalarNode:
			if text, isYAML := w.yaml(w.where, value.Value, Manifest); isYAML {
				w.set(value, text)
				continue
			}
			w.set(value, w.template(w.where, value.Value))
		}
		w.walk(value, name, inner)
	}
}

func (w *walker) scalar(n *yaml.Node, name string, kind Kind) {
	if n.Tag == "!!null" || n.Tag == "!!bool" {
		return
	}
	value := n.Value
	// Among a chart's values, one that ends up in a Secret is secret whatever it is called.
	if _, known := w.known(value); isSecretName(name) || known && kind == Values {
		value = w.Value(w.where, name, value)
	}
	if flag, password, found := strings.Cut(value, " "); found && flag == "--password" {
		value = flag + " " + w.Value(w.where, flag, password)
	}
	w.set(n, w.Text(w.assignments(w.where, value)))
}

func (w *walker) secretValues(n *yaml.Node, object string, encoded bool) {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		value := target(n.Content[i+1])
		if value.Kind == yaml.MappingNode {
			w.secretValues(value, object, encoded)
		} else if value.Kind == yaml.ScalarNode && value.Tag != "!!null" && !w.refers(value.Value, true) {
			w.note(w.where, object+", key "+n.Content[i].Value)
			w.set(value, w.secretValue(value.Value, encoded))
		}
	}
}

func (r *Redactor) secretValue(value string, encoded bool) string {
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(value), "")); err == nil && encoded {
		return encode(r.learn(string(decoded)))
	}
	return r.learn(value)
}
