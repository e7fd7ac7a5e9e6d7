package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

// weakFinding reads the signs that count only where nothing claims health, since controllers often leave them behind.
func (s status) weakFinding() string {
	if s.claimsHealth() {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(s.fields)) {
		words := wordsOf(key)
		if len(words) == 0 || otherTimes.has(words[0]) {
			continue
		}
		if finding := cmp.Or(fieldFinding(key, words, s.fields[key]), s.partFinding(key)); finding != "" {
			return finding
		}
	}
	return ""
}

// fieldFinding reads fields such as failureMessage, validationErrors, reason and databaseReady.
func fieldFinding(key string, words []string, value any) string {
	if list, _ := value.([]any); len(list) > 0 {
		value = list[0]
	}
	fields, _ := value.(map[string]any)
	text := cmp.Or(scalar(value), scalar(fields["message"]))
	said := wordsOf(text)
	last := words[len(words)-1]
	var against bool
	switch {
	case len(said) == 0:
	case namesError(words):
		against = !vocabulary("false none no noerror noerrors").has(strings.Join(said, ""))
	case key == "reason":
		against = meaningOf(said) == broken
	case key == "message":
		against = failureWords.has(said[0])
	case vocabulary("ready healthy synced initialized provisioned accepted").has(last):
		against = value == false
	}
	if !against {
		return ""
	}
	return fmt.Sprintf("its %s is %q", key, text)
}

func namesError(words []string) bool {
	name := strings.TrimSuffix(strings.TrimSuffix(strings.Join(words, ""), "message"), "reason")
	return strings.HasSuffix(name, "error") || strings.HasSuffix(name, "errors") || name == "failure" || name == "failed"
}

// partFinding reads a part that reports for itself, in a status with no conditions.
func (s status) partFinding(key string) string {
	if len(s.conditions) > 0 {
		return ""
	}
	part := object.Map(s.fields, key)
	for _, name := range []string{"phase", "state", "status", "health"} {
		if value := object.Text(part, name); meaningOf(wordsOf(value)) >= busy {
			return fmt.Sprintf("its %s.%s is %q", key, name, value)
		}
	}
	return prefixed("in its "+key+", ", readConditions(part, s.object.GetGeneration()).finding(false))
}
