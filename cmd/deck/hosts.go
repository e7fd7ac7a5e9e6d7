package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/home"
)

const (
	blockStart = "# BEGIN deck (format 1): deck hosts rewrites the lines up to END"
	blockEnd   = "# END deck"
)

func hostsPath() string {
	if path := os.Getenv("DECK_HOSTS_FILE"); path != "" {
		return path
	} else if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("SystemRoot"), "System32", "drivers", "etc", "hosts")
	}
	return "/etc/hosts"
}

// missingHosts returns those of the hosts that the hosts file doesn't name.
func missingHosts(hosts []string) []string {
	text, _ := os.ReadFile(hostsPath())
	named := strings.Fields(string(text))
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return slices.Contains(named, host) })
}

func (c *invocation) hosts(ctx context.Context) error {
	if len(c.args) == 0 || !slices.Contains([]string{"list", "write", "remove"}, c.args[0]) {
		return usagef("say what to do: deck hosts list, write or remove")
	}
	action := c.args[0]
	c.args = c.args[1:]
	return c.with(ctx, func(w *workspace) error {
		c.result = struct {
			Hosts []string `json:"hosts"`
		}{append([]string{}, w.deck.Hosts...)}
		wanted := w.deck.Hosts
		switch action {
		case "list":
			for _, host := range wanted {
				c.print("%s", host)
			}
			return nil
		case "remove":
			wanted = nil
		}
		path := hostsPath()
		if err := editHosts(ctx, path, strconv.QuoteToASCII(strings.TrimPrefix(w.provider.Name+"/"+w.deck.Name, "/")), wanted); errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("you may not change %s. Run this as an administrator, as with sudo deck hosts %s", path, action)
		} else if err != nil {
			return err
		}
		c.print("%s now has %s of deck %q.", path, plural(len(wanted), "host"), w.deck.Name)
		return nil
	})
}

func editHosts(ctx context.Context, path, owner string, hosts []string) error {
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
	// In a container the file is a mount, which can be written but not replaced.
	if text == string(old) || home.WriteFile(path, []byte(text), 0o644) == nil {
		return nil
	}
	return os.WriteFile(path, []byte(text), 0o644)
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
			if line = strings.TrimRight(line, "\r\n"); !strings.HasSuffix(line, " # "+owner) {
				entries = append(entries, line)
			}
		}
	} else if unterminated {
		before += newline
	}
	for _, host := range hosts {
		entries = append(entries, "127.0.0.1 "+host+" # "+owner)
	}
	if slices.Sort(entries); len(entries) > 0 {
		before += strings.Join(slices.Concat([]string{blockStart}, slices.Compact(entries), []string{blockEnd, ""}), newline)
	}
	if unterminated && after == "" {
		before = strings.TrimSuffix(before, newline)
	}
	return before + after, nil
}
