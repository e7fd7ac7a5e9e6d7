package redact

import (
	"bytes"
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
		return r.undecodable(name, data, kind)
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
	text = r.Text(text)
	if text == string(decoded) {
		return data
	}
	return []byte(text)
}

// undecodable handles a file that isn't text that deck can read. NUL bytes, as in UTF-16 without a byte order mark, would
// hide secrets from every search. Of such a file that may hold any, only enough stays to be refused in the same way.
func (r *Redactor) undecodable(name string, data []byte, kind Kind) []byte {
	if bytes.IndexByte(data, 0) < 0 {
		return []byte(r.Text(string(data)))
	}
	withoutNULs := bytes.ReplaceAll(data, []byte{0}, nil)
	redacted := r.File(name, withoutNULs, kind)
	meantAsYAML := kind == Manifest || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
	if !meantAsYAML && bytes.Equal(redacted, withoutNULs) {
		return data
	}
	const magicLength = 4
	r.note(name, "all of it, since it isn't text in which secrets can be replaced")
	return slices.Concat(data[:min(len(data), magicLength)], []byte{0})
}

// yaml redacts text by its structure. It rewrites the text only if it has to, so that line numbers mostly hold.
func (r *Redactor) yaml(where, text string, kind Kind) (string, bool) {
	w := &walker{Redactor: r, where: where}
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
		w.walk(root, "", kind)
		if err := encoder.Encode(&document); err != nil {
			return "", false
		}
	}
	if !w.changed {
		return text, true
	}
	if err := encoder.Close(); err != nil {
		return text, false
	}
	return out.String(), true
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
