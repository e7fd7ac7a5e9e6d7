package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/printed"
	"github.com/getdeck/deck/internal/words"
)

// PrintObjects writes the result of render, whose secrets are hidden already, or are meant to show.
func (c *Console) PrintObjects(objects []installer.Rendered) {
	c.isMasked = true
	if c.JSON {
		return
	}
	var text strings.Builder
	for _, r := range objects {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s", words.Printable(r.Source), printed.YAML(r.Object))
	}
	c.writeAsItIs(c.Out, text.String()) // YAML has escaped what could steer a terminal
}

// PrintDifference writes the result of diff, which may be only a part of it. What would fail is also a warning.
func (c *Console) PrintDifference(d *installer.Difference, whole bool) {
	var text strings.Builder
	for _, change := range d.Changes {
		text.WriteString(c.safe(heading(change)) + words.Printable(change.Diff) + "\n")
	}
	for _, r := range d.Releases {
		text.WriteString(c.safe(fmt.Sprintf("# %s the Helm release %s/%s, of source %s\n", r.Action, r.Namespace, r.Name, r.Source)))
	}
	for _, kept := range d.Kept {
		text.WriteString(c.safe(fmt.Sprintf("# keep %s: %s\n", kept.Object, kept.Reason)))
	}
	if whole {
		text.WriteString(c.safe(summarize(d)) + "\n")
	}
	if _, isTerminal := terminal(c.Out); !c.JSON {
		c.writeAsItIs(c.Out, paintDiff(text.String(), isTerminal && wantsColor()))
	}
	for _, change := range d.Changes {
		if change.Problem != "" {
			c.Warn(words.Sentence("deck get would fail: " + change.Problem))
		}
	}
}

// heading says what happens to an object, with a line for each thing that its diff doesn't show.
func heading(change installer.Change) string {
	name := change.Name
	if change.Namespace != "" {
		name = change.Namespace + "/" + name
	}
	lines := []string{fmt.Sprintf("%s %s %s", change.Action, change.Kind, name)}
	if change.Source != "" {
		lines[0] += ", of source " + change.Source
	}
	note := func(applies bool, text string) {
		if applies {
			lines = append(lines, "  "+strings.ReplaceAll(text, "\n", " "))
		}
	}
	note(change.Hook != "" && change.Runs, "It runs as a "+change.Hook+" hook.")
	note(change.Hook != "" && !change.Runs, "It is a "+change.Hook+" hook.")
	note(change.Hook == "" && change.Runs && change.Action == "create", "It runs.")
	note(change.Hook == "" && change.Runs && change.Action == "replace", "It runs again.")
	note(change.Action == "restart", "Config that it reads, or an image that it runs, changes.")
	note(change.RollsOut, "Its pods are replaced.")
	note(change.Drift && change.Action == "create", "Drift: it has been deleted from the cluster.")
	note(change.Drift && change.Action == "update", "Drift: it has been changed in the cluster.")
	for _, other := range change.SharedWith {
		differs := slices.Contains(change.DiffersIn, other)
		note(differs, "Deck "+other+" has it too, in another version.")
		note(!differs, "Deck "+other+" has it too.")
	}
	note(change.Unchecked != "" && change.Action != "create", "The server hasn't checked this, since "+change.Unchecked+".")
	note(change.Problem != "", words.Sentence("deck get would fail: "+change.Problem))
	return "# " + strings.Join(lines, "\n# ") + "\n"
}

func summarize(d *installer.Difference) string {
	if d.IsEmpty() {
		return "No changes."
	}
	counts, unchecked := map[string]int{}, 0
	for _, change := range d.Changes {
		counts[change.Action]++
		if change.Unchecked != "" {
			unchecked++
		}
	}
	var parts []string
	for _, action := range []string{"create", "update", "replace", "restart", "delete"} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if len(d.Releases) > 0 {
		parts = append(parts, words.Count(len(d.Releases), "Helm release"))
	}
	summary := "Changes: " + strings.Join(parts, ", ") + "."
	if unchecked > 0 {
		summary += fmt.Sprintf(" The server couldn't check %d of them beforehand.", unchecked)
	}
	return summary
}

func paintDiff(text string, colored bool) string {
	if !colored {
		return text
	}
	colors := map[byte]color{'#': yellow, '@': cyan, '+': green, '-': red}
	var painted strings.Builder
	for line := range strings.Lines(text) {
		painted.WriteString(paint(colors[line[0]], strings.TrimSuffix(line, "\n")) + "\n")
	}
	return painted.String()
}
