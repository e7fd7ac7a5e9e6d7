package redact

import (
	"encoding/base64"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

func isSecretData(name string) bool {
	return strings.EqualFold(name, "data") || strings.EqualFold(name, "stringData")
}

// secretFields are the others that a Secret has.
var secretFields = []string{"apiVersion", "kind", "metadata", "type", "immutable", "sops", "<<"}

// secret redacts the values of a Secret.
func (w *walker) secret(n *yaml.Node) {
	object := "Secret " + field(field(n, "metadata"), "name").Value
	isObject := field(n, "kind").Value == "Secret" && hasAnyField(n, "metadata")
	for i := 0; i+1 < len(n.Content); i += 2 {
		name, value := n.Content[i].Value, n.Content[i+1]
		// A field that no Secret has is an entry that lost its indentation, or a section that is misspelled.
		if isSecretData(name) || isObject && !slices.Contains(secretFields, name) {
			w.secretValues(value, object, name, name == "data")
		}
	}
}

// secretValues redacts all that lies under a key of a Secret, in whatever shape a mistake has left it.
func (w *walker) secretValues(n *yaml.Node, object, key string, encoded bool) {
	n = target(n)
	if w.entered[n] {
		return
	}
	if n.Anchor != "" {
		if w.entered == nil {
			w.entered = map[*yaml.Node]bool{}
		}
		w.entered[n] = true
	}
	w.comments(n)
	switch {
	case n.Kind == yaml.MappingNode:
		for i := 0; i+1 < len(n.Content); i += 2 {
			w.comments(n.Content[i])
			w.misread(n.Content[i], n.Content[i+1])
			w.secretKey(n.Content[i], n.Content[i+1])
			w.secretValues(n.Content[i+1], object, n.Content[i].Value, encoded)
		}
		w.strayKeys(n, true)
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			w.secretValues(item, object, key, encoded)
		}
	case isNull(n):
	case isSecretData(key) || key == "literals":
		w.note(w.where, object)
		w.set(n, w.entry(w.where, n.Value))
	default:
		redacted := w.secretValue(key, n.Value, encoded)
		if redacted != n.Value || !strings.Contains(n.Value, standInPrefix) {
			w.note(w.where, object+", key "+key)
		}
		w.set(n, redacted)
	}
}

// secretValue learns one value of a Secret, and the passwords within it, and returns its placeholder.
func (r *Redactor) secretValue(key, value string, encoded bool) string {
	if strings.Contains(value, standInPrefix) {
		return r.learn(r.assignments("the Deckfile", value), max(presumed, certaintyOfName(key)))
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(value), ""))
	isEncoded := encoded && err == nil
	text := value
	if isEncoded {
		text = string(decoded)
	}
	placeholder := r.learn(text, certaintyOf(key, text))
	if r.isMask() {
		// A report has those from the mask. Within a placeholder they would only fill its list.
		r.learnWithin(text)
		if isEncoded && value != encode(text) {
			r.learn(value, presumed)
		}
		return value
	}
	if isEncoded {
		return encode(placeholder)
	}
	return placeholder
}

// learnWithin records the passwords in a value that is a URL or a whole file.
func (r *Redactor) learnWithin(value string) {
	if len(value) <= maxSearched {
		r.assignments("", value)
	}
}

// manifestAsText redacts the Secrets in a value such as an item of extraObjects, which a chart may run as a template.
func (w *walker) manifestAsText(text string) string {
	if !strings.Contains(text, "{{") {
		if redacted, isYAML := w.yaml(w.where, text, Manifest); isYAML {
			return redacted
		}
	}
	return w.template(w.where, text)
}
