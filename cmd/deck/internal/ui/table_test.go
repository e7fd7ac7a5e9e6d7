package ui

import (
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
)

func TestTheTableFitsItsTerminal(t *testing.T) {
	table := &table{}
	for _, state := range []installer.State{installer.Ready, installer.Pending, installer.Ready, installer.Failed, installer.Ready} {
		table.rows = append(table.rows, row{SourceStatus: installer.SourceStatus{Name: "名前\x1b[2J", State: state, Detail: "symptom " + strings.Repeat("長\n", 90) + " cause"}})
	}
	for _, width := range []int{5, 40, 80} {
		lines := table.lines(width, 5)
		for _, line := range lines {
			if runewidth.StringWidth(line) >= width || strings.Count(line, "\n") != 1 || strings.Contains(line, "\x1b") {
				t.Errorf("in %d columns: %q", width, line)
			}
		}
		testenv.Equal(t, len(lines), 2)
	}
	testenv.Contains(t, table.lines(80, 5), "failed", "symptom", "cause", "and 4 more")
}

func TestNoColorTakesTheColoursOut(t *testing.T) {
	for setting, want := range map[string]bool{"": true, "1": false} {
		t.Setenv("NO_COLOR", setting)
		table := newTable(nil, 0)
		table.update(installer.SourceStatus{Name: "db", State: installer.Pending})
		table.update(installer.SourceStatus{Name: "db", State: installer.Ready})
		lines := table.lines(80, 24)
		testenv.Equal(t, len(lines), 1)
		testenv.Contains(t, lines[0], "ready")
		testenv.Equal(t, strings.Contains(lines[0], "\x1b[32m"), want)
	}
}
