package redact

import (
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// A password that lacks its quotes is often still valid YAML, which then holds it somewhere other than in a value.

// misread redacts a secret that begins with &, ! or #, and so became an anchor, a tag or a comment.
func (w *walker) misread(key, value *yaml.Node) {
	if value.Kind != yaml.ScalarNode {
		return
	}
	if value.Anchor != "" && value.Value == "" {
		w.learn(value.Anchor, certain)
		value.Anchor = "redacted"
		w.changed = true
	}
	if strings.HasPrefix(value.Tag, "!") && !strings.HasPrefix(value.Tag, "!!") || value.Style&yaml.TaggedStyle != 0 && value.Value == "" {
		w.learn(strings.TrimLeft(value.Tag, "!"), certain)
		value.Tag = "!redacted"
		w.changed = true
	}
	w.cutOff(key)
	w.cutOff(value)
}

// cutOff redacts the comment after a secret, which may be the rest of it. One that begins with a space is the author's remark.
func (w *walker) cutOff(n *yaml.Node) {
	if n.LineComment != "" && !strings.HasPrefix(n.LineComment, "# ") && n.LineComment != "#redacted" {
		n.LineComment = "#redacted"
		w.changed = true
	}
}

// cutURL redacts a URL whose password holds a space and a #, and so ends in a comment.
func (w *walker) cutURL(n *yaml.Node) {
	if !strings.Contains(n.LineComment, "@") || strings.Contains(n.Value, "@") || strings.HasPrefix(n.LineComment, "# ") {
		return
	}
	if meant := n.Value + " " + n.LineComment; wholeURL.MatchString(meant) {
		w.set(n, meant)
		n.LineComment = ""
	}
}

// secretKey redacts a key of a Secret that is the whole of a line which lacks its =.
func (w *walker) secretKey(key, value *yaml.Node) {
	if value.Kind == yaml.ScalarNode && value.Value == "" && (len(randomTokens(key.Value)) > 0 || strings.ContainsAny(key.Value, "=: ")) {
		w.set(key, w.entry(w.where, key.Value))
	}
}

// misplacedLiterals learns each NAME=VALUE that a secretGenerator has as a key, or in place of a file's name.
func (w *walker) misplacedLiterals(key, value *yaml.Node) {
	for _, n := range append([]*yaml.Node{key, value}, value.Content...) {
		if _, rest, found := strings.Cut(n.Value, "="); found && !strings.ContainsAny(rest, "./") {
			w.learn(rest, certain)
		}
	}
}

// strayKeys redacts the keys of a mapping that have no value. One may be NAME=VALUE or NAME:VALUE. Beside a password,
// one may be the rest of it, after a comma or within braces.
func (w *walker) strayKeys(n *yaml.Node, besidePassword bool) {
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			if besidePassword {
				w.secretValues(key, "a key", "password", false)
			}
		case !isNull(value) || value.Value != "":
			if besidePassword && strings.ContainsAny(key.Value, "=: ") {
				w.set(key, w.assignments(w.where, key.Value))
			}
		case besidePassword && (n.Style == yaml.FlowStyle || !couldBeField(key.Value)):
			w.note(w.where, "a key that has no value")
			w.set(key, w.entry(w.where, key.Value))
		default:
			w.set(key, w.assignments(w.where, key.Value))
		}
	}
}

var fieldName = regexp.MustCompile(`^[A-Za-z][a-z]+(?:[A-Z_.-][A-Za-z]+)*$`)

func couldBeField(key string) bool {
	return fieldName.MatchString(key) || isPlain(key) && !strings.ContainsAny(key, "=:")
}

var commentedOut = regexp.MustCompile(`([A-Za-z][\w.-]*)(["']?[ \t]*[:=][ \t]*)(\S+)[ \t]*$`)

// comments takes the passwords out of lines that are commented out. They aren't learned, since most are examples.
func (w *walker) comments(n *yaml.Node) {
	for _, comment := range []*string{&n.HeadComment, &n.LineComment, &n.FootComment} {
		if *comment == "" || w.isMask() {
			continue
		}
		lines := strings.Split(replaceURLPasswords(*comment, func(string) string { return "redacted" }), "\n")
		for i, line := range lines {
			if m := commentedOut.FindStringSubmatch(line); m != nil && certaintyOfName(m[1]) == certain && strings.Trim(m[3], `"'{}[]|>`) != "" {
				lines[i] = strings.TrimSuffix(line, m[0]) + m[1] + m[2] + "redacted"
			}
		}
		if redacted := strings.Join(lines, "\n"); redacted != *comment {
			*comment = redacted
			w.changed = true
		}
	}
}
