package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/expression"
)

// rule is a written rule, the Deckfile's or deck's own.
type rule struct {
	deckfile.ReadinessRule
	isOwn bool
	// compiled holds each of its expressions by its text.
	compiled map[string]func() (*expression.Expression, error)
}

func newRule(written deckfile.ReadinessRule, isOwn bool) *rule {
	r := &rule{written, isOwn, map[string]func() (*expression.Expression, error){}}
	for _, text := range append([]string{r.Ready, r.Failed, r.Message}, r.Secrets...) {
		r.compiled[text] = sync.OnceValues(func() (*expression.Expression, error) { return expression.Compile(text) })
	}
	return r
}

// evaluate gives the zero value for an expression that the rule doesn't have.
func evaluate[T any](r *rule, text string, as func(*expression.Expression, map[string]any) (T, error), fields map[string]any) (T, error) {
	var zero T
	if text == "" {
		return zero, nil
	}
	compiled, err := r.compiled[text]()
	if err != nil {
		return zero, err
	}
	return as(compiled, fields)
}

func (r *rule) holds(text string, fields map[string]any) (bool, error) {
	return evaluate(r, text, (*expression.Expression).Bool, fields)
}

// isFault tells a rule that is at fault from an object that doesn't have a field yet.
func isFault(err error) bool { return err != nil && !expression.IsMissing(err) }

func (r *rule) judge(o *object.Object) object.Status {
	s := readStatus(o)
	if s.isStale() && r.needsFreshStatus(o) {
		return object.Status{Reason: s.staleReason()}
	}
	failed, err := r.holds(r.Failed, o.Object)
	if isFault(err) {
		return r.unusable("failed", err)
	}
	if failed {
		return object.Status{Failed: true, Reason: "failed: " + r.explain(s, r.Failed+" is true")}
	}
	ready, err := r.holds(r.Ready, o.Object)
	switch {
	case isFault(err):
		return r.unusable("ready", err)
	case ready:
		return object.Status{Ready: true}
	case len(s.fields) == 0:
		return object.Status{Reason: "has no status yet"}
	case err != nil && !r.isOwn:
		return object.Status{Reason: "isn't ready: " + r.explain(s, fmt.Sprintf("%s isn't true, since %v", r.Ready, err))}
	}
	return object.Status{Reason: "isn't ready: " + r.explain(s, r.Ready+" isn't true")}
}

// needsFreshStatus reports whether a status of an earlier generation would mislead the rule. It wouldn't if the rule
// looks at generations itself, or holds with no status at all, as for a suspended object.
func (r *rule) needsFreshStatus(o *object.Object) bool {
	if strings.Contains(r.Ready, "observedGeneration") {
		return false
	}
	manifest := maps.Clone(o.Object)
	delete(manifest, "status")
	ready, _ := r.holds(r.Ready, manifest)
	return !ready
}

// explain gives the rule's message. Without one it gives what the general rule finds, and the outcome of the rule's
// expression. For deck's own rules, which the reader didn't write, that outcome is the last resort.
func (r *rule) explain(s status, outcome string) string {
	message, err := evaluate(r, r.Message, (*expression.Expression).Text, s.object.Object)
	switch {
	case isFault(err) && !r.isOwn:
		return fmt.Sprintf("%s, and message in the rule at %s can't be evaluated: %v", oneLine(outcome), r.Pos, err)
	case message != "":
		return oneLine(message)
	case r.isOwn:
		return oneLine(cmp.Or(s.finding(), outcome))
	}
	return oneLine(outcome) + prefixed("; ", oneLine(s.finding()))
}

// unusable doesn't fail the object, since a later status may have the shape that the rule expects.
func (r *rule) unusable(field string, err error) object.Status {
	return object.Status{Reason: fmt.Sprintf("can't be judged by %s in the rule at %s: %v", field, r.Pos, err)}
}

// secrets returns the Secrets that it could name, and the first error.
func (r *rule) secrets(o *object.Object) (keys []object.Key, first error) {
	for _, text := range r.Secrets {
		names, err := evaluate(r, text, (*expression.Expression).Texts, o.Object)
		if first == nil && isFault(err) {
			first = err
		}
		for _, name := range names {
			key := object.Named(object.Secret, o.GetNamespace(), name)
			if namespace, rest, elsewhere := strings.Cut(name, "/"); elsewhere {
				key.Namespace, key.Name = namespace, rest
			}
			if key.Name != "" && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys, first
}
