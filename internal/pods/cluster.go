// Package pods works with the running pods of a deck: it tracks which they are, reads their logs, runs commands in
// them and forwards ports to them.
package pods

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/remotecommand"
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

// Execute runs a command in a container, with input if that isn't nil. Its error holds the end of what the command printed.
func (c *Cluster) Execute(ctx context.Context, in Container, input io.Reader, command ...string) error {
	options := &corev1.PodExecOptions{Container: in.Status.Name, Command: command, Stdin: input != nil, Stdout: true, Stderr: true}
	address := c.subresource(in.Pod.Namespace, in.Pod.Name, "exec").VersionedParams(options, scheme.ParameterCodec).URL()
	newer, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err != nil {
		return err
	}
	older, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, address)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(newer, older, needsSPDY)
	if err != nil {
		return err
	}
	var stdout, stderr bytes.Buffer
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: input, Stdout: &stdout, Stderr: &stderr})
	if ctx.Err() != nil {
		return context.Cause(ctx) // the buffers may still be written to
	}
	if output := strings.TrimSpace(stdout.String() + stderr.String()); err != nil && output != "" {
		const most = 20
		lines := strings.Split(output, "\n")
		return fmt.Errorf("%w: %s", err, strings.Join(lines[max(0, len(lines)-most):], "\n    "))
	}
	return err
}
