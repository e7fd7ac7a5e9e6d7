package ui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/words"
)

// table is the live view of the sources. The console's mutex guards it.
type table struct {
	out        io.Writer
	descriptor int
	color      bool
	rows       []row
	// height is how many lines of it are on the screen.
	height int
	// stop ends the goroutine that draws it. It is nil while none does.
	stop chan struct{}
}

type row struct {
	installer.SourceStatus
	received time.Time
}

var colors = map[installer.State]string{
	installer.Ready: "32", installer.Applied: "32", installer.Failed: "31", installer.Pending: "2", installer.Skipped: "2",
	installer.Applying: "36", installer.Waiting: "33", installer.Sleeping: "33",
}

func newTable(out io.Writer, descriptor int) *table {
	return &table{out: out, descriptor: descriptor, color: os.Getenv("NO_COLOR") == ""}
}

// update adds a source's row, or replaces it.
func (t *table) update(status installer.SourceStatus) {
	fresh := row{status, time.Now()}
	if at := slices.IndexFunc(t.rows, func(r row) bool { return r.Name == status.Name }); at >= 0 {
		t.rows[at] = fresh
	} else {
		t.rows = append(t.rows, fresh)
	}
}

func (t *table) clearing() string {
	if t.height == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", t.height)
}

func (t *table) erase() {
	if t != nil {
		_, _ = io.WriteString(t.out, t.clearing())
		t.height = 0
	}
}

func (t *table) draw() {
	width, height, _ := term.GetSize(t.descriptor)
	lines := t.lines(cmp.Or(width, 80), cmp.Or(height, 24))
	_, _ = io.WriteString(t.out, t.clearing()+strings.Join(lines, ""))
	t.height = len(lines)
}

func (r row) active() bool {
	return r.State == installer.Applying || r.State == installer.Waiting
}

// lines lays the table out so that no line wraps and none scrolls away, since either would defeat erase.
func (t *table) lines(width, height int) (lines []string) {
	rows, room := t.rows, max(height-2, 1)
	if len(rows) > room {
		rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.active() && r.State != installer.Failed && r.State != installer.Sleeping })
		rows = rows[:min(len(rows), room-1)]
	}
	nameWidth := 0
	for _, r := range rows {
		nameWidth = max(nameWidth, min(runewidth.StringWidth(r.Name), 28))
	}
	for _, r := range rows {
		clock, counts := "", ""
		if r.active() {
			r.Seconds += time.Since(r.received).Seconds()
		}
		if r.State != installer.Pending && r.State != installer.Skipped {
			clock = fmt.Sprintf("%.1fs", r.Seconds)
		}
		if r.Objects > 0 {
			counts = fmt.Sprintf("%d/%d", r.Applied, r.Objects)
		}
		name := runewidth.FillRight(runewidth.Truncate(words.Printable(r.Name), nameWidth, "~"), nameWidth)
		head := runewidth.Truncate(fmt.Sprintf("%s  %-8s %7s %6s  ", name, r.State, counts, clock), width-1, "")
		detail := fit(strings.Join(strings.Fields(words.Printable(r.Detail)), " "), width-1-runewidth.StringWidth(head))
		if state := "  " + string(r.State); t.color && strings.HasPrefix(head, name+state) {
			head = name + "\x1b[" + colors[r.State] + "m" + state + "\x1b[0m" + head[len(name+state):]
		}
		lines = append(lines, strings.TrimRight(head+detail, " ")+"\n")
	}
	if hidden := len(t.rows) - len(rows); hidden > 0 {
		lines = append(lines, runewidth.Truncate(fmt.Sprintf("and %d more, done or not started", hidden), width-1, "")+"\n")
	}
	return lines
}

// fit shortens text in the middle, since the symptom is at its start and the cause at its end.
func fit(text string, width int) string {
	excess := runewidth.StringWidth(text) - width
	if excess <= 0 {
		return text
	} else if width < 10 {
		return ""
	}
	start := runewidth.Truncate(text, width/3, "") + "..."
	return start + runewidth.TruncateLeft(text, excess+runewidth.StringWidth(start), "")
}
