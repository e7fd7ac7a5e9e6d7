package kube

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/installer/internal/object"
)

// Update is one thing that the watch of a query reports.
type Update struct {
	Query   Query
	Objects []*object.Object
	// Listed says that Objects is all that the query picks now. Each watch begins with a list, and makes
	// another whenever it may have missed something.
	Listed bool
	// Denied comes with an empty list, and says that this user may not look.
	Denied bool
	// Gone says that Objects were deleted, and are in their last state.
	Gone bool
}

// View is the latest state that watches have reported. It does no I/O: a query that it hears for the first time
// reads as loading, and comes out of Unwatched for its owner to watch. Its zero value is ready to use.
type View struct {
	sets      map[Query]*set
	unwatched []Query
}

// set is the state of one query.
type set struct {
	objects        map[types.NamespacedName]Seen
	loaded, denied bool
	// owners is made when it is first asked for, and dropped by each update.
	owners *ownerIndex
}

// Seen is what is known of one object.
type Seen struct {
	// Object is nil if it has never been seen. Nobody may change it.
	Object *object.Object
	// Gone says that Object is its last state before it was deleted.
	Gone bool
	// Loading says that the first list hasn't arrived, and Denied that this user may not look.
	Loading, Denied bool
}

// Exists reports whether the object is there now.
func (s Seen) Exists() bool { return s.Object != nil && !s.Gone }

// Reflects reports whether what is known is at least as new as a write that returned the given resourceVersion.
func (s Seen) Reflects(resourceVersion string) bool {
	if s.Object == nil {
		return false
	}
	// Versions that aren't numbers, as some aggregated APIs have, can't be ordered.
	have, err := strconv.ParseUint(s.Object.GetResourceVersion(), 10, 64)
	want, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return err != nil || have >= want
}

// Apply takes an update in.
func (v *View) Apply(update Update) {
	s := v.set(update.Query)
	s.owners = nil
	if update.Listed {
		for name, seen := range s.objects {
			s.objects[name] = Seen{Object: seen.Object, Gone: true}
		}
		s.loaded = true
		s.denied = update.Denied
	}
	for _, o := range update.Objects {
		s.objects[types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}] = Seen{Object: o, Gone: update.Gone}
	}
}

// Get returns one of the objects that a query picks.
func (v *View) Get(q Query, name string) Seen {
	s := v.set(q)
	if s.denied && name != "" && q.Name == "" && q.Labels == "" {
		// A user who may not list may still be allowed this one object.
		q.Name = name
		s = v.set(q)
	}
	seen := s.objects[types.NamespacedName{Namespace: q.Namespace, Name: name}]
	seen.Loading = !s.loaded
	seen.Denied = s.denied
	return seen
}

// List returns the objects that a query picks, in name order, and whether that is known yet.
func (v *View) List(q Query) ([]*object.Object, Seen) {
	s := v.set(q)
	var objects []*object.Object
	for _, seen := range s.objects {
		if seen.Exists() {
			objects = append(objects, seen.Object)
		}
	}
	slices.SortFunc(objects, func(a, b *object.Object) int {
		return cmp.Or(strings.Compare(a.GetName(), b.GetName()), strings.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	return objects, Seen{Loading: !s.loaded, Denied: s.denied}
}

// Listed reports whether a query has had its first list.
func (v *View) Listed(q Query) bool { return v.set(q).loaded }

// Loading reports whether any query still awaits its first list.
func (v *View) Loading() bool {
	for _, s := range v.sets {
		if !s.loaded {
			return true
		}
	}
	return false
}

// Unwatched returns the queries that are new since it was last called.
func (v *View) Unwatched() []Query {
	queries := v.unwatched
	v.unwatched = nil
	return queries
}

func (v *View) set(q Query) *set {
	if v.sets == nil {
		v.sets = map[Query]*set{}
	}
	if v.sets[q] == nil {
		v.sets[q] = &set{objects: map[types.NamespacedName]Seen{}}
		v.unwatched = append(v.unwatched, q)
	}
	return v.sets[q]
}
