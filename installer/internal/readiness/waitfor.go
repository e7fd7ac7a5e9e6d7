package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/suggest"
)

// Wait is an entry of a source's waitFor.
type Wait struct {
	deckfile.WaitFor
	Source string
	// Targets holds those of the deck's own objects that it refers to, or that will produce what it refers to.
	Targets []Target
}

// Target is one of the deck's own objects, with how far this run has brought it.
type Target struct {
	Subject
	Verdict
	// Due says that the run has yet to write it, so that what a watch shows is from before.
	Due bool
	// Skipped says that it is never written, since no pod runs.
	Skipped bool
}

// Shortfall is how an entry of waitFor falls short. Its Reason is empty if the entry holds.
type Shortfall struct {
	// Reason completes a sentence that begins with the entry.
	Reason string
	// Hopeless, if set, completes another that says why waiting can't help.
	Hopeless string
	// About is the object that falls short, if one exists.
	About object.Key
	// Due says that a target has to be written first.
	Due bool
	// Skipped says that the entry counts as holding only because no pod runs.
	Skipped bool
}

// CheckWait says whether an entry of waitFor holds.
func (f *Facts) CheckWait(w Wait) Shortfall {
	if w.Resource == "" {
		return f.checkAddress(w)
	}
	resource, found := f.Kinds.Find(w.Resource)
	if !found {
		f.awaitKinds(TypeServed{w.Resource})
		return Shortfall{Reason: f.unservedType(w.Resource)}
	}
	key := f.Kinds.Resolve(object.Named(resource.GroupKind(), w.Namespace, w.Name))
	// A target of another kind is one whose controller would produce the object.
	comesFromPod := func(t Target) bool { return t.Skipped || t.Unchecked || t.GroupKind != key.GroupKind }
	if f.NoPods && (needsPods(key) || slices.ContainsFunc(w.Targets, comesFromPod)) {
		return Shortfall{Skipped: true}
	}
	written := map[string]string{}
	for _, t := range w.Targets {
		switch {
		case t.Due:
			return Shortfall{Reason: "isn't applied yet", Due: true}
		case t.GroupKind != key.GroupKind:
		case t.GroupKind == object.Job && t.Ready && w.asksForCompletion():
			return Shortfall{} // it may have been cleaned up since
		default:
			written[t.Name] = t.ResourceVersion
		}
	}

	objects, seen := f.view.List(kube.Query{Kind: key.GroupKind, Namespace: key.Namespace, Name: w.Name, Labels: w.Selector})
	if w.Selector != "" {
		objects = slices.DeleteFunc(objects, func(o *object.Object) bool { return o.GetDeletionTimestamp() != nil })
	}
	switch {
	case seen.Denied:
		return Shortfall{Reason: "can't be read", Hopeless: "can't be checked: you may not read " + resource.Plural}
	case seen.Loading:
		return Shortfall{Reason: notSeen}
	case len(objects) == 0:
		return Shortfall{Reason: f.absence(key, w)}
	}
	for _, o := range objects {
		if short := f.checkObject(w, o, written[o.GetName()]); short.Reason != "" {
			return short
		}
	}
	return Shortfall{}
}

// asksForCompletion reports whether the entry names one object, and asks no more of it than to be ready or complete.
func (w Wait) asksForCompletion() bool {
	complete := strings.EqualFold(w.Condition, "Complete") && strings.EqualFold(w.ConditionStatus, "True")
	return w.Name != "" && w.JSONPath == "" && (w.Condition == "" || complete)
}

func (f *Facts) checkObject(w Wait, o *object.Object, resourceVersion string) Shortfall {
	short := Shortfall{About: object.KeyOf(o), Reason: notSeen}
	if (kube.Seen{Object: o}).Reflects(resourceVersion) {
		status := f.statusOf(o)
		short.Reason = cmp.Or(w.conditionShortfall(o), w.valueShortfall(o))
		if w.Condition == "" && w.JSONPath == "" && !status.Ready {
			short.Reason = status.Reason
		}
		if status.Failed && w.asksForCompletion() {
			short.Hopeless = fmt.Sprintf("can't hold: %s %s", short.About, status.Reason)
		}
	}
	if short.Reason != "" && w.Selector != "" {
		short.Reason = fmt.Sprintf("has %s, which %s", short.About, short.Reason)
	}
	return short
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

func (f *Facts) unservedType(name string) string {
	var known []string
	for _, resource := range f.Kinds.All() {
		known = append(known, strings.ToLower(resource.Kind))
	}
	return strings.TrimSuffix("is of a type that the cluster doesn't serve."+suggest.Hint(name, known), ".")
}

// absence says that nothing is there, and what of the deck's may have been meant.
func (f *Facts) absence(key object.Key, w Wait) string {
	const mostCompared = 200
	text := "doesn't exist"
	if w.Selector != "" {
		text = "matches nothing"
	}
	if key.Namespace != "" {
		text += " in namespace " + key.Namespace
	}
	if w.Name == "" {
		return text
	}
	var names []string
	for _, planned := range f.Planned {
		switch {
		case planned.GroupKind != key.GroupKind:
		case planned.Name != key.Name:
			names = append(names, planned.Name)
		case planned.Namespace != key.Namespace && key.Namespace != "":
			return fmt.Sprintf("%s. The deck has one in %s: add namespace: %[2]s", text, planned.Namespace)
		}
	}
	return strings.TrimSuffix(text+"."+suggest.Hint(key.Name, names[:min(len(names), mostCompared)]), ".")
}
