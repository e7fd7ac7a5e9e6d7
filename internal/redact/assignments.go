package redact

import (
	"iter"
	"regexp"
	"strings"
)

var (
	// assigned is what follows a name.
	assigned = regexp.MustCompile(`^("?[ \t]*(?:=[ \t]*|:[ \t]+|":"))("[^"\n]*"|'[^'\n]*'|[^\s"',&;#]+)`)
	// argument is a whole value that is one flag or assignment, so that its value runs to the end or to the next assignment.
	argument = regexp.MustCompile(`^((?:--?[\w-]+[ =])?-{0,2})([A-Za-z][\w.\[\]-]*)(=)(.+?)(,[\w.\[\]-]+=.*)?$`)
	// mistyped is the same with a colon that lacks its space, or with a space alone.
	mistyped = regexp.MustCompile(`^((?:--[\w-]+[ =])?)([A-Za-z][\w.\[\]-]*)(:)([^\s/].*)()$|^(--(?:[\w-]+[ =])?|)([A-Za-z][\w.\[\]-]*)( +)(.+)()$`)
)

var namesOther = regexp.MustCompile(`^["']?(?:\$[({]|\$(?:[A-Z0-9_]+|[a-z_]+)\b|\{\{(?:[ .$-]|[A-Za-z_.]+\}\})|%s$)`)

// isReference reports whether a value only says where a shell, the kubelet or a template will find the secret.
func isReference(value string) bool { return namesOther.MatchString(value) }

// assignments replaces the values of NAME=VALUE and NAME: VALUE in free text, and the credentials in URLs and idioms.
// The text may be megabytes of dashboards, so patterns are tried only where a plain search has found a sign.
func (r *Redactor) assignments(where, text string) string {
	text = r.idioms(where, r.urls(where, text))
	if !strings.ContainsAny(text, "=: ") || !hintsAtSecret(text) {
		return text
	}
	if replaced, isArgument := r.argument(where, text); isArgument {
		return replaced
	}
	var out strings.Builder
	done := 0
	for name := range assignedNames(text) {
		if name.start < done || text[name.start:name.end] == "key" || !maySaySecret(text[name.start:name.end]) {
			continue
		}
		if m := assigned.FindStringSubmatch(text[name.end:]); m != nil {
			out.WriteString(text[done:name.end] + m[1] + r.assignedValue(where, text[name.start:name.end], m[2]))
			done = name.end + len(m[0])
		}
	}
	return out.String() + text[done:]
}

// assignedNames yields each name in text that an = or a colon follows.
func assignedNames(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := range len(text) {
			if text[at] != '=' && text[at] != ':' {
				continue
			}
			end := len(strings.TrimRight(text[:at], "\" \t"))
			start := end
			for start > 0 && (isAlphanumeric(text[start-1]) || strings.IndexByte("_.[]-", text[start-1]) >= 0) {
				start--
			}
			for start < end && !isLower(text[start]) && !isUpper(text[start]) {
				start++
			}
			if start < end && !yield(span{start, end}) {
				return
			}
		}
	}
}

func (r *Redactor) assignedValue(where, name, written string) string {
	value := strings.Trim(written, `"'`)
	if value == "" || !isSecret(name, value) || isReference(value) || strings.ContainsAny(written[:1], "|>{[(") {
		return written
	}
	return strings.Replace(written, value, r.Value(where, name, value), 1)
}

// argument replaces the value of a text that is one assignment to a secret name.
func (r *Redactor) argument(where, text string) (string, bool) {
	if strings.Contains(text, "\n") {
		return text, false
	}
	m := argument.FindStringSubmatch(text)
	if m == nil {
		m = mistyped.FindStringSubmatch(text)
		if m != nil && m[2] == "" {
			m = m[5:]
		}
		// A sentence may begin with the word password, too.
		isProse := m != nil && m[1] == "" && m[3] != ":" && (isPlain(m[4]) || strings.Contains(m[4], " ") || strings.ContainsAny(m[4][:1], "=:"))
		if m != nil && certaintyOfName(m[2]) != certain || isProse {
			return text, false
		}
	}
	if m == nil || m[2] == "key" || !isSecret(m[2], m[4]) || isReference(m[4]) {
		return text, false
	}
	text = m[1] + m[2] + m[3] + r.Value(where, m[2], m[4])
	if rest, more := strings.CutPrefix(m[5], ","); more {
		text += "," + r.assignments(where, rest)
	}
	return text, true
}
