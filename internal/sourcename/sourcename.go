// Package sourcename matches the names of sources, where those of an included deck are such as platform/cert-manager.
package sourcename

import (
	"slices"
	"strings"
)

// Within returns the pattern for all the sources of an included deck, which is also how their names begin.
func Within(include string) string { return include + "/" }

// Matches reports whether one of some patterns is a source's name, or is Within a deck that has it.
func Matches(patterns []string, source string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == source || strings.HasSuffix(pattern, "/") && strings.HasPrefix(source, pattern)
	})
}

// Hint is a sentence to append where a name matched nothing, given Within an included deck whose sources aren't known yet.
func Hint(within string) string {
	return " A source of an included deck is named as in " + within + "NAME."
}
