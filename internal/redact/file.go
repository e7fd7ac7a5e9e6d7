package redact

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/textfile"
)

// Kind says how the names in a file are to be understood.
type Kind int

// The kinds of file. Values also covers the other files of a chart.
const (
	Manifest Kind = iota
	Values
	Deckfile
)

// File learns a file's secrets and returns it with them, and all others known so far, replaced.
func (r *Redactor) File(name string, data []byte, kind Kind) []byte {
	if placeholder, ok := r.known(string(data)); ok {
		return []byte(placeholder)
	}
	decoded, fault := textfile.Decode(data)
	if fault != nil {
		return []byte(r.Text(string(data)))
	}
	text := string(decoded)
	switch {
	case kind == Values && slices.Contains([]string{"Chart.yaml", "Chart.lock", "values.schema.json"}, path.Base(name)):
	case kind == Values && strings.Contains("/"+name, "/templates/"):
		text = r.template(name, text)
	default:
		if redacted, isYAML := r.yaml(name, text, kind); isYAML {
			text = redacted
		} else {
			text = r.assignments(name, r.template(name, text))
		}
	}
	if text = r.Text(text); text == string(decoded) {
		return data
	}
	return []byte(text)
}

// yaml redacts text by its structure. It rewrites the text only if it has to, so that line numbers mostly hold.
func (r *Redactor) yaml(where, text string, kind Kind) (string, bool) {
	w := &walker{Redactor: r, where: where}
	var out bytes.Buffer
	decoder, encoder := yaml.NewDecoder(strings.NewReader(text)), yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil || len(document.Content) == 0 {
			return "", false
		}
		root := document.Content[0]
		if root.Kind == yaml.ScalarNode && root.Tag != "!!null" {
			return "", false
		}
		if w.walk(root, "", kind); encoder.Encode(&document) != nil {
			return "", false
		}
	}
	if !w.changed || encoder.Close() != nil {
		return text, !w.changed
	}
	return out.String(), true
}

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
	w.changed, n.Value = true, value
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
				w.set(target(value.Content[j+1]), w.assignments(w.where, w.Variable(value.Content[j].Value, target(value.Content[j+1]).Value)))
			}
			continue
		case value.Kind == yaml.ScalarNode && secretGroup.MatchString(parent):
			name = parent + "-" + name
		case name == "value" && field(n, "name").Kind == 0:
			name = parent
		case name == "value":
			// Environment variables and Helm parameters are named by a sibling.
			if sibling := field(n, "name").Value; sibling != "" {
				if name = sibling; kind == Deckfile {
					inner = Values
				}
			}
		case name == "key" && slices.ContainsFunc([]string{"operator", "name", "path", "effect", "values"}, func(s string) bool { return field(n, s).Kind != 0 }):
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

var (
	secretKind    = regexp.MustCompile(`(?m)^kind:\s*["']?Secret["']?\s*$`)
	secretSection = regexp.MustCompile(`^(data|stringData):`)
	literalEntry  = regexp.MustCompile(`^(\s+[\w.-]+:[ \t]+["']?)([^"'|>{$\s][^"'{\n]*?)(["']?\s*)$|^(\s+[\w.-]+:[ \t]+\{\{-? *")([^"]+)(" *\|.*\s*)$`)
)

// template redacts the literal values of the Secrets in text that doesn't parse as YAML.
func (r *Redactor) template(where, text string) string {
	documents := strings.Split(text, "\n---")
	for i, document := range documents {
		if !secretKind.MatchString(document) {
			continue
		}
		var out strings.Builder
		section := ""
		for line := range strings.Lines(document) {
			if m := secretSection.FindStringSubmatch(line); m != nil {
				section = m[1]
			} else if !strings.ContainsAny(line[:1], " \t\n#{") {
				section = ""
			}
			if m := literalEntry.FindStringSubmatch(line); m != nil && section != "" {
				r.note(where, "a Secret, key "+strings.TrimSpace(line[:strings.Index(line, ":")]))
				line = m[1] + m[4] + r.secretValue(m[2]+m[5], section == "data" && m[2] != "") + m[3] + m[6]
			}
			out.WriteString(line)
		}
		documents[i] = out.String()
	}
	return strings.Join(documents, "\n---")
}
