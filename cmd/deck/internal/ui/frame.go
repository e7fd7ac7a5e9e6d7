package ui

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/getdeck/deck/internal/words"
)

// frame is what deck dev shows around the table's rows.
type frame struct {
	title string
	// details go below the rows as far as there is room, and status comes last.
	details []span
	status  span
}

// span is a line in one colour.
type span struct {
	color color
	text  string
}

// framed returns the table's lines in its frame, on at most half of the screen, so that the logs keep the rest.
func (t *table) framed(width, height int) []string {
	if t.frame == nil {
		return t.lines(width, height)
	}
	line := func(s span) string {
		text := runewidth.Truncate(strings.ReplaceAll(words.Printable(s.text), "\t", " "), width-1, "...")
		if t.color {
			text = paint(s.color, text)
		}
		return text + "\n"
	}
	title := "-- " + t.frame.title + " "
	lines := []string{line(span{dim, title + strings.Repeat("-", max(0, width-1-runewidth.StringWidth(title)))})}
	room := max(min(height-4, 12), height/2-2, 1)
	details := t.frame.details[:min(len(t.frame.details), room-min(len(t.rows), max(room/3, 1)))]
	const margin = 2 // that the rows leave free
	lines = append(lines, t.lines(width, room-len(details)+margin)...)
	for _, detail := range details {
		lines = append(lines, line(detail))
	}
	return append(lines, line(t.frame.status))
}
