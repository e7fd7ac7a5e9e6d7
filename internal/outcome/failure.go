package outcome

import (
	"regexp"
	"slices"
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
	// decksOwn matches the start of an error about a source, or about a place in a file.
	decksOwn   = regexp.MustCompile(`^(?:source "|.*:\d+:\d+: )`)
	sourceName = regexp.MustCompile(`source "([^"]+)"`)
	// stalled matches the error of a source that was begun, and captures its first trail from symptom to cause.
	stalled = regexp.MustCompile(`^source "[^"]+" (?:failed|was not ready after \S+)\n\s*(.*(?:\n    .*)*)`)
	// subject matches the start of a trail, and captures the kind and the name without the namespace.
	subject = regexp.MustCompile(`^(?:((?:hook )?[A-Z]\w* )(?:[^/\s]+/)?|(waitFor (?:tcp )?))(\S+)`)
	logLine = regexp.MustCompile(`\n *\| .*`)
	// incidental matches a place in a file, a hidden secret and a placeholder.
	incidental = regexp.MustCompile(`(?m)^.*?:\d+:\d+: |\[hidden\]|redacted\d+x`)
	// causes holds the ways in which a pod, a write or a waitFor can fail that are never the same bug.
	causes = regexp.MustCompile(`can't pull|pulling|can't be scheduled|was evicted|can't start container|ran out of memory|exited with code \d+|` +
		`was refused: .*|last answered \d+|can't be reached|was last seen as|doesn't exist`)
)

// IsDecksOwn reports whether the error of a get is the deck's, and so may recur on another machine. That of a run which
// was declined, or couldn't make its cluster, isn't.
func IsDecksOwn(text string) bool { return decksOwn.MatchString(text) }

// failureOf goes by the error's text, which is all that a report holds. The tests of the command keep the two in step.
func failureOf(text string) (f failure) {
	if m := sourceName.FindStringSubmatch(text); m != nil {
		f.source = m[1]
	}
	if m := stalled.FindStringSubmatch(text); m != nil {
		text = logLine.ReplaceAllString(m[1], "")
	}
	text = incidental.ReplaceAllString(text, "")
	m := subject.FindStringSubmatch(text)
	if m == nil {
		f.subject, _, _ = strings.Cut(text, "\n")
		return f
	}
	f.subject = strings.Join(m[1:], "")
	f.cause = lastCause(text)
	return f
}

// lastCause returns the one at the end of a trail, or "".
func lastCause(trail string) string {
	found := causes.FindAllString(trail, -1)
	if found == nil {
		return ""
	}
	return found[len(found)-1]
}

// Causes returns the kinds of cause that some trails end in, in words that are the same on any machine.
func Causes(trails []string) (found []string) {
	for _, trail := range trails {
		if cause := lastCause(logLine.ReplaceAllString(trail, "")); cause != "" {
			found = append(found, cause)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// place goes on from a sentence about the install.
func (f failure) place() string {
	if f.source == "" {
		return ""
	}
	return ` at source "` + f.source + `"`
}
