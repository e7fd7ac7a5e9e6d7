package redact

import (
	"regexp"
	"strings"
)

var (
	secretKind    = regexp.MustCompile(`(?m)^kind:\s*["']?Secret["']?\s*$`)
	secretSection = regexp.MustCompile(`^(data|stringData):`)
	literalEntry  = regexp.MustCompile(`^(\s+[\w.-]+:[ \t]+["']?)([^"'|>{$\s][^"'{\n]*?)(["']?\s*)$|^(\s+[\w.-]+:[ \t]+\{\{-? *")([^"]+)(" *\|.*\s*)$`)
)

// mapSecretLines replaces each line of the data and stringData of the Secrets in text that doesn't parse as YAML.
func mapSecretLines(text string, change func(line string, encoded bool) string) string {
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
			if section != "" {
				line = change(line, section == "data")
			}
			out.WriteString(line)
		}
		documents[i] = out.String()
	}
	return strings.Join(documents, "\n---")
}

// template redacts the literal values of the Secrets in a template.
func (r *Redactor) template(where, text string) string {
	return mapSecretLines(text, func(line string, encoded bool) string {
		m := literalEntry.FindStringSubmatch(line)
		if m == nil {
			return line
		}
		key := strings.TrimSpace(line[:strings.Index(line, ":")])
		r.note(where, "a Secret, key "+key)
		return m[1] + m[4] + r.secretValue(key, m[2]+m[5], encoded && m[2] != "") + m[3] + m[6]
	})
}

var (
	// leadingKey is a key of plain words at the start of a line, with its value if that only says what the object is.
	leadingKey = regexp.MustCompile(`^[\s-]*(?:(?:apiVersion|kind): +[A-Za-z0-9./]+\s*$|[A-Za-z][A-Za-z_./-]*:(?:\s|$))`)
	valueWord  = regexp.MustCompile(`[\pL\pN][\pL\pN!$%^&*+~?@/=_.-]*`)
)

// broken returns YAML that doesn't parse with an x for each word of its values. Nothing in it can be trusted to say
// which are secret. Its lines, keys and punctuation stay, and with them nearly always the mistake.
func (r *Redactor) broken(where, text string) string {
	r.assignments(where, r.template(where, text))
	if r.isMask() {
		r.LearnTokens(text)
		return text
	}
	r.note(where, "all values of a document that isn't valid YAML")
	var out strings.Builder
	for line := range strings.Lines(text) {
		key := leadingKey.FindString(line)
		out.WriteString(key + valueWord.ReplaceAllString(line[len(key):], "x"))
	}
	return out.String()
}
