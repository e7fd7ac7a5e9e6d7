package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/reference"
	"github.com/getdeck/deck/internal/textfile"
)

// Kind says how the names in a file are to be understood.
type Kind int

// The kinds of file. All but the last are meant to be YAML.
const (
	Manifest Kind = iota
	Values
	Deckfile
	// SecretPatch is a patch whose target is a Secret, and AnyPatch one whose target may be.
	SecretPatch
	AnyPatch
	// Other is any other file of a chart or a cluster. If it is YAML, its names are understood as those of values are.
	Other
)

// A mask learns from a file as large as a Deckfile may be, and a report parses one as large as a manifest may be.
const (
	maxMasked       = 4 << 20
	maxMaskedValues = 500_000
	maxValues       = 5_000_000
)

// File learns a file's secrets and returns it with them, and all others known so far, replaced. A mask only learns.
func (r *Redactor) File(name string, data []byte, kind Kind) []byte {
	if placeholder, ok := r.known(string(data)); ok {
		return []byte(placeholder)
	}
	if r.isMask() && (len(data) > maxMasked || textfile.Crowded(data, maxMaskedValues) != nil) {
		return data
	}
	decoded, fault := textfile.Decode(data)
	if fault != nil {
		return r.undecodable(name, data, kind)
	}
	text := string(decoded)
	switch {
	case kind == Other && slices.Contains([]string{"Chart.yaml", "Chart.lock", "values.schema.json"}, path.Base(name)):
	case kind == Other && strings.Contains("/"+name, "/templates/"):
		text = r.template(name, text)
	case kind == Deckfile:
		text = reference.Reveal(r.documents(name, reference.Disguise(text), kind))
	default:
		text = r.documents(name, text, kind)
	}
	text = r.replaceKnown(text)
	if text == string(decoded) {
		return data
	}
	return []byte(text)
}

// isMeantAsYAML tells a file that is broken if it doesn't parse from one that has a format of its own.
func isMeantAsYAML(name, text string, kind Kind) bool {
	hasExtension := slices.Contains([]string{".yaml", ".yml"}, path.Ext(name))
	mayBeTemplate := strings.Contains(text, "{{") && !strings.HasPrefix(path.Base(name), "values")
	return kind != Other || hasExtension && !mayBeTemplate
}

// undecodable handles a file that isn't text that deck can read. NUL bytes, as in UTF-16 without a byte order mark, would
// hide secrets from every search. Of such a file that may hold any, only enough stays to be refused in the same way.
func (r *Redactor) undecodable(name string, data []byte, kind Kind) []byte {
	if bytes.IndexByte(data, 0) < 0 {
		if !utf8.Valid(data) && isMeantAsYAML(name, string(data), kind) {
			return []byte(r.broken(name, string(data)))
		}
		return []byte(r.replaceKnown(r.assignments(name, string(data))))
	}
	withoutNULs := bytes.ReplaceAll(data, []byte{0}, nil)
	redacted := r.File(name, withoutNULs, kind)
	if !isMeantAsYAML(name, "", kind) && path.Ext(name) != ".json" && bytes.Equal(redacted, withoutNULs) {
		return data
	}
	const magicLength = 4
	r.note(name, "all of it, since it isn't text in which secrets can be replaced")
	return slices.Concat(data[:min(len(data), magicLength)], []byte{0})
}

var documentMarker = regexp.MustCompile(`(?m)^---(?:[ \t]*#.*)?[ \t]*\n`)

// documents redacts text by its structure where it has one.
func (r *Redactor) documents(where, text string, kind Kind) string {
	if redacted, isYAML := r.yaml(where, text, kind); isYAML {
		return redacted
	}
	if respelled, isJSON := jsonAsYAML(text); isJSON {
		if redacted, isYAML := r.yaml(where, respelled, kind); isYAML && redacted == respelled {
			return text
		} else if isYAML {
			return redacted
		}
	}
	if !isMeantAsYAML(where, text, kind) {
		return r.assignments(where, r.template(where, text))
	}
	var out strings.Builder
	markers := append(documentMarker.FindAllString(text, -1), "")
	for i, document := range documentMarker.Split(text, -1) {
		redacted, isYAML := r.yaml(where, document, kind)
		if !isYAML {
			redacted = r.broken(where, document)
		}
		out.WriteString(redacted + markers[i])
	}
	return out.String()
}

// jsonAsYAML writes a stream of JSON objects without what a YAML parser refuses: some escapes, and the lack of markers.
func jsonAsYAML(text string) (string, bool) {
	var documents []string
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return strings.Join(documents, "\n---\n"), errors.Is(err, io.EOF)
		}
		encoded, _ := json.MarshalIndent(value, "", " ") // it was JSON a moment ago
		documents = append(documents, string(encoded))
	}
}

// yaml redacts text by its structure. It rewrites the text only if it has to, so that line numbers mostly hold.
func (r *Redactor) yaml(where, text string, kind Kind) (string, bool) {
	if textfile.Crowded([]byte(text), maxValues) != nil {
		return "", false
	}
	w := &walker{Redactor: r, where: where, patchesSecret: r.takesForSecretPatch(kind)}
	var out bytes.Buffer
	decoder := yaml.NewDecoder(strings.NewReader(text))
	encoder := yaml.NewEncoder(&out)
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
		w.comments(&document)
		w.walk(root, "", kind)
		if r.isMask() {
			continue
		}
		if err := encoder.Encode(&document); err != nil {
			return "", false
		}
	}
	if !w.changed || r.isMask() {
		return text, true
	}
	if err := encoder.Close(); err != nil {
		return text, false
	}
	return out.String(), true
}
