package textfile

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

var (
	yamlLine = regexp.MustCompile(`(?s)line (\d+): (.*)`)
	// Each of these finds a likely cause of a syntax error; the first group marks the column.
	causes = []struct {
		pattern *regexp.Regexp
		message string
	}{
		{regexp.MustCompile(`^[ -]*(\t)`), "a tab indents this line. YAML indents with spaces."},
		{regexp.MustCompile(`^(<{7}) `), "this is an unresolved merge conflict."},
		{regexp.MustCompile(`[\[{,] *(?:[\w./-]+: +)?(\$\{\{)`), "a ${{ }} inside [ ] or { } needs quotes around it."},
		{templateAction, unrendered},
		{regexp.MustCompile("^[ -]*(\u00a0)"), "a no-break space indents this line. Replace it with an ordinary space."},
		{regexp.MustCompile("^[ -]*[\\w./-]+:(\u00a0)"), "a no-break space follows this key. Replace it with an ordinary space."},
		{regexp.MustCompile("^(```)"), "this is the fence of a Markdown code block. Remove it, and the one that closes it."},
	}
	templateAction = regexp.MustCompile(`(?:^\s*|^\s*- +|^[^#"']*: +)(\{\{|\{%)`)
)

const unrendered = "this is an unrendered template. Render it first, or install its chart with type: helm."

// Syntax turns a YAML parser's error about text into a fault that names the cause where it can be told.
func Syntax(text []byte, err error) *Fault {
	line, message := 1, strings.TrimPrefix(strings.TrimPrefix(err.Error(), "error converting YAML to JSON: "), "yaml: ")
	if m := yamlLine.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message, _, _ = strings.Cut(m[2], "\n")
	}
	if rest, unknown := strings.CutPrefix(message, "unknown anchor '"); unknown {
		// This is often a password, so it isn't repeated.
		name, _, _ := strings.Cut(rest, "'")
		return faultAt(text, max(0, bytes.Index(text, []byte("*"+name))), "this begins with *, so YAML takes it for an alias, and no anchor has that name. If it is text, put it in quotes.")
	}
	lines := strings.Split(string(text), "\n")
	line = max(1, min(line, len(lines)))
	// The parser often blames the line on which the enclosing block began.
	for _, near := range []int{line, line + 1, line + 2, line - 1} {
		if near < 1 || near > len(lines) {
			continue
		}
		for _, cause := range causes {
			if m := cause.pattern.FindStringSubmatchIndex(lines[near-1]); m != nil {
				return &Fault{near, m[2] + 1, cause.message}
			}
		}
	}
	if fault := Template(text); fault != nil {
		return fault
	}
	// The parser quotes the text that it choked on, which may be a secret.
	message, _, _ = strings.Cut(message, " `")
	message, _, _ = strings.Cut(message, ": map[")
	column := len(lines[line-1]) - len(strings.TrimLeft(lines[line-1], " ")) + 1
	return &Fault{line, column, "this isn't valid YAML: " + message + "."}
}

// Template returns the first place where text holds a template's action in place of a value, if it has one.
func Template(text []byte) *Fault {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if m := templateAction.FindSubmatchIndex(line); m != nil {
			return &Fault{number, m[2] + 1, unrendered}
		}
	}
	return nil
}
