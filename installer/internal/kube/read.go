package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/getdeck/deck/installer/internal/object"
)

// Query picks objects of one resource. Its empty fields pick all.
type Query struct {
	Kind                    schema.GroupKind
	Namespace, Name, Labels string
	Fields                  string
}

// Only returns the query that picks one object.
func Only(key object.Key) Query {
	return Query{Kind: key.GroupKind, Namespace: key.Namespace, Name: key.Name}
}

// Siblings returns the query that picks every object of one's kind and namespace.
func Siblings(key object.Key) Query { return Query{Kind: key.GroupKind, Namespace: key.Namespace} }

func (q Query) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: q.Labels, FieldSelector: q.Fields}
	if q.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", q.Name).String()
	}
	return options
}

// Get reads an object.
func (c *Client) Get(ctx context.Context, key object.Key) (*object.Object, error) {
	r, err := c.Kinds().Require(key.GroupKind)
	if err != nil {
		return nil, err
	}
	return c.retrying.objectsOf(r, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
}

// listable is Require for a list. An aggregated API without one would answer 404, which looks like an empty list.
func (c *Client) listable(kind schema.GroupKind) (Resource, error) {
	r, err := c.Kinds().Require(kind)
	if err == nil && !r.Can("list") {
		err = apierrors.NewMethodNotSupported(r.address().GroupResource(), "list")
	}
	return r, err
}

func cannotRead(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// List reads the objects that a query picks.
func (c *Client) List(ctx context.Context, q Query) ([]*object.Object, error) {
	list, err := c.list(ctx, c.retrying, q)
	if err != nil {
		return nil, err
	}
	objects := make([]*object.Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

func (c *Client) list(ctx context.Context, via clients, q Query) (*unstructured.UnstructuredList, error) {
	r, err := c.listable(q.Kind)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return via.objectsOf(r, q.Namespace).List(ctx, q.options())
}

// ListMeta is List for metadata alone.
func (c *Client) ListMeta(ctx context.Context, q Query) ([]Meta, error) {
	r, err := c.listable(q.Kind)
	if err != nil {
		return nil, err
	}
	list, err := c.retrying.metadataOf(r, q.Namespace).List(ctx, q.options())
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Secrets returns the client of a namespace's Secrets.
func (c *Client) Secrets(namespace string) coreclient.SecretInterface {
	return c.retrying.core.Secrets(namespace)
}

// Logs returns the last lines of a container's log, or of its previous run.
func (c *Client) Logs(ctx context.Context, pod object.Key, container string, previous bool, lines int) (string, error) {
	options := &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: new(int64(lines)), LimitBytes: new(int64(256 << 10))}
	data, err := c.direct.core.Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	return string(data), nil
}
