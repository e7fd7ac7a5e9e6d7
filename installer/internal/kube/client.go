// Package kube takes a rest.Config and reads, writes and watches objects of any kind with it.
// Its types Kinds, View and Refusal hold what was learnt that way, and do no I/O themselves.
package kube

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/installer/internal/object"
)

const (
	// Workers is how many requests are in flight at once. More only queue in the server.
	Workers = 24
	// requestTimeout is a little over the API server's own.
	requestTimeout = 70 * time.Second
)

// Meta is an object without its content.
type Meta = metav1.PartialObjectMetadata

// Options says how long a client persists, and where its messages go.
type Options struct {
	// DryRun makes a client that changes nothing.
	DryRun bool
	// Timeout bounds Persist.
	Timeout time.Duration
	// Info is told of long waits, and Warn of the server's warnings. Both are called from several goroutines.
	Info, Warn func(message string)
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	// Retrying is a config whose requests ride out an API server that is restarting.
	Retrying *rest.Config

	options Options
	// dry is nil unless the options ask for a dry run.
	dry *dryRun
	// direct leaves retries to the scheduler, which has other things to do meanwhile.
	direct, retrying clients

	kinds atomic.Pointer[Kinds]
	// learning keeps two additions to kinds from losing one.
	learning sync.Mutex
}

// clients holds client-go's clients for one config.
type clients struct {
	objects  dynamic.Interface
	metadata metadata.Interface
	// creator sends whole objects, and gets only their metadata back. The metadata client can't create.
	creator   dynamic.Interface
	discovery *discovery.DiscoveryClient
	core      *coreclient.CoreV1Client
}

// Connect reads what the cluster serves. Retries stop when ctx ends.
func Connect(ctx context.Context, config *rest.Config, options Options) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1                  // the number of workers bounds the load
	config.DisableCompression = true // it costs more than it saves on a local connection
	config.UserAgent = "deck"
	config.WarningHandler = rest.NoWarnings{}

	c := &Client{options: options}
	if options.DryRun {
		c.dry = &dryRun{results: map[object.Key][]*object.Object{}, deleted: map[object.Key]bool{}}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return onlyDryRuns{next} })
	}
	c.Retrying = rest.CopyConfig(config)
	c.kinds.Store(&Kinds{})
	c.Retrying.Timeout = outage + requestTimeout
	sometimes := &rate.Sometimes{Interval: 15 * time.Second}
	down := func() { options.Info("waiting for the API server, which doesn't answer") }
	c.Retrying.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return retryTransport{ctx, next, func() { sometimes.Do(down) }}
	})
	config.WarningHandler = warningHandler(options.Warn)

	var err error
	if c.direct, err = newClients(config); err != nil {
		return nil, err
	}
	if c.retrying, err = newClients(c.Retrying); err != nil {
		return nil, err
	}
	return c, c.Refresh(ctx)
}

func newClients(config *rest.Config) (clients, error) {
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return clients{}, err
	}
	terse := &http.Client{Transport: acceptMetadata{cmp.Or(shared.Transport, http.DefaultTransport)}, Timeout: shared.Timeout}
	var c clients
	var errs [5]error
	c.objects, errs[0] = dynamic.NewForConfigAndClient(config, shared)
	c.metadata, errs[1] = metadata.NewForConfigAndClient(config, shared)
	c.creator, errs[2] = dynamic.NewForConfigAndClient(config, terse)
	c.discovery, errs[3] = discovery.NewDiscoveryClientForConfigAndClient(config, shared)
	c.core, errs[4] = coreclient.NewForConfigAndClient(config, shared)
	return c, errors.Join(errs[:]...)
}

// acceptMetadata asks for a reply without the object's content. An aggregated API may send the whole object all the same.
type acceptMetadata struct{ next http.RoundTripper }

func (a acceptMetadata) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
	return a.next.RoundTrip(request)
}

type warningHandler func(string)

func (w warningHandler) HandleWarningHeader(_ int, _, text string) { w("the API server says: " + text) }

func (c clients) objectsOf(r Resource, namespace string) dynamic.ResourceInterface {
	return c.objects.Resource(r.address()).Namespace(r.scope(namespace))
}

func (c clients) metadataOf(r Resource, namespace string) metadata.ResourceInterface {
	return c.metadata.Resource(r.address()).Namespace(r.scope(namespace))
}
