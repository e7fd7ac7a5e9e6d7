package ui

import (
	"cmp"
	"fmt"
	"io"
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
	// frame, if set, is what stands around the rows.
	frame *frame
	// shown holds the lines of it that are on the screen.
	shown []string
	// stop ends the goroutine that draws it. It is nil while none does.
	stop chan struct{}
}

type row struct {
	installer.SourceStatus
	received time.Time
	// stopped says that its run is over, whatever its state.
	stopped bool
}

var colors = map[installer.State]color{
	installer.Ready: green, installer.Applied: green, installer.Failed: red, installer.Pending: dim, installer.Skipped: dim,
	installer.Applying: cyan, installer.Waiting: yellow, installer.Sleeping: yellow,
}

func newTable(out io.Writer, descriptor int) *table {
	return &table{out: out, descriptor: descriptor, color: wantsColor()}
}

// update adds a source's row, or replaces it.
func (t *table) update(status installer.SourceStatus) {
	fresh := row{SourceStatus: status, received: time.Now()}
	if at := slices.IndexFunc(t.rows, func(r row) bool { return r.Name == status.Name }); at >= 0 {
		t.rows[at] = fresh
	} else {
		t.rows = append(t.rows, fresh)
	}
}

func (t *table) size() (width, height int) {
	width, height, _ = term.GetSize(t.descriptor)
	return cmp.Or(width, 80), cmp.Or(height, 24)
}

// clearing allows for a terminal that has become narrower, and has wrapped the lines.
func (t *table) clearing() string {
	if len(t.shown) == 0 {
		return ""
	}
	width, _ := t.size()
	height := 0
	for _, line := range t.shown {
		height += 1 + max(0, runewidth.StringWidth(words.Printable(line))-1)/width
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", height)
}

func (t *table) erase() {
	if t != nil && len(t.shown) > 0 {
		_, _ = io.WriteString(t.out, t.clearing())
		t.shown = nil
	}
}

// draw writes nothing if nothing has changed, so that text on the screen can be selected.
func (t *table) draw() {
	lines := t.framed(t.size())
	if !slices.Equal(lines, t.shown) {
		_, _ = io.WriteString(t.out, t.clearing()+strings.Join(lines, ""))
		t.shown = lines
	}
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
		if r.active() && !r.stopped {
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
			head = name + paint(colors[r.State], state) + head[len(name+state):]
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
