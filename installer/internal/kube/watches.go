package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/getdeck/deck/installer/internal/object"
)

// Watches keeps the latest state of whatever it has been asked about. Asking never blocks: the first question
// about a query starts its watch.
//
// Informers would do, but for three things: they hide a Forbidden, wait up to 30 s to reconnect, and are polled for their first list.
type Watches struct {
	// Signal holds a value whenever Changes has something to say.
	Signal chan struct{}

	ctx    context.Context
	client *Client

	mutex   sync.Mutex
	sets    map[Query]*set
	changes Changes
}

// Changes is what happened since it was last asked for.
type Changes struct {
	Keys map[object.Key]bool
	// Listed says that some query has had a fresh list.
	Listed bool
}

// set is the state of one query.
type set struct {
	objects        map[string]Seen
	loaded, denied bool
	// listed is closed when loaded is set.
	listed chan struct{}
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

// Watch returns an empty set of watches, which end with ctx.
func (c *Client) Watch(ctx context.Context) *Watches {
	return &Watches{Signal: make(chan struct{}, 1), ctx: ctx, client: c, sets: map[Query]*set{}}
}

// Await returns when done is true of the watches that it uses, or ctx ends.
func (c *Client) Await(ctx context.Context, done func(*Watches) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for w := c.Watch(ctx); !done(w); w.Changes() {
		select {
		case <-w.Signal:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Changes returns what has changed, and starts afresh.
func (w *Watches) Changes() Changes {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	changes := w.changes
	w.changes = Changes{}
	return changes
}

// set must be called with the mutex held.
func (w *Watches) set(q Query) *set {
	s := w.sets[q]
	if s == nil {
		s = &set{objects: map[string]Seen{}, listed: make(chan struct{})}
		w.sets[q] = s
		go w.follow(q, s)
	}
	return s
}

// Ready starts a query's watch, and blocks until its first list has arrived or ctx ends.
func (w *Watches) Ready(ctx context.Context, q Query) {
	w.mutex.Lock()
	s := w.set(q)
	w.mutex.Unlock()
	select {
	case <-s.listed:
	case <-ctx.Done():
	}
}

// Get returns one of the objects that a query picks.
func (w *Watches) Get(q Query, name string) Seen {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	s := w.set(q)
	if s.denied && name != "" && q.Name == "" && q.Labels == "" {
		// A user who may not list may still be allowed this one object.
		q.Name = name
		s = w.set(q)
	}
	seen := s.objects[name]
	seen.Loading, seen.Denied = !s.loaded, s.denied
	return seen
}

// List returns the objects that a query picks, in name order, and whether that is known yet.
func (w *Watches) List(q Query) ([]*object.Object, Seen) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	s := w.set(q)
	var objects []*object.Object
	for seen := range maps.Values(s.objects) {
		if seen.Exists() {
			objects = append(objects, seen.Object)
		}
	}
	slices.SortFunc(objects, func(a, b *object.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects, Seen{Loading: !s.loaded, Denied: s.denied}
}

func (w *Watches) update(change func()) {
	w.mutex.Lock()
	if w.changes.Keys == nil {
		w.changes.Keys = map[object.Key]bool{}
	}
	change()
	w.mutex.Unlock()
	select {
	case w.Signal <- struct{}{}:
	default:
	}
}

// record must be called within update.
func (w *Watches) record(s *set, o *object.Object, gone bool) {
	// These two make up most of an object, and nothing here reads them.
	delete(object.Map(o.Object, "metadata"), "managedFields")
	if key := object.KeyOf(o); key.GroupKind == object.CRD {
		for _, version := range object.Maps(o.Object, "spec", "versions") {
			delete(version, "schema")
		}
	}
	s.objects[o.GetName()], w.changes.Keys[object.KeyOf(o)] = Seen{Object: o, Gone: gone}, true
}

// follow lists and then watches, again and again. Where watching isn't allowed, that comes to polling.
func (w *Watches) follow(q Query, s *set) {
	for pause := (Backoff{}); w.ctx.Err() == nil; {
		began := time.Now()
		objects, version, err := w.client.list(w.ctx, w.client.direct, q)
		denied := cannotRead(err)
		if denied && q.Name != "" {
			var o *object.Object
			if o, err = w.client.Get(w.ctx, object.Named(q.Kind, q.Namespace, q.Name)); err == nil {
				objects = []*object.Object{o}
			}
			denied = cannotRead(err)
		}
		if err == nil || denied || apierrors.IsNotFound(err) {
			w.replace(s, objects, denied)
		}
		if version != "" {
			w.stream(q, s, version)
		}
		if time.Since(began) > 5*time.Second {
			pause = Backoff{}
		}
		select {
		case <-time.After(pause.Next()):
		case <-w.ctx.Done():
		}
	}
}

func (w *Watches) replace(s *set, objects []*object.Object, denied bool) {
	if s.loaded && s.denied && denied {
		return
	}
	w.update(func() {
		for name, seen := range s.objects {
			s.objects[name] = Seen{Object: seen.Object, Gone: true}
		}
		for _, o := range objects {
			w.record(s, o, false)
		}
		if !s.loaded {
			close(s.listed)
		}
		s.loaded, s.denied, w.changes.Listed = true, denied, true
	})
}

func (w *Watches) stream(q Query, s *set, version string) {
	r, err := w.client.Require(q.Kind)
	if err != nil {
		return
	}
	body, err := q.request(w.client.direct, r).Param("watch", "true").Param("resourceVersion", version).Stream(w.ctx)
	if err != nil {
		return
	}
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if decoder.Decode(&event) != nil || event.Type == watch.Error {
			return
		}
		if o, err := r.object(event.Object); err == nil && event.Type != watch.Bookmark {
			w.update(func() { w.record(s, o, event.Type == watch.Deleted) })
		}
	}
}

// Loading reports whether any query still awaits its first list.
func (w *Watches) Loading() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, s := range w.sets {
		if !s.loaded {
			return true
		}
	}
	return false
}
