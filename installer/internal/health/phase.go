package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

const (
	// phaseNames end the name of a field that holds a phase, as in phase, currentState and jobStatus.
	phaseNames vocabulary = `phase state status health stage result`
	// otherTimes begin the name of a field that isn't about the present.
	otherTimes vocabulary = `last previous prev old desired target next requested initial`
)

// phase is a field that sums up an object, or a part of it, in a word.
type phase struct {
	path, value string
	// main says that it speaks for the whole object.
	main bool
}

// phases finds them at the top of the status, and one level down under such a name, as in health.status.
func (s status) phases() []phase {
	var found []phase
	for _, key := range slices.Sorted(maps.Keys(s.fields)) {
		if !namesPhase(key) {
			continue
		}
		main := phaseNames.has(strings.TrimPrefix(strings.ToLower(key), "current"))
		if value := object.Text(s.fields, key); value != "" {
			found = append(found, phase{key, value, main})
		}
		inner := object.Map(s.fields, key)
		for _, name := range slices.Sorted(maps.Keys(inner)) {
			if value := object.Text(inner, name); value != "" && namesPhase(name) {
				found = append(found, phase{key + "." + name, value, main && phaseNames.has(name)})
			}
		}
	}
	return found
}

func namesPhase(key string) bool {
	words := wordsOf(key)
	return len(words) > 0 && phaseNames.has(words[len(words)-1]) && !otherTimes.has(words[0])
}

func (s status) hasGoodPhase() bool {
	return slices.ContainsFunc(s.phases(), func(p phase) bool { return p.main && phaseMeaning(p.value) == good })
}

// claimsHealth reports whether the object as a whole says that it is well, or at rest on purpose.
func (s status) claimsHealth() bool {
	isIdle := slices.ContainsFunc(s.phases(), func(p phase) bool { return idleWords.has(strings.ToLower(p.value)) })
	return s.conditions.summary() != nil || s.hasGoodPhase() || isIdle
}

func (s status) phaseFinding() string {
	partsCount := !s.claimsHealth()
	hasSummary := s.conditions.summary() != nil
	for _, p := range s.phases() {
		said := phaseMeaning(p.value)
		if hasSummary && meaningOf(wordsOf(p.value)) == neutral && !strings.EqualFold(p.path, "health") {
			continue // a guess at an unknown word doesn't outweigh a condition
		}
		if said >= busy && (p.main || partsCount) {
			detail := cmp.Or(object.Text(s.fields, "message"), object.Text(s.fields, "reason"), object.Text(s.fields, "description"))
			return fmt.Sprintf("its %s is %q", p.path, p.value) + prefixed(": ", detail)
		}
	}
	return ""
}

// flagFinding reads booleans such as ready.
func (s status) flagFinding() string {
	for _, key := range []string{"ready", "isReady", "readyToUse", "healthy", "available", "synced", "valid"} {
		if strings.EqualFold(scalar(s.fields[key]), "false") {
			return "its " + key + " is false" + prefixed(": ", object.Text(s.fields, "message"))
		}
	}
	return ""
}
