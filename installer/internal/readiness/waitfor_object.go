package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/expression"
)

// checkObject says whether one of the objects that an entry of waitFor picks is as the entry asks.
func (f *Facts) checkObject(w Wait, o *object.Object, s Subject) Shortfall {
	short := Shortfall{About: s.Key, Reason: notSeen}
	if (kube.Seen{Object: o}).Reflects(s.ResourceVersion) {
		short = f.checkSeenObject(w, o, s)
	}
	if short.Reason != "" && w.Selector != "" {
		short.Reason = fmt.Sprintf("has %s, which %s", s.Key, short.Reason)
	}
	return short
}

func (f *Facts) checkSeenObject(w Wait, o *object.Object, s Subject) Shortfall {
	verdict := f.statusOf(o, s)
	short := Shortfall{About: s.Key, RecheckAt: verdict.RecheckAt}
	short.Reason = cmp.Or(w.conditionShortfall(o), w.valueShortfall(o), f.expressionShortfall(w, o))
	switch {
	case w.asksForReadiness() && !verdict.Ready:
		short.Reason = verdict.Reason
		short.Hint = verdict.Hint
	case verdict.Outdated, verdict.Unseen && !verdict.Ready && w.asksForHealth():
		short.Reason = verdict.Reason
	}
	if verdict.Culprit.Name != "" {
		short.About = verdict.Culprit
		short.OnBehalf = true
	}
	if verdict.Failed && w.asksForCompletion() {
		short.Hopeless = fmt.Sprintf("can't hold: %s %s", s.Key, verdict.Reason)
	}
	if w.shouldGoOnHolding(o) {
		short.SteadyAt = verdict.SteadyAt
	}
	return short
}

// shouldGoOnHolding reports whether an entry asks for an object to be up, and wouldn't be let down by its normal end.
func (w Wait) shouldGoOnHolding(o *object.Object) bool {
	if !object.IsWorkload(object.KeyOf(o).GroupKind) || object.KeepsRunning(o) {
		return w.asksForHealth()
	}
	// A pod that has succeeded is still ready, but a Job's may be cleaned up.
	return w.asksForReadiness() && len(o.GetOwnerReferences()) == 0
}

func (w Wait) conditionShortfall(o *object.Object) string {
	if w.Condition == "" {
		return ""
	}
	switch c := object.FindCondition(o, w.Condition); {
	case c.Status == "":
		return fmt.Sprintf("has no %s condition yet", w.Condition)
	case c.Stale:
		return "has changed, and its controller hasn't caught up"
	case !strings.EqualFold(c.Status, w.ConditionStatus):
		return strings.TrimSuffix(fmt.Sprintf("was last seen as %s=%s: %s", w.Condition, c.Status, cmp.Or(c.Message, c.Reason)), ": ")
	}
	return ""
}

func (w Wait) valueShortfall(o *object.Object) string {
	if w.JSONPath == "" {
		return ""
	}
	var text strings.Builder
	path := jsonpath.New("").AllowMissingKeys(true)
	err := errors.Join(path.Parse(w.JSONPath), path.Execute(&text, o.Object))
	got := text.String()
	matches := w.Value == nil && got != "" || w.Value != nil && got == *w.Value
	switch {
	case err == nil && matches:
		return ""
	case got == "":
		return "has no value there yet"
	case object.KeyOf(o).GroupKind == object.Secret || w.Value == nil:
		return "has another value there"
	}
	return fmt.Sprintf("was last seen as %.200q, not %q", got, *w.Value)
}

func (f *Facts) expressionShortfall(w Wait, o *object.Object) string {
	if w.Expression == "" {
		return ""
	}
	compiled, err := f.compile(w.Expression)
	holds := false
	if err == nil {
		holds, err = compiled.Bool(o.Object)
	}
	switch {
	case holds:
		return ""
	case err == nil:
		return "isn't true yet"
	}
	return "isn't true yet: " + err.Error()
}

// compile compiles each expression once.
func (f *Facts) compile(text string) (*expression.Expression, error) {
	if compiled := f.expressions[text]; compiled != nil {
		return compiled, nil
	}
	compiled, err := expression.Compile(text)
	if f.expressions == nil {
		f.expressions = map[string]*expression.Expression{}
	}
	f.expressions[text] = compiled
	return compiled, err
}
