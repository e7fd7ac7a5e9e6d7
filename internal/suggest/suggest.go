// Package suggest takes a name that matched nothing and returns the known name that was probably meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to name, or "" if none is close enough to be a slip of the hand.
func Nearest(name string, candidates []string) string {
	best, bestDistance := "", max(2, len(name)/4)+1
	for _, candidate := range candidates {
		if gap := len(name) - len(candidate); gap > bestDistance || -gap > bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance == 2 && letters(name) == letters(candidate) {
			distance = 1 // two letters that changed places are one slip
		}
		if distance >= len(name) {
			continue
		}
		if distance < bestDistance || distance == bestDistance && best != "" && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func letters(text string) string {
	return string(slices.Sorted(slices.Values([]rune(strings.ToLower(text)))))
}

// Hint returns ` Did you mean "x"?` to append to a sentence, or "".
func Hint(name string, candidates []string) string {
	if near := Nearest(name, candidates); near != "" {
		return fmt.Sprintf(" Did you mean %q?", near)
	}
	return ""
}

// HintOrList is Hint, but lists the candidates when none is near.
func HintOrList(name string, candidates []string) string {
	if hint := Hint(name, candidates); hint != "" || len(candidates) == 0 {
		return hint
	}
	const most = 20
	if len(candidates) > most {
		candidates = append(candidates[:most:most], "and others")
	}
	return " Use one of: " + strings.Join(candidates, ", ") + "."
}
