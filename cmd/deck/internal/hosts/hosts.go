// Package hosts edits the one block of the hosts file that points decks' hosts at this machine.
package hosts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/home"
)

const (
	blockStart = "# BEGIN deck (format 1): deck hosts rewrites the lines up to END"
	blockEnd   = "# END deck"
)

// Path returns where the hosts file is.
func Path() string {
	if path := os.Getenv("DECK_HOSTS_FILE"); path != "" {
		return path
	} else if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("SystemRoot"), "System32", "drivers", "etc", "hosts")
	}
	return "/etc/hosts"
}

// Missing returns those of the hosts that the hosts file doesn't name.
func Missing(hosts []string) []string {
	text, _ := os.ReadFile(Path())
	named := strings.Fields(string(text))
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return slices.Contains(named, host) })
}

// Set gives an owner exactly these hosts in the file at path.
func Set(ctx context.Context, path, owner string, hosts []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unlock, err := home.Lock(ctx, "hosts", nil)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := withHosts(string(old), owner, hosts)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if text == string(old) {
		return nil
	}
	if err := home.WriteFile(path, []byte(text), 0o644); err != nil {
		// In a container the file is a mount, which can be written but not replaced.
		return os.WriteFile(path, []byte(text), 0o644)
	}
	return nil
}

// withHosts returns a hosts file in whose block the owner has exactly these hosts. All else stays byte for byte.
func withHosts(text, owner string, hosts []string) (string, error) {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	lines := slices.Collect(strings.Lines(text))
	start := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "# BEGIN deck ") })
	end := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == blockEnd })
	if start < 0 != (end < 0) || end < start {
		return "", errors.New("deck's block has lost its BEGIN or its END line. Restore it, or delete the block")
	}
	// A file that has no line end after its last line gets none after the block, so that removing it restores the file.
	unterminated := text != "" && !strings.HasSuffix(text, "\n")
	before, after := text, ""
	var entries []string
	if start >= 0 {
		before, after = strings.Join(lines[:start], ""), strings.Join(lines[end+1:], "")
		for _, line := range lines[start+1 : end] {
			line = strings.TrimRight(line, "\r\n")
			if !strings.HasSuffix(line, " # "+owner) {
				entries = append(entries, line)
			}
		}
	} else if unterminated {
		before += newline
	}
	for _, host := range hosts {
		entries = append(entries, "127.0.0.1 "+host+" # "+owner)
	}
	slices.Sort(entries)
	if len(entries) > 0 {
		before += strings.Join(slices.Concat([]string{blockStart}, slices.Compact(entries), []string{blockEnd, ""}), newline)
	}
	if unterminated && after == "" {
		before = strings.TrimSuffix(before, newline)
	}
	return before + after, nil
}
