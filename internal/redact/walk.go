package redact

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// walker redacts one YAML document in place.
type walker struct {
	*Redactor
	where   string
	changed bool
	// patchesSecret says that the document is a patch whose target is a Secret.
	patchesSecret bool
	// entered holds the anchored nodes that were redacted as secrets, since an alias may lead back to its own.
	entered map[*yaml.Node]bool
}

// absent is the field that a mapping doesn't have.
var absent yaml.Node

func field(n *yaml.Node, name string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == name {
			return target(n.Content[i+1])
		}
	}
	return &absent
}

func hasAnyField(n *yaml.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return field(n, name) != &absent })
}

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }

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
	w.comments(n)
	switch n.Kind {
	case yaml.AliasNode:
		if n.Alias.Kind == yaml.ScalarNode {
			w.scalar(n.Alias, name, kind)
		}
	case yaml.ScalarNode:
		w.scalar(n, name, kind)
	case yaml.SequenceNode:
		w.sequence(n, name, kind)
	case yaml.MappingNode:
		w.mapping(n, name, kind)
	}
}

// sequence takes a list for a command line, in which a value may follow its name.
func (w *walker) sequence(n *yaml.Node, name string, kind Kind) {
	// Redacting an item changes it, so each is looked at beforehand.
	names := make([]string, len(n.Content))
	for i := 1; i < len(n.Content); i++ {
		previous, item := n.Content[i-1].Value, n.Content[i].Value
		if !hintsAtSecret(previous) || strings.HasPrefix(item, "-") {
			continue
		}
		flag, value, _ := strings.Cut(previous, "=")
		isArgument := strings.HasPrefix(flag, "-") || i > 1 && strings.HasPrefix(n.Content[i-2].Value, "--")
		// In [ ], a comma in a value begins another item, with no space before it.
		isRest := n.Content[i].Column == n.Content[i-1].Column+len(previous)+1 && !strings.Contains(item, "=")
		if isArgument && (value == "" || isRest) && certaintyOfName(flag) == certain {
			names[i] = "password"
		}
	}
	for i, item := range n.Content {
		if names[i] == "" {
			names[i] = name
		}
		namesFile := strings.HasPrefix(item.Value, "--set-file") || i > 0 && n.Content[i-1].Value == "--set-file"
		if !namesFile || !w.isMask() {
			w.walk(item, names[i], kind)
		}
	}
}

// secretItem is the name under which the items of a SecretList are walked, since they needn't say what they are.
const secretItem = "\x00"

func (w *walker) mapping(n *yaml.Node, parent string, kind Kind) {
	objectKind := field(n, "kind").Value
	if objectKind == "CustomResourceDefinition" && hasAnyField(n, "spec") {
		return // a schema names many secrets and holds none
	}
	isSecret := parent == secretItem || strings.EqualFold(objectKind, "Secret") || hasAnyField(n, "stringData") || w.patchesSecret && objectKind != "ConfigMap" && hasAnyField(n, "data")
	isGenerator := parent == "secretGenerator" || objectKind == "SecretGenerator"
	if isSecret {
		w.secret(n)
	}
	holdsPassword := isSecret || certaintyOfName(field(n, "name").Value) == certain && !hasAnyField(n, "valueFrom")
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		w.comments(key)
		switch name := key.Value; {
		case isSecret && isSecretData(name):
		case isGenerator && name == "literals":
			w.secretValues(value, "a secretGenerator", name, false)
		case isGenerator && w.isMask():
			w.misplacedLiterals(key, value)
			w.walk(value, name, kind)
		case name == "kubectl.kubernetes.io/last-applied-configuration":
			w.set(value, "{}") // a copy of the whole object
		case kind == Deckfile && name == "vars" && (parent == "" || parent == "sources"):
			w.variables(value)
		case kind == Deckfile && name == "helmArgs":
			w.helmArgs(value)
		case kind == Deckfile && name == "notes" && value.Kind == yaml.ScalarNode && w.isMask():
			// Their author means them to be read.
		case kind == Deckfile && name == "content" && value.Kind == yaml.ScalarNode:
			w.set(value, w.documents(w.where, value.Value, w.contentKind(n)))
		case kind == Deckfile && name == "patch" && parent == "patches":
			w.patch(value, field(field(n, "target"), "kind").Value)
		case name == "value" && hasAnyField(n, "op"):
			w.operation(value, field(n, "path").Value)
		default:
			name, inner := nameOfValue(n, i, parent, kind)
			if certaintyOfName(name) == certain {
				holdsPassword = true
				w.misread(key, value)
			}
			w.walk(value, name, inner)
		}
	}
	w.strayKeys(n, holdsPassword || certaintyOfName(parent) == certain)
}

