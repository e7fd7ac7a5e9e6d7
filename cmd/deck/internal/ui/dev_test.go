package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
)

func TestTheDevViewFitsItsTerminalAndKeepsACrashInSight(t *testing.T) {
	crash := deck.Crash{Container: deck.Container{Label: "web-5967bcf7dc-ctrph"}, Reason: "exited with status 1", Lines: []string{"panic:\t" + strings.Repeat("長", 90)}}
	state := &devState{urls: []string{"http://localhost:8080/"}, crashes: []deck.Crash{crash}}
	table := &table{frame: state.frame(nil)}
	for i := range 30 {
		table.update(installer.SourceStatus{Name: fmt.Sprint("source", i), State: installer.Waiting})
	}
	for _, width := range []int{5, 40, 200} {
		for _, height := range []int{4, 10, 24, 60} {
			lines := table.framed(width, height)
			if len(lines) >= height {
				t.Errorf("%d lines in %d", len(lines), height)
			}
			for _, line := range lines {
				if runewidth.StringWidth(line) >= width || strings.ContainsAny(strings.TrimSuffix(line, "\n"), "\n\t") {
					t.Errorf("in %d columns: %q", width, line)
				}
			}
		}
	}
	testenv.Contains(t, table.framed(80, 24), "source0", "web-ctrph exited with status 1", "panic:", "http://localhost:8080/", "Not ready")
}
