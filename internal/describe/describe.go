// Package describe puts the state of a deck's sources and checks into the text that the command, its reports and decktest show.
package describe

import (
	"fmt"
	"strings"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/words"
)

// Statuses gives each source a line, with its diagnosis below.
func Statuses(statuses []installer.SourceStatus) string {
	var text strings.Builder
	for _, s := range statuses {
		fmt.Fprintf(&text, "%s: %s", s.Name, s.State)
		if s.Applied < s.Objects {
			fmt.Fprintf(&text, ", %d of %s applied", s.Applied, words.Count(s.Objects, "object"))
		}
		if len(s.Diagnosis) == 0 && s.Detail != "" {
			text.WriteString(", " + s.Detail)
		}
		text.WriteString("\n")
		for _, line := range s.Diagnosis {
			text.WriteString("  " + line + "\n")
		}
		if len(s.Skipped) > 0 {
			text.WriteString("  skipped, since this cluster runs no pods: " + words.Some(s.Skipped, 4) + "\n")
		}
	}
	return text.String()
}

// Check gives a result a line, with its detail below.
func Check(c outcome.Check) string {
	line := fmt.Sprintf("%-7s  %s", c.State, c.Name)
	if c.Detail == "" {
		return line
	}
	return strings.ReplaceAll(line+"\n"+c.Detail, "\n", "\n           ")
}
