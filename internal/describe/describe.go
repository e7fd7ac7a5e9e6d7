// Package describe puts the state of a deck's sources into the text that the command, its reports and decktest all show.
package describe

import (
	"fmt"
	"strings"

	"github.com/getdeck/deck/installer"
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
