package outcome

import (
	"regexp"
	"strings"
)

// failure is what is left of an install's error without all that differs from one machine or run to the next.
type failure struct {
	source string
	// subject is the object or the entry of waitFor that the source fell short on. For an error that has none, such as a
	// chart's that doesn't render, it is the message itself.
	subject string
	cause   string
}

var (
	sourceName = regexp.MustCompile(`source "([^"]+)"`)
	// stalled matches the first line of the error of a source that was begun, and captures the subject from the second.
	stalled = regexp.MustCompile(`^source "[^"]+" (?:failed|was not ready after \S+)\n\s*((?:hook )?\S+ \S+)`)
	// incidental matches a place in a file, a hidden secret and a placeholder.
	incidental = regexp.MustCompile(`(?m)^.*?:\d+:\d+: |\[hidden\]|redacted\d+x`)
	namespaced = regexp.MustCompile(`^((?:hook )?[A-Z]\S* )[^/]+/`)
	// causes holds the ways in which a pod or a write can fail that are never the same bug.
	causes = regexp.MustCompile(`can't pull|is pulling|been pulling|can't be scheduled|was evicted|can't start container|ran out of memory|exited with code \d+|was refused`)
)

// failureOf goes by the error's text, which is all that a report holds. The tests of the command keep the two in step.
func failureOf(text string) (f failure) {
	if m := sourceName.FindStringSubmatch(text); m != nil {
		f.source = m[1]
	}
	if m := stalled.FindStringSubmatch(text); m != nil {
		f.subject = namespaced.ReplaceAllString(m[1], "$1")
		f.cause = causes.FindString(text)
		return f
	}
	first, _, _ := strings.Cut(text, "\n")
	f.subject = incidental.ReplaceAllString(first, "")
	return f
}

// place goes on from a sentence about the install.
func (f failure) place() string {
	if f.source == "" {
		return ""
	}
	return ` at source "` + f.source + `"`
}
