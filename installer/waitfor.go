package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/suggest"
)

// unmetWait is an entry of waitFor that doesn't hold. Its WaitFor is nil if all do.
type unmetWait struct {
	*deckfile.WaitFor
	index int
	// seen completes a sentence that begins with the entry.
	seen string
	// about is the object that falls short, if one exists.
	about object.Key
	// behind is the deck's own item that hasn't been written yet, or has failed.
	behind *item
}

func (r *run) waitForHolds(s *source) bool {
	s.unmet, s.skippedWaits = unmetWait{}, nil
	for i := range s.WaitFor {
		// Every entry is looked at, so that all watches and probes run side by side.
		if unmet := r.checkWait(s, i); unmet.seen != "" && s.unmet.WaitFor == nil {
			unmet.WaitFor, unmet.index = &s.WaitFor[i], i
			s.unmet = unmet
		}
	}
	return s.unmet.WaitFor == nil
}

func (r *run) checkWait(s *source, index int) unmetWait {
	w := s.WaitFor[index]
	if w.Resource == "" {
		return r.checkAddress(s, index)
	}
	resource, found := r.client.Find(w.Resource)
	if !found {
		r.watches.Get(kube.Query{Kind: object.CRD}, "") // a new CRD is news, which brings the probe forward
		r.probe(probeKey{"type", w.Resource}, func(ctx context.Context) error {
			err := r.client.Refresh(ctx)
			if _, found := r.client.Find(w.Resource); !found {
				return errors.Join(err, errors.New("not served"))
			}
			return nil
		})
		var names []string
		for _, known := range r.client.All() {
			names = append(names, strings.ToLower(known.Kind))
		}
		return unmetWait{seen: strings.TrimSuffix(fmt.Sprintf("is of a type that the cluster doesn't serve.%s", suggest.Hint(w.Resource, names)), ".")}
	}
	key := r.client.Resolve(object.Named(resource.GroupKind(), w.Namespace, w.Name))
	if r.cluster.NoPods && (needsPods(key) || r.comesFromPod(s, index, key)) {
		s.skippedWaits = append(s.skippedWaits, "waitFor "+w.String())
		return unmetWait{}
	}
	// What the watch shows of the deck's own object may be from before this run changed it.
	written := map[string]string{}
	for _, n := range s.Targets[index] {
		it := r.items[n.ID]
		if it.state != applied && !r.observing && (it.sources[0].started || it.sources[0].Index < s.Index) {
			return unmetWait{seen: "isn't applied yet", behind: it}
		} else if it.GroupKind == object.Job && key.GroupKind == object.Job && it.status.Ready && w.Name != "" && w.JSONPath == "" && isComplete(w) {
			return unmetWait{} // it may have been cleaned up since
		} else if it.GroupKind == key.GroupKind {
			written[it.Name] = it.resourceVersion
		}
	}
	objects, seen := r.watches.List(kube.Query{Kind: key.GroupKind, Namespace: key.Namespace, Name: w.Name, Labels: w.Selector})
	if w.Selector != "" {
		objects = slices.DeleteFunc(objects, func(o *object.Object) bool { return o.GetDeletionTimestamp() != nil })
	}
	switch {
	case seen.Denied:
		r.fail(s, fmt.Sprintf("source %q failed", s.Name), trail{lines: []string{fmt.Sprintf("waitFor %s can't be checked: you may not read %s", w, resource.Plural)}})
		return unmetWait{seen: "can't be read"}
	case seen.Loading:
		return unmetWait{seen: "hasn't been seen yet"}
	case len(objects) == 0:
		return unmetWait{seen: r.absence(key, w)}
	}
	for _, o := range objects {
		unmet := unmetWait{about: object.KeyOf(o), seen: "hasn't been seen yet"}
		if (kube.Seen{Object: o}).Reflects(written[o.GetName()]) {
			unmet.seen = r.shortfall(s, w, o)
		}
		if unmet.seen != "" && w.Selector != "" {
			unmet.seen = fmt.Sprintf("has %s, which %s", unmet.about, unmet.seen)
		}
		if unmet.seen != "" {
			return unmet
		}
	}
	return unmetWait{}
}

func isComplete(w deckfile.WaitFor) bool {
	return w.Condition == "" || strings.EqualFold(w.Condition, "Complete") && strings.EqualFold(w.ConditionStatus, "True")
}

// comesFromPod reports whether the object is one that a controller of the deck would produce, or that is skipped.
func (r *run) comesFromPod(s *source, index int, key object.Key) bool {
	return slices.ContainsFunc(s.Targets[index], func(n *plan.Node) bool {
		return n.Skipped != "" || n.GroupKind != key.GroupKind || r.items[n.ID].unchecked
	})
}

func (r *run) absence(key object.Key, w deckfile.WaitFor) string {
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
	for _, n := range r.order.Nodes {
		if n.GroupKind == key.GroupKind && n.Name == key.Name && n.Namespace != key.Namespace && key.Namespace != "" {
			return fmt.Sprintf("%s. The deck has one in %s: add namespace: %[2]s", text, n.Namespace)
		} else if n.GroupKind == key.GroupKind && n.Name != key.Name {
			names = append(names, n.Name)
		}
	}
	return strings.TrimSuffix(text+"."+suggest.Hint(key.Name, names[:min(len(names), 200)]), ".")
}

// shortfall says how an object falls short of an entry, with the value last seen, or returns "".
func (r *run) shortfall(s *source, w deckfile.WaitFor, o *object.Object) string {
	status, _, _ := r.statusOf(o)
	if status.Failed && w.JSONPath == "" && isComplete(w) && w.Name != "" && !r.observing {
		key := object.KeyOf(o)
		r.fail(s, fmt.Sprintf("source %q failed", s.Name), r.objectTrail(key, fmt.Sprintf("waitFor %s can't hold: %s %s", w, key, status.Reason)))
	}
	if w.Condition != "" {
		switch c := object.FindCondition(o, w.Condition); {
		case c.Status == "":
			return fmt.Sprintf("has no %s condition yet", w.Condition)
		case c.Stale:
			return "has changed, and its controller hasn't caught up"
		case !strings.EqualFold(c.Status, w.ConditionStatus):
			return strings.TrimSuffix(fmt.Sprintf("was last seen as %s=%s: %s", w.Condition, c.Status, cmp.Or(c.Message, c.Reason)), ": ")
		}
	}
	if w.JSONPath != "" {
		var text strings.Builder
		path := jsonpath.New("").AllowMissingKeys(true)
		err := errors.Join(path.Parse(w.JSONPath), path.Execute(&text, o.Object))
		switch got := text.String(); {
		case err == nil && (w.Value == nil && got != "" || w.Value != nil && got == *w.Value):
		case got == "":
			return "has no value there yet"
		case object.KeyOf(o).GroupKind == object.Secret || w.Value == nil:
			return "has another value there"
		default:
			return fmt.Sprintf("was last seen as %.200q, not %q", got, *w.Value)
		}
	}
	if w.Condition == "" && w.JSONPath == "" && !status.Ready {
		return status.Reason
	}
	return ""
}
