// Package describe holds the text about a deck's state that the command, its reports and decktest all show.
package describe

import (
	"fmt"
	"strings"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/words"
)

// StillRunning is the last line of the error of an install.
const StillRunning = "The cluster is still running. Fix the cause and run the same command again."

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
