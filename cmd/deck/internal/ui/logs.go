package ui

import (
	"io"
	"regexp"
	"slices"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/getdeck/deck"
)

// usualLabel is a width that most labels fit, so that the column seldom moves.
const usualLabel = 14

// workloadColors leaves red to what has failed.
var workloadColors = []color{cyan, "35", yellow, "34", green, "96", "95", "93", "94", "92"}

// templateHash is the part of a Deployment's pod's name that all of its replicas share.
var templateHash = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{8,10}(-[bcdfghjklmnpqrstvwxz2456789]{5}(/.*)?)$`)

func shortLabel(c deck.Container) string { return templateHash.ReplaceAllString(c.Label, "$1") }

// Log writes a line of a container's log. On a terminal, its label has its workload's colour.
func (c *Console) Log(line deck.LogLine) {
	text := c.safe(line.Text)
	descriptor, onTerminal := obeysEscapes(c.Out)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !onTerminal {
		_, _ = io.WriteString(c.Out, line.Label+" | "+text+"\n") // there is nowhere left to report a failure
		return
	}
	width, _, _ := term.GetSize(descriptor)
	label := shortLabel(line.Container)
	c.labelWidth = max(c.labelWidth, usualLabel, runewidth.StringWidth(label))
	label = runewidth.FillRight(label, min(c.labelWidth, width/4)) + " |"
	if wantsColor() {
		label = paint(c.colorOf(line.Workload), label)
	}
	c.heldLogs.WriteString(label + " " + text + "\n")
	// Erasing the table for each line would make it flicker.
	if c.table == nil || c.table.stop == nil {
		c.flushLogs()
	}
}

// colorOf hands the colours out in turn. It must be called with the mutex held.
func (c *Console) colorOf(workload string) color {
	if !slices.Contains(c.workloads, workload) {
		c.workloads = append(c.workloads, workload)
	}
	return workloadColors[slices.Index(c.workloads, workload)%len(workloadColors)]
}

// flushLogs must be called with the mutex held.
func (c *Console) flushLogs() {
	if c.heldLogs.Len() > 0 {
		_, _ = io.WriteString(c.Out, c.heldLogs.String())
		c.heldLogs.Reset()
	}
}

// Crash tells of a container that has failed, and keeps it in deck dev's view until it runs again.
func (c *Console) Crash(crash deck.Crash) {
	if crash.Reason != "" {
		c.Info(crash.Label + " " + crash.Reason)
	}
	if c.dev == nil {
		return
	}
	crash.Lines = c.Mask.Lines(crash.Lines)
	c.update(func(*table) {
		c.dev.crashes = slices.DeleteFunc(c.dev.crashes, func(old deck.Crash) bool { return old.Container == crash.Container })
		if crash.Reason != "" {
			c.dev.crashes = append(c.dev.crashes, crash)
		}
	})
}
