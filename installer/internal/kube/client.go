// Package kube takes a rest.Config and reads, writes and watches objects of any kind with it.
// It says which of the server's refusals can pass.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer/internal/object"
)

// Meta is an object without its content.
type Meta = metav1.PartialObjectMetadata

const (
	// An aggregated API may not know the short form, and then sends the whole object, which decodes the same way.
	acceptMeta     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetaList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

	// requestTimeout is a little over the API server's own.
	requestTimeout = 70 * time.Second
	// outage is how long a request that nothing else would retry waits for the server to come back.
	outage = 2 * time.Minute
)

// Client talks to one cluster.
type Client struct {
	*Kinds
	// Patient is a config whose requests ride out an API server that is restarting.
	Patient *rest.Config

	// direct leaves retries to the scheduler, which has other things to do meanwhile.
	direct, patient *rest.RESTClient
}

type warningHandler func(string)

func (w warningHandler) HandleWarningHeader(_ int, _, text string) { w(text) }

// Connect reads what the cluster serves. Retries stop when ctx ends. The server's warnings go to warn,
// and down is told now and then while the server doesn't answer.
func Connect(ctx context.Context, config *rest.Config, warn func(string), down func()) (*Client, error) {
	config = rest.CopyConfig(config)
	// The number of workers bounds the load. Compressing costs more than it saves on a local connection.
	config.QPS, config.UserAgent, config.DisableCompression, config.WarningHandler = -1, "deck", true, rest.NoWarnings{}
	c := &Client{Patient: rest.CopyConfig(config)}
	c.Patient.Timeout = outage + requestTimeout
	sometimes := &rate.Sometimes{Interval: 15 * time.Second}
	c.Patient.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return patience{ctx, next, func() { sometimes.Do(down) }}
	})
	config.WarningHandler = warningHandler(warn)

	var err error
	if c.direct, err = restClient(config); err != nil {
		return nil, err
	}
	if c.patient, err = restClient(c.Patient); err != nil {
		return nil, err
	}
	c.Kinds = &Kinds{discovery: discovery.NewDiscoveryClient(c.patient), direct: c.direct}
	return c, c.Refresh(ctx)
}

func restClient(config *rest.Config) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion, config.NegotiatedSerializer = &schema.GroupVersion{Version: "v1"}, scheme.Codecs.WithoutConversion()
	return rest.UnversionedRESTClientFor(config)
}

// patience repeats a request while the server is down or overloaded.
type patience struct {
	run  context.Context
	next http.RoundTripper
	down func()
}

func (p patience) RoundTrip(request *http.Request) (*http.Response, error) {
	giveUp := time.Now().Add(outage)
	for pause := (Backoff{}); ; {
		response, err := p.next.RoundTrip(request)
		// A 503 that asks for no retry is an aggregated API that is down, perhaps for good.
		passing := err != nil && isBroken(err) || err == nil && response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != ""
		if !passing || time.Now().After(giveUp) || request.Body != nil && request.GetBody == nil {
			return response, err
		}
		if pause.last > 0 {
			p.down()
		}
		select {
		case <-time.After(pause.Next()):
		case <-p.run.Done():
			return response, err
		case <-request.Context().Done():
			return response, err
		}
		if response != nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
		if request.Body != nil {
			request = request.Clone(request.Context())
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// Backoff is a pause that doubles from 50 ms up to a second. Its zero value is ready to use.
type Backoff struct{ last time.Duration }

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, 50*time.Millisecond), time.Second)
	return b.last
}

func (r Resource) at(request *rest.Request, namespace string, name ...string) *rest.Request {
	path := []string{"/apis", r.Group, r.Version}
	if r.Group == "" {
		path = []string{"/api", r.Version}
	}
	if r.Namespaced && namespace != "" {
		path = append(path, "namespaces", namespace)
	}
	return request.AbsPath(append(append(path, r.Plural), name...)...)
}

func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func decode[T any](data []byte, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	var value T
	return &value, json.Unmarshal(data, &value)
}

