// Package filesync copies the edits of a build's context into the containers that run its image, in place of a build.
package filesync

import (
	"path"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/build"
)

// work is what takes a container from one snapshot to another, in the order of its fields.
type work struct {
	// files and folders are paths in the container that go, each folder after what it holds.
	files, folders []string
	copies         []copying
	commands       [][]string
	// changed counts the paths of the context, apart from folders.
	changed int
}

// copying is a path of the context with its place in the container.
type copying struct {
	name, to string
	build.File
}

// plan returns the work, and false if some change takes a build.
func plan(rules []deckfile.Sync, from, to *build.Snapshot) (w work, possible bool) {
	if from.Recipe != to.Recipe {
		return w, false
	}
	used := make([]bool, len(rules))
	for _, name := range to.ChangesSince(from) {
		before, existed := from.Files[name]
		after, exists := to.Files[name]
		isFolder := after.Mode.IsDir() || !exists && before.Mode.IsDir()
		covered := false
		for i, rule := range rules {
			target, applies := destination(rule, name, isFolder)
			if !applies {
				continue
			}
			covered = true
			used[i] = true
			if existed && (!exists || before.Mode.Type() != after.Mode.Type()) {
				w.remove(target, before)
			}
			if exists {
				w.copies = append(w.copies, copying{name, target, after})
			}
		}
		if !covered {
			return w, false
		}
		if !isFolder {
			w.changed++
		}
	}
	slices.Reverse(w.folders)
	for i, rule := range rules {
		if used[i] && len(rule.Run) > 0 && !w.runs(rule.Run) {
			w.commands = append(w.commands, rule.Run)
		}
	}
	return w, true
}

func (w *work) runs(command []string) bool {
	return slices.ContainsFunc(w.commands, func(other []string) bool { return slices.Equal(other, command) })
}

func (w *work) remove(target string, file build.File) {
	if file.Mode.IsDir() {
		w.folders = append(w.folders, target)
	} else {
		w.files = append(w.files, target)
	}
}

// destination returns where a rule puts a path of the context, if it does. As with COPY, a file goes into a
// destination that ends with a slash.
func destination(rule deckfile.Sync, name string, isFolder bool) (string, bool) {
	switch {
	case rule.From == ".":
		return path.Join(rule.To, name), true
	case name == rule.From && !isFolder && strings.HasSuffix(rule.To, "/"):
		return path.Join(rule.To, path.Base(name)), true
	case name == rule.From || strings.HasPrefix(name, rule.From+"/"):
		return path.Join(rule.To, strings.TrimPrefix(name, rule.From)), true
	}
	return "", false
}
