package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// document is a part of a file, with the line on which it begins.
type document struct {
	line int
	text []byte
}

// splitJSON splits a stream of JSON values, if that is what text is.
func splitJSON(text []byte) ([]document, bool) {
	if start := bytes.TrimSpace(text); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return nil, false
	}
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line, counted := 1, 0; len(documents) <= MaxObjects; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(raw)
		line += bytes.Count(text[counted:start], []byte("\n"))
		counted = start
		documents = append(documents, document{line, raw})
	}
	return documents, true
}

func splitYAML(text []byte) []document {
	var documents []document
	var start, offset, number int
	startLine := 1
	blank := true
	for line := range bytes.Lines(text) {
		number++
		rest := line
		if isMarker(line) {
			if !blank {
				documents = append(documents, document{startLine, text[start:offset]})
			}
			rest = bytes.TrimLeft(line[3:], " \t")
			start = offset + len(line) - len(rest)
			startLine = number
			blank = true
		}
		rest = bytes.TrimSpace(rest)
		if len(rest) > 0 && rest[0] != '#' && line[0] != '%' {
			blank = false
		}
		offset += len(line)
	}
	if !blank {
		documents = append(documents, document{startLine, text[start:]})
	}
	return documents
}

// isMarker reports whether a line begins or ends a YAML document.
func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	return len(line) == 3 || strings.IndexByte(" \t\n#", line[3]) >= 0
}

// firstLine returns the number of the first line that is neither blank nor a comment.
func firstLine(text []byte) int {
	number := 1
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' {
			break
		}
		number++
	}
	return number
}
