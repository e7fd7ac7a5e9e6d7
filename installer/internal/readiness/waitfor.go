package readiness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// OnBehalf says that About is a workload which an operator runs for the entry's object.
	OnBehalf bool
	// Hint says how to have the object judged otherwise, if it is held back on a guess.
	Hint string
	// Due says that a target has to be written first.
	Due bool
	// Skipped says that the entry counts as holding only because no pod runs.
	Skipped bool
	// RecheckAt, if not zero, is when the entry may come to hold by itself.
	RecheckAt time.Time
	// SteadyAt, if not zero, says that the entry holds by new containers, and when those can be trusted.
	SteadyAt time.Time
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
	written := map[string]Subject{}
	for _, t := range w.Targets {
		switch {
		case t.Due:
			return Shortfall{Reason: "isn't applied yet", Due: true}
		case t.GroupKind != key.GroupKind:
		case t.GroupKind == object.Job && t.Ready && w.asksForCompletion():
			return Shortfall{} // it may have been cleaned up since
		default:
			written[t.Name] = t.Subject
		}
	}

	objects, seen := f.view.List(kube.Query{Kind: key.GroupKind, Namespace: key.Namespace, Name: w.Name, Labels: w.Selector})
	objects = slices.DeleteFunc(objects, func(o *object.Object) bool { return f.isOfEarlierJob(w, o) })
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
	var steadyAt time.Time
	for _, o := range objects {
		subject := written[o.GetName()]
		subject.Key = object.KeyOf(o)
		short := f.checkObject(w, o, subject)
		if short.Reason != "" {
			return short
		}
		steadyAt = later(steadyAt, short.SteadyAt)
	}
	short := f.checkRollouts(w, key.GroupKind == object.Pod)
	short.SteadyAt = steadyAt
	return short
}

// checkRollouts keeps an entry from being met by pods that the deck's workloads are about to replace, or by the first
// few of those that they are about to have.
func (f *Facts) checkRollouts(w Wait, onPods bool) Shortfall {
	for _, t := range w.Targets {
		if !object.RollsOut(t.GroupKind) {
			continue
		}
		seen := f.view.Get(kube.Siblings(t.Key), t.Name)
		needsAllPods := onPods && w.Selector != "" && w.asksForHealth()
		switch {
		case seen.Denied:
		case !seen.Reflects(t.ResourceVersion):
			return Shortfall{Reason: notSeen}
		case object.HasOldPods(seen.Object):
			return Shortfall{Reason: fmt.Sprintf("waits for %s to replace its old pods", t.Key), About: t.Key}
		case needsAllPods && !t.Ready:
			return Shortfall{Reason: fmt.Sprintf("waits for %s, which %s", t.Key, t.Reason), About: t.Key}
		}
	}
	return Shortfall{}
}

// isOfEarlierJob reports whether an object is a pod that is left from an earlier run of one of the entry's Jobs.
func (f *Facts) isOfEarlierJob(w Wait, o *object.Object) bool {
	owner := metav1.GetControllerOf(o)
	if owner == nil || owner.Kind != object.Job.Kind {
		return false
	}
	return slices.ContainsFunc(w.Targets, func(t Target) bool {
		if t.GroupKind != object.Job || t.Name != owner.Name {
			return false
		}
		job := f.view.Get(kube.Siblings(t.Key), t.Name)
		return !job.Denied && (!job.Reflects(t.ResourceVersion) || job.Object.GetUID() != owner.UID)
	})
}

// asksForReadiness reports whether the entry has no test of its own.
func (w Wait) asksForReadiness() bool {
	return w.Condition == "" && w.JSONPath == "" && w.Expression == ""
}

// asksFor reports whether the entry's only test is that a condition is true.
func (w Wait) asksFor(condition string) bool {
	return strings.EqualFold(w.Condition, condition) && strings.EqualFold(w.ConditionStatus, "True") && w.JSONPath == "" && w.Expression == ""
}

// asksForHealth reports whether the entry asks for its objects to be up, which they are then meant to stay.
func (w Wait) asksForHealth() bool {
	return w.asksForReadiness() || w.asksFor("Ready") || w.asksFor("Available")
}

// asksForCompletion reports whether the entry names one object, and asks no more of it than to be ready or complete.
func (w Wait) asksForCompletion() bool {
	return w.Name != "" && (w.asksForReadiness() || w.asksFor("Complete"))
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
