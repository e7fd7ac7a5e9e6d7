// Package words turns counts, lists, durations and names into the text that deck shows or stores.
package words

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// Count returns a number with its noun, as in "1 object" and "2 objects".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some lists the first few names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Duration writes 5m for 5m0s, and 1h for 1h0m0s.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Sentence ends a message of one line with a full stop.
func Sentence(message string) string {
	if strings.Contains(message, "\n") || strings.HasSuffix(message, ".") || strings.HasSuffix(message, "?") {
		return message
	}
	return message + "."
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Slug returns text in lower case, with a dash for each run of anything but letters and digits.
// The names of stored inventories, clusters and caches are made with it, so its result must never change.
func Slug(text string) string { return notInName.ReplaceAllString(strings.ToLower(text), "-") }

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)

// Printable takes out whatever could steer a terminal. Notes, logs and names all come from other people.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(text, ""))
}
