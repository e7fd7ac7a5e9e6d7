// Package textfile takes the bytes of a file as an editor saved them and returns UTF-8 with Unix line ends,
// or says why they aren't the YAML that was expected.
package textfile

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
// The data is UTF-8 unless a byte order mark says that it is UTF-16.
func Decode(data []byte) ([]byte, *Fault) {
	// Nop hands bad bytes on to the check below, where a UTF-8 decoder would replace them.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Fault{1, 1, notText}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if message := otherFormat(text); message != "" {
		return nil, &Fault{1, 1, message}
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, faultAt(text, at, "this is a binary file, not YAML. If it is UTF-16 text, save it as UTF-8.")
	}
	// RuneError finds bad UTF-8, and also the U+FFFD that the decoder puts in place of bad UTF-16.
	if !utf8.Valid(data) {
		if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 {
			return nil, faultAt(text, at, notText)
		}
	}
	return text, nil
}

const notText = "this isn't UTF-8 or UTF-16 text. Save the file as UTF-8."

// otherFormat says what text is, if it is one of the things that arrive in place of YAML.
func otherFormat(text []byte) string {
	head := bytes.ToLower(bytes.TrimSpace(text[:min(len(text), 256)]))
	switch {
	case hasAnyPrefix(text, "\x1f\x8b", "PK\x03\x04"):
		return "this is an archive, not YAML. A packaged chart is the ref of a source with type: helm."
	case hasAnyPrefix(head, "<!doctype", "<html", "<head"):
		return "this is an HTML page, not YAML. Use the address of the raw file, and check whether it needs a login."
	case hasAnyPrefix(head, "version https://git-lfs."):
		return "this is a Git LFS pointer, not the file itself. Install git-lfs and run git lfs pull."
	}
	return ""
}

func hasAnyPrefix(text []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) })
}

func faultAt(data []byte, offset int, message string) *Fault {
	before := data[:offset]
	return &Fault{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1, message}
}