// contentKind tells the content of a source, which is a manifest, from a value that is only called so.
func (w *walker) contentKind(holder *yaml.Node) Kind {
	if slices.Contains([]string{"inline", "file"}, strings.ToLower(field(holder, "type").Value)) {
		return Manifest
	}
	return Other
}

// nameOfValue returns the name that says what the value of a mapping's key at i is, and how the names within it are meant.
func nameOfValue(n *yaml.Node, i int, parent string, kind Kind) (string, Kind) {
	name, value := n.Content[i].Value, n.Content[i+1]
	sibling := &absent
	if name == "value" {
		sibling = field(n, "name")
	}
	switch {
	case name == "items" && field(n, "kind").Value == "SecretList":
		return secretItem, kind
	case value.Kind == yaml.ScalarNode && hintsAtSecret(parent) && secretGroup.MatchString(parent):
		return parent + "-" + name, kind
	case name == "value" && sibling == &absent:
		return parent, kind
	case name == "value" && sibling.Value != "" && kind == Deckfile:
		return sibling.Value, Values
	case name == "value" && sibling.Value != "":
		// Environment variables and Helm parameters are named by a sibling.
		return sibling.Value, kind
	case name == "key" && hasAnyField(n, "operator", "name", "path", "effect", "values"):
		return "", kind // a selector's, a toleration's or a reference's
	case name == "values" && kind == Deckfile:
		return name, Values
	}
	return name, kind
}

func (w *walker) variables(n *yaml.Node) {
	n = target(n)
	if n.Kind != yaml.MappingNode {
		w.secretValues(n, "variables", "literals", false)
		return
	}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, fallback := n.Content[i], target(n.Content[i+1])
		w.comments(key)
		w.comments(fallback)
		if certaintyOfName(key.Value) == certain {
			w.misread(key, fallback)
		}
		if isNull(fallback) && strings.ContainsAny(key.Value, "=: ") {
			w.set(key, w.entry(w.where, key.Value))
		}
		if fallback.Kind == yaml.ScalarNode {
			w.set(fallback, w.Variable(key.Value, fallback.Value))
		} else {
			w.walk(fallback, key.Value, Values)
		}
	}
}

func (w *walker) scalar(n *yaml.Node, name string, kind Kind) {
	if isNull(n) || n.Tag == "!!bool" {
		return
	}
	w.cutURL(n)
	if assignee, _, found := strings.Cut(n.Value, "="); found && n.LineComment != "" && isSecretName(assignee) {
		w.cutOff(n)
	}
	value := n.Value
	if slices.Contains(publicFields, name) {
		w.learnPublic(value)
	}
	// Among a chart's values, one that ends up in a Secret is secret whatever it is called.
	if _, known := w.known(value); isSecret(name, value) || known && (kind == Values || kind == Other) {
		value = w.Value(w.where, name, value)
	}
	if strings.Contains(value, "Secret") && secretKind.MatchString(value) {
		value = w.manifestAsText(value)
	}
	w.set(n, w.replaceKnown(w.assignments(w.where, value)))
}
