package build

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/getdeck/deck/internal/watch"
)

// ignore says which paths of a context don't count as a change.
type ignore struct {
	patterns []string
	// mutex guards the matcher, which compiles each pattern at its first use.
	mutex   sync.Mutex
	matcher *patternmatcher.PatternMatcher
}

// IgnoreFiles returns where a build's rules may be. As with BuildKit, the first that exists counts.
func (s Spec) IgnoreFiles() []string {
	return []string{s.DockerfilePath + ".dockerignore", filepath.Join(s.Folder, ".dockerignore")}
}

func readIgnore(spec Spec) (*ignore, error) {
	for _, name := range spec.IgnoreFiles() {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(file)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		matcher, err := patternmatcher.New(patterns)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return &ignore{patterns: patterns, matcher: matcher}, nil
	}
	return &ignore{matcher: &patternmatcher.PatternMatcher{}}, nil
}

// judge reports whether a path is ignored, and whether an exception may bring back something below it.
// Git's own files and an editor's scratch files are always ignored, since they change while nobody edits.
func (i *ignore) judge(name string) (ignored, mayHoldMore bool) {
	if name == "." {
		return false, true
	}
	if slices.Contains(strings.Split(name, "/"), ".git") || watch.IsScratch(path.Base(name)) {
		return true, false
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	ignored, _ = i.matcher.MatchesOrParentMatches(name) // docker build reports a pattern that is wrong
	return ignored, !ignored || slices.ContainsFunc(i.patterns, func(pattern string) bool { return mayExcept(pattern, name) })
}

// mayExcept reports whether a pattern is an exception that may match something below a folder.
func mayExcept(pattern, folder string) bool {
	pattern, isException := strings.CutPrefix(pattern, "!")
	if !isException {
		return false
	}
	parts := strings.Split(pattern, "/")
	for i, element := range strings.Split(folder, "/") {
		if i >= len(parts) {
			return false
		}
		if strings.Contains(parts[i], "**") {
			return true
		}
		if matches, _ := path.Match(parts[i], element); !matches {
			return false
		}
	}
	return len(parts) > strings.Count(folder, "/")+1
}
