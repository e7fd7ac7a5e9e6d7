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

// singleReads is how many objects of a kind and namespace are read one by one after Expire, before a list is cheaper.
const singleReads = 4

// Existing says what exists, with one list of metadata for each kind and namespace. It goes by that look until it is
// told to Expire. It is safe for concurrent use.
type Existing struct {
	client *Client

	mutex sync.Mutex
	lists map[Query]func() (map[string]*Meta, error)
	// singles holds the names that have been read one by one since Expire. It is nil before that.
	singles map[Query][]string
}

// Existing returns an Existing that hasn't looked yet.
func (c *Client) Existing() *Existing {
	return &Existing{client: c, lists: map[Query]func() (map[string]*Meta, error){}}
}

// Expire makes later lookups look again, since the cluster may have changed.
func (e *Existing) Expire() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	clear(e.lists)
	e.singles = map[Query][]string{}
}

// readsSingly keeps a deck of many small sources from listing a large namespace once for each.
func (e *Existing) readsSingly(key object.Key) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	q := Siblings(key)
	switch {
	case slices.Contains(e.singles[q], key.Name):
		return true
	case e.singles == nil || e.lists[q] != nil || len(e.singles[q]) == singleReads:
		return false
	}
	e.singles[q] = append(e.singles[q], key.Name)
	return true
}

// ErrUnknown says that whether an object exists can't be found out: this user may not look, or its API is down.
var ErrUnknown = errors.New("it can't be read")

// Lookup returns an object's metadata, or nil if it doesn't exist.
func (e *Existing) Lookup(ctx context.Context, key object.Key) (*Meta, error) {
	kinds := e.client.Kinds()
	key = kinds.Resolve(key)
	r, err := kinds.Require(key.GroupKind)
	if err != nil {
		if kinds.Down(key.Group) {
			return nil, ErrUnknown
		}
		return nil, nil
	}
	var metas map[string]*Meta
	singly := e.readsSingly(key)
	if !singly {
		metas, err = e.once(Siblings(key), func() ([]Meta, error) { return e.client.ListMeta(ctx, Siblings(key)) })
	}
	if singly || cannotRead(err) {
		metas, err = e.once(Only(key), func() ([]Meta, error) {
			meta, err := e.client.retrying.metadataOf(r, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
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

// once returns what a query picks, by name. Only the first call for that query reads.
func (e *Existing) once(q Query, read func() ([]Meta, error)) (map[string]*Meta, error) {
	e.mutex.Lock()
	list := e.lists[q]
	if list == nil {
		list = sync.OnceValues(func() (map[string]*Meta, error) { return byName(read()) })
		e.lists[q] = list
	}
	e.mutex.Unlock()
	return list()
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
func (e *Existing) Preload(ctx context.Context, keys []object.Key) error {
	var group errgroup.Group
	group.SetLimit(Workers)
	begun := map[Query]bool{}
	for _, key := range keys {
		if begun[Siblings(key)] {
			continue
		}
		begun[Siblings(key)] = true
		group.Go(func() error {
			if _, err := e.Lookup(ctx, key); !errors.Is(err, ErrUnknown) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
