package kube

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/getdeck/deck/installer/internal/object"
)

// Watch reports what a query picks, and each change to that, until ctx ends. Where watching isn't allowed, it polls.
func (c *Client) Watch(ctx context.Context, q Query, report func(Update)) {
	w := &relay{client: c, query: q, report: report}
	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	// The reflector's complaints are all of things that it then tries again.
	silent := logr.Discard()
	options := cache.ReflectorOptions{Name: q.Kind.String(), Logger: &silent, Backoff: new(NewBackoff())}
	reflector := cache.NewReflectorWithOptions(listFirst{source}, &object.Object{}, w, options)
	reflector.RunWithContext(logr.NewContext(ctx, silent))
}

// Watcher is a view with the watches that feed it, for a caller that waits for one thing at a time.
type Watcher struct {
	client  *Client
	view    View
	updates chan Update
}

// NewWatcher returns a watcher that watches nothing yet.
func (c *Client) NewWatcher() *Watcher { return &Watcher{client: c, updates: make(chan Update)} }

// Await returns when done is true of the view, or ctx ends. Whatever done asks about is watched until ctx ends.
func (w *Watcher) Await(ctx context.Context, done func(*View) bool) error {
	report := func(update Update) {
		select {
		case w.updates <- update:
		case <-ctx.Done():
		}
	}
	for !done(&w.view) {
		for _, q := range w.view.Unwatched() {
			go w.client.Watch(ctx, q, report)
		}
		select {
		case update := <-w.updates:
			w.view.Apply(update)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Await returns when done is true of the objects that it asks about, or ctx ends.
func (c *Client) Await(ctx context.Context, done func(*View) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.NewWatcher().Await(ctx, done)
}

// listFirst turns streaming lists off: they have no fallback to a get, and fail with etcd 3.4.
type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }

// relay is both ends of a reflector: it reads from the server, and passes on what a store would keep.
type relay struct {
	client *Client
	query  Query
	report func(Update)
	// denied is whether the latest list was refused, and toldDenied whether the latest report said so.
	denied     atomic.Bool
	toldDenied bool
}

// list ignores the reflector's options, which would accept a stale answer from the server's cache.
func (w *relay) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	q := w.query
	list, err := w.client.list(ctx, w.client.direct, q)
	if cannotRead(err) && q.Name != "" {
		var o *object.Object
		if o, err = w.client.Get(ctx, object.Named(q.Kind, q.Namespace, q.Name)); err == nil {
			list = &unstructured.UnstructuredList{Items: []object.Object{*o}}
		}
	}
	w.denied.Store(cannotRead(err))
	if cannotRead(err) || apierrors.IsNotFound(err) {
		return &unstructured.UnstructuredList{}, nil
	}
	return list, err
}

func (w *relay) watch(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
	if from.ResourceVersion == "" {
		return nil, errors.New("there is no list to watch from")
	}
	r, err := w.client.Kinds().Require(w.query.Kind)
	if err != nil {
		return nil, err
	}
	options := w.query.options()
	options.ResourceVersion = from.ResourceVersion
	options.TimeoutSeconds = from.TimeoutSeconds
	options.AllowWatchBookmarks = from.AllowWatchBookmarks
	return w.client.direct.objectsOf(r, w.query.Namespace).Watch(ctx, options)
}

func (w *relay) Add(o any) error    { return w.send(Update{}, o) }
func (w *relay) Update(o any) error { return w.send(Update{}, o) }
func (w *relay) Delete(o any) error { return w.send(Update{Gone: true}, o) }
func (w *relay) Resync() error      { return nil }

func (w *relay) Replace(objects []any, _ string) error {
	denied := w.denied.Load()
	if denied && w.toldDenied {
		return nil
	}
	w.toldDenied = denied
	return w.send(Update{Listed: true, Denied: denied}, objects...)
}

func (w *relay) send(update Update, objects ...any) error {
	update.Query = w.query
	for _, item := range objects {
		o := item.(*object.Object) // the reflector passes on no other type
		trim(o)
		update.Objects = append(update.Objects, o)
	}
	w.report(update)
	return nil
}

// trim drops the two fields that make up most of an object, and that nothing reads from a watch.
func trim(o *object.Object) {
	delete(object.Map(o.Object, "metadata"), "managedFields")
	if object.KeyOf(o).GroupKind == object.CRD {
		for _, version := range object.Maps(o.Object, "spec", "versions") {
			delete(version, "schema")
		}
	}
}