func (r Resource) object(data []byte) (*object.Object, error) {
	o := &object.Object{}
	if err := kjson.Unmarshal(data, &o.Object); err != nil {
		return nil, err
	}
	// The items of a list of a built-in kind don't say what they are.
	o.SetGroupVersionKind(r.GroupVersionKind)
	return o, nil
}

// Get reads an object.
func (c *Client) Get(ctx context.Context, key object.Key) (*object.Object, error) {
	r, err := c.Require(key.GroupKind)
	if err != nil {
		return nil, err
	}
	data, err := send(ctx, r.at(c.patient.Get(), key.Namespace, key.Name))
	if err != nil {
		return nil, err
	}
	return r.object(data)
}

// Query picks objects of one resource. Its empty fields pick all.
type Query struct {
	Kind                    schema.GroupKind
	Namespace, Name, Labels string
	Fields                  string
}

func (q Query) request(client *rest.RESTClient, r Resource) *rest.Request {
	request := r.at(client.Get(), q.Namespace)
	if q.Name != "" {
		q.Fields = fields.OneTermEqualSelector("metadata.name", q.Name).String()
	}
	if q.Fields != "" {
		request.Param("fieldSelector", q.Fields)
	}
	if q.Labels != "" {
		request.Param("labelSelector", q.Labels)
	}
	return request
}

// listable is Require for a list. An aggregated API without one would answer 404, which looks like an empty list.
func (c *Client) listable(kind schema.GroupKind) (Resource, error) {
	r, err := c.Require(kind)
	if err == nil && !r.Can("list") {
		err = apierrors.NewMethodNotSupported(schema.GroupResource{Group: r.Group, Resource: r.Plural}, "list")
	}
	return r, err
}

func cannotRead(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// List reads the objects that a query picks.
func (c *Client) List(ctx context.Context, q Query) ([]*object.Object, error) {
	objects, _, err := c.list(ctx, c.patient, q)
	return objects, err
}

func (c *Client) list(ctx context.Context, client *rest.RESTClient, q Query) ([]*object.Object, string, error) {
	r, err := c.listable(q.Kind)
	if err != nil {
		return nil, "", err
	}
	list, err := decode[struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}](send(ctx, q.request(client, r).Timeout(requestTimeout)))
	if err != nil {
		return nil, "", err
	}
	objects := make([]*object.Object, len(list.Items))
	for i, item := range list.Items {
		if objects[i], err = r.object(item); err != nil {
			return nil, "", err
		}
	}
	return objects, list.Metadata.ResourceVersion, nil
}

// ListMeta is List for metadata alone.
func (c *Client) ListMeta(ctx context.Context, q Query) ([]Meta, error) {
	r, err := c.listable(q.Kind)
	if err != nil {
		return nil, err
	}
	list, err := decode[metav1.PartialObjectMetadataList](send(ctx, q.request(c.patient, r).SetHeader("Accept", acceptMetaList)))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Logs returns the last lines of a container's log, or of its previous run.
func (c *Client) Logs(ctx context.Context, pod object.Key, container string, previous bool, lines int) (string, error) {
	request := c.direct.Get().AbsPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "log").Param("container", container).
		Param("previous", strconv.FormatBool(previous)).Param("tailLines", strconv.Itoa(lines)).Param("limitBytes", "262144")
	data, err := send(ctx, request)
	return string(data), err
}

// Reach reports whether the API server can connect to a webhook's Service. A pod without a readiness probe is
// ready before it listens. Any answer will do, and so will not being allowed to ask.
func (c *Client) Reach(ctx context.Context, webhook object.Webhook) error {
	service := fmt.Sprintf("https:%s:%d", webhook.Service.Name, webhook.Port)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_, err := send(ctx, c.direct.Get().AbsPath("/api/v1/namespaces", webhook.Service.Namespace, "services", service, "proxy", "/").MaxRetries(0))
	if err != nil && unreachable.MatchString(err.Error()) {
		return err
	}
	return nil
}

var unreachable = regexp.MustCompile(`connection refused|no endpoints available|no route to host|502 Bad Gateway`)
