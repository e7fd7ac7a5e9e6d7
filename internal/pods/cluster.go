// Package pods works with the running pods of a deck: it tracks which they are, reads their logs, runs commands in
// them and forwards ports to them.
package pods

import (
	"time"

	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/streaming/pkg/httpstream"
)

// requestTimeout bounds a request that doesn't stream.
const requestTimeout = 30 * time.Second

// Cluster is the way to a cluster's pods. It is safe for concurrent use.
type Cluster struct {
	config   *rest.Config
	client   kubernetes.Interface
	metadata metadata.Interface
	kinds    *restmapper.DeferredDiscoveryRESTMapper
}

// Connect sends no request.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.UserAgent = "deck"
	config.WarningHandler = rest.NoWarnings{}
	c := &Cluster{config: config}
	var err error
	c.client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c.metadata, err = metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c.kinds = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.client.Discovery()))
	return c, nil
}

func (c *Cluster) subresource(namespace, pod, name string) *rest.Request {
	return c.client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource(name)
}

// needsSPDY reports whether a WebSocket was refused, as it is before Kubernetes 1.30.
func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}
