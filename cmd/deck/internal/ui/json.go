package ui

import (
	"encoding/json"
	"strings"

	"github.com/getdeck/deck/internal/words"
)

// notesField begins the line of a deck's notes, which are shown as their author wrote them.
const notesField = `  "notes": `

// PrintJSON writes a JSON object, indented. Each string value is searched for secrets by itself, since hiding one in the
// encoded text could break the document.
func (c *Console) PrintJSON(document map[string]json.RawMessage) {
	encoded, _ := json.MarshalIndent(document, "", "  ") // each part is JSON already
	if c.isMasked {
		c.writeAsItIs(c.Out, string(encoded)+"\n")
		return
	}
	var out strings.Builder
	done := map[string]string{} // most lines of a large plan recur
	for line := range strings.Lines(string(encoded)) {
		if done[line] == "" {
			done[line] = c.hideValue(line)
		}
		out.WriteString(done[line])
	}
	c.PrintDocument(out.String() + "\n")
}

// hideValue takes a line of indented JSON, which holds at most one value, at its end.
func (c *Console) hideValue(line string) string {
	end := strings.LastIndexByte(line, '"') + 1
	if end == 0 || strings.Trim(line[end:], ",\n") != "" || strings.HasPrefix(line, notesField) {
		return line
	}
	// Within a string, a quote never follows a space directly: it is escaped.
	start := strings.LastIndex(line[:end-1], ` "`) + 1
	var value string
	if err := json.Unmarshal([]byte(line[start:end]), &value); err != nil {
		return line
	}
	safe := c.safe(value)
	if safe == words.Printable(value) {
		return line
	}
	encoded, _ := json.Marshal(safe) // a string always encodes
	return line[:start] + string(encoded) + line[end:]
}
