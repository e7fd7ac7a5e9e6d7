package kube

import (
	"errors"
	"net/http"
	"sync"

	"github.com/getdeck/deck/installer/internal/object"
)

// dryRun holds what the writes of a client that changes nothing would have done.
type dryRun struct {
	mutex   sync.Mutex
	results map[object.Key][]*object.Object
	deleted map[object.Key]bool
}

// IsDryRun reports whether the client has each write tried by the server and not stored, and only notes each deletion.
// A read shows nothing of either.
func (c *Client) IsDryRun() bool { return c.dry != nil }

// TakeResults returns the objects that the dry runs of a key have given since the last call, in order.
func (c *Client) TakeResults(key object.Key) []*object.Object {
	c.dry.mutex.Lock()
	defer c.dry.mutex.Unlock()
	results := c.dry.results[key]
	delete(c.dry.results, key)
	return results
}

// WouldDelete reports whether a dry run has been asked to delete an object.
func (c *Client) WouldDelete(key object.Key) bool {
	c.dry.mutex.Lock()
	defer c.dry.mutex.Unlock()
	return c.dry.deleted[key]
}

func (d *dryRun) keep(result *object.Object, err error) (*Meta, error) {
	if err != nil {
		return nil, withoutEcho(err)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	key := object.KeyOf(result)
	d.results[key] = append(d.results[key], result)
	return MetaOf(result), nil
}

func (d *dryRun) delete(key object.Key) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.deleted[key] = true
}

// onlyDryRuns keeps a write that deck has overlooked from being sent, such as one by a library.
type onlyDryRuns struct{ next http.RoundTripper }

func (o onlyDryRuns) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return o.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errors.New("a dry run may not write. This is a fault in deck")
}
