package kube

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/object"
)

// Workers is how many requests are in flight at once. More only queue in the server.
const Workers = 24

// Snapshot says what existed when it first looked, with one list for each kind and namespace.
type Snapshot struct {
	client *Client
	lists  sync.Map
}

// Snapshot returns an empty snapshot.
func (c *Client) Snapshot() *Snapshot { return &Snapshot{client: c} }

// ErrUnknown says that whether an object exists can't be found out: this user may not look, or its API is down.
var ErrUnknown = errors.New("it can't be read")

// Lookup returns an object's metadata, or nil if it doesn't exist.
func (s *Snapshot) Lookup(ctx context.Context, key object.Key) (*Meta, error) {
	key = s.client.Resolve(key)
	r, err := s.client.Require(key.GroupKind)
	if err != nil {
		if s.client.Down(key.Group) {
			return nil, ErrUnknown
		}
		return nil, nil
	}
	load := func(q Query, read func() ([]Meta, error)) (map[string]*Meta, error) {
		once, found := s.lists.Load(q)
		if !found {
			once, _ = s.lists.LoadOrStore(q, sync.OnceValues(func() (map[string]*Meta, error) { return byName(read()) }))
		}
		return once.(func() (map[string]*Meta, error))()
	}
	q := Query{Kind: key.GroupKind, Namespace: key.Namespace}
	metas, err := load(q, func() ([]Meta, error) { return s.client.ListMeta(ctx, q) })
	if cannotRead(err) {
		q.Name = key.Name
		metas, err = load(q, func() ([]Meta, error) {
			meta, err := decode[Meta](send(ctx, r.at(s.client.patient.Get(), key.Namespace, key.Name).SetHeader("Accept", acceptMeta)))
			if err != nil {
				return nil, err
			}
			return []Meta{*meta}, nil
		})
	}
	var status apierrors.APIStatus
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case errors.As(err, &status):
		return nil, errors.Join(ErrUnknown, err)
	}
	return metas[key.Name], err
}

func byName(metas []Meta, err error) (map[string]*Meta, error) {
	indexed := make(map[string]*Meta, len(metas))
	for i := range metas {
		for j := range metas[i].ManagedFields {
			metas[i].ManagedFields[j].FieldsV1 = nil // only the managers' names are used
		}
		indexed[metas[i].Name] = &metas[i]
	}
	return indexed, err
}

// Preload makes the lists that the keys need, side by side.
func (s *Snapshot) Preload(ctx context.Context, keys []object.Key) error {
	var group errgroup.Group
	group.SetLimit(Workers)
	seen := map[object.Key]bool{}
	for _, key := range keys {
		if scope := object.Named(key.GroupKind, key.Namespace, ""); !seen[scope] {
			seen[scope] = true
			group.Go(func() error {
				if _, err := s.Lookup(ctx, key); !errors.Is(err, ErrUnknown) {
					return err
				}
				return nil
			})
		}
	}
	return group.Wait()
}

// WrittenByDeck reports whether deck, or Helm, owns a field of the object.
func WrittenByDeck(meta *Meta) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == DeckManager || entry.Manager == HelmManager
	})
}
