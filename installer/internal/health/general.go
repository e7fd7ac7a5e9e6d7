package health

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

// status is an object's status, which may have any shape. The general rule reads it by Kubernetes' conventions, and knows no kind.
type status struct {
	object     *object.Object
	fields     map[string]any
	conditions conditions
}

func readStatus(o *object.Object) status {
	fields := object.Map(o.Object, "status")
	if word := object.Text(o.Object, "status"); word != "" {
		fields = map[string]any{"status": word}
	}
	return status{o, fields, readConditions(fields, o.GetGeneration())}
}

// objection completes a sentence that begins with the object, or is empty if nothing speaks against it.
func (s status) objection() string {
	if s.isStale() && !s.isSilent() {
		return s.staleReason()
	}
	return prefixed("isn't ready: ", oneLine(s.finding()))
}

// finding returns the most telling sign that the object isn't ready, or "".
func (s status) finding() string {
	return cmp.Or(s.conditionFinding(), s.parentFinding(), s.phaseFinding(), s.flagFinding(), s.replicaFinding(), s.weakFinding())
}

// isPaused reports whether an object's controller has been told to leave it alone, so that its status won't change.
func (s status) isPaused() bool {
	spec := object.Map(s.object.Object, "spec")
	if slices.ContainsFunc([]string{"suspend", "suspended", "pause", "paused"}, func(key string) bool { return spec[key] == true }) {
		return true
	}
	for key, value := range object.Map(s.object.Object, "metadata", "annotations") {
		if value == "true" && vocabulary("paused pause-reconciliation pause-reconcile").has(path.Base(key)) {
			return true
		}
	}
	return false
}

// isSilent reports whether the status has no more than a CRD's defaults give, such as an observedGeneration of -1.
func (s status) isSilent() bool { return isBlank(s.fields) }

func isBlank(value any) bool {
	isSet := func(item any) bool { return !isBlank(item) }
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), isSet)
	case []any:
		return !slices.ContainsFunc(value, isSet)
	}
	count, isNumber := number(value)
	return isNumber && count <= 0 || value == nil || value == "" || value == false
}

func (s status) isStale() bool { return isBehind(s.fields, s.object.GetGeneration()) }

func (s status) staleReason() string {
	observed, _ := number(s.fields["observedGeneration"])
	if observed < 0 {
		return cmp.Or(prefixed("isn't ready: ", oneLine(s.finding())), "hasn't been taken up by its controller")
	}
	reason := fmt.Sprintf("has changed, and its controller hasn't caught up (generation %d, observedGeneration %d)", s.object.GetGeneration(), observed)
	// Many controllers move observedGeneration only on success, and report the failure meanwhile.
	return reason + prefixed(": ", oneLine(s.finding()))
}

// isBehind reports whether a status or a condition describes an earlier generation. Zero is a field that nobody sets.
func isBehind(fields map[string]any, generation int64) bool {
	observed, _ := number(fields["observedGeneration"])
	return observed != 0 && generation > 0 && observed < generation
}

// number reads a whole number, which some controllers write as text.
func number(value any) (int64, bool) {
	switch value := value.(type) {
	case int64:
		return value, true
	case float64:
		return int64(value), true
	case string:
		parsed, err := strconv.ParseInt(value, 10, 64)
		return parsed, err == nil
	}
	return 0, false
}

// scalar returns text or a boolean as text, and "" for anything else.
func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// maxMessage keeps a stack trace in a status from filling the screen.
const maxMessage = 500

func oneLine(text string) string {
	characters := []rune(strings.Join(strings.Fields(text), " "))
	if len(characters) > maxMessage {
		return string(characters[:maxMessage]) + "..."
	}
	return string(characters)
}
