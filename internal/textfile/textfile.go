// Package textfile takes the bytes of a file as an editor saved them and returns UTF-8 with Unix line ends,
// or says why they aren't the YAML that was expected.
package textfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Fault is a problem at a place in a file. Lines and columns count from 1.
type Fault struct {
	Line, Column int
	Message      string
}

// In returns the fault as an error that names the file.
func (f *Fault) In(file string) error {
	return fmt.Errorf("%s:%d:%d: %s", file, f.Line, f.Column, f.Message)
}

// Decode converts data to UTF-8 with LF line ends, and refuses the things that often arrive in place of YAML.
func Decode(data []byte) ([]byte, *Fault) {
	data = bytes.TrimPrefix(fromUTF16(data), []byte("\ufeff"))
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	head := bytes.ToLower(bytes.TrimSpace(data[:min(len(data), 256)]))
	switch {
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}), bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, &Fault{1, 1, "this is an archive, not YAML. A packaged chart is the ref of a source with type: helm."}
	case bytes.HasPrefix(head, []byte("<!doctype")), bytes.HasPrefix(head, []byte("<html")), bytes.HasPrefix(head, []byte("<head")):
		return nil, &Fault{1, 1, "this is an HTML page, not YAML. Use the address of the raw file, and check whether it needs a login."}
	case bytes.HasPrefix(head, []byte("version https://git-lfs.")):
		return nil, &Fault{1, 1, "this is a Git LFS pointer, not the file itself. Install git-lfs and run git lfs pull."}
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return nil, faultAt(data, at, "this is a binary file, not YAML.")
	}
	if !utf8.Valid(data) {
		return nil, faultAt(data, firstInvalid(data), "this isn't UTF-8 or UTF-16 text. Save the file as UTF-8.")
	}
	return data, nil
}

func fromUTF16(data []byte) []byte {
	if len(data) < 2 || len(data)%2 != 0 {
		return data
	}
	var order unicode.Endianness
	switch {
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = unicode.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = unicode.BigEndian
	default:
		return data
	}
	decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
	if err != nil {
		return data
	}
	return decoded
}

func firstInvalid(data []byte) int {
	at := 0
	for at < len(data) {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	return at
}

func faultAt(data []byte, offset int, message string) *Fault {
	before := data[:offset]
	return &Fault{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1, message}
}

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
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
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
