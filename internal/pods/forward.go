package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/getdeck/deck/deckfile"
)

// complaintInterval keeps a client that tries again and again from filling the screen.
const complaintInterval = 5 * time.Second

// Forwarder holds one port on loopback. Each connection to it finds a ready pod for itself, so it outlives any pod.
type Forwarder struct {
	// Forward has the local port that is in use.
	deckfile.Forward
	cluster   *Cluster
	listeners []net.Listener
	stop      context.CancelFunc
	complain  func(error)
}

// Forward listens until ctx ends or the forwarder is closed. A local port of 0 picks a free one. The forward has its
// namespace set. Connections that fail are told to say.
func (c *Cluster) Forward(ctx context.Context, forward deckfile.Forward, say func(message string)) (*Forwarder, error) {
	listeners, err := listen(forward.Local)
	if err != nil {
		return nil, err
	}
	f := &Forwarder{Forward: forward, cluster: c, listeners: listeners}
	f.Local = listeners[0].Addr().(*net.TCPAddr).Port
	sometimes := &rate.Sometimes{Interval: complaintInterval}
	f.complain = func(err error) {
		sometimes.Do(func() {
			say(fmt.Sprintf("a connection to port %d doesn't reach %s/%s: %v", f.Local, f.Resource, f.Name, err))
		})
	}
	ctx, f.stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, f.Close)
	for _, listener := range listeners {
		go f.accept(ctx, listener)
	}
	return f, nil
}

// listen takes a port on both loopback addresses, since localhost may mean either.
func listen(port int) ([]net.Listener, error) {
	taken := fmt.Errorf("the local port %d is taken. Stop what holds it, or give the forward another with local", port)
	// macOS lets a port be bound on loopback beside a listener on all addresses, which would lose its clients.
	if other, err := net.DialTimeout("tcp", net.JoinHostPort("localhost", strconv.Itoa(port)), time.Second); err == nil {
		_ = other.Close()
		return nil, taken
	}
	first, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, taken
	} else if err != nil {
		return nil, fmt.Errorf("the local port %d can't be used (%w). Give the forward another with local", port, errors.Unwrap(err))
	}
	second, err := net.ListenTCP("tcp6", &net.TCPAddr{IP: net.IPv6loopback, Port: first.Addr().(*net.TCPAddr).Port})
	if err != nil {
		return []net.Listener{first}, nil // the machine may have no IPv6
	}
	return []net.Listener{first, second}, nil
}

// Close frees the port, and ends its connections.
func (f *Forwarder) Close() {
	f.stop()
	for _, listener := range f.listeners {
		_ = listener.Close()
	}
}

func (f *Forwarder) accept(ctx context.Context, listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if err := f.serve(ctx, client.(*net.TCPConn)); err != nil && ctx.Err() == nil {
				f.complain(err)
			}
		}()
	}
}

// serve gives a connection a tunnel of its own, since the kubelet ends a whole tunnel when one of its connections breaks.
func (f *Forwarder) serve(ctx context.Context, client *net.TCPConn) error {
	tunnel, target, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer tunnel.Close()
	defer context.AfterFunc(ctx, func() { _ = tunnel.Close() })()
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(target.port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	problems, err := open(corev1.StreamTypeError)
	if err != nil {
		return err
	}
	_ = problems.Close() // nothing is written to it
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return err
	}

	// A copy that fails means that one end has gone, which the other then sees.
	go func() {
		if _, err := io.Copy(data, client); err != nil {
			_ = tunnel.Close()
		}
		_ = data.Close()
	}()
	received, err := io.Copy(client, data)
	if err != nil || received > 0 {
		return nil
	}
	_ = client.CloseWrite()
	defer time.AfterFunc(time.Second, func() { _ = tunnel.Close() }).Stop()
	if problem, _ := io.ReadAll(problems); strings.Contains(string(problem), "connection refused") {
		return fmt.Errorf("nothing listens on port %d of pod %s", target.port, target.pod)
	} else if len(problem) > 0 {
		return errors.New(string(problem))
	}
	return nil
}

// connect tries a few times, since a pod that has gone is listed as ready for a moment longer.
func (f *Forwarder) connect(ctx context.Context) (tunnel httpstream.Connection, target endpoint, err error) {
	pauses := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 6}
	ended := wait.ExponentialBackoffWithContext(ctx, pauses, func(ctx context.Context) (bool, error) {
		target, err = f.cluster.awaitEndpoint(ctx, f.Forward)
		if err != nil {
			return false, err
		}
		tunnel, err = f.cluster.dial(f.Namespace, target.pod)
		return err == nil, nil
	})
	return tunnel, target, cmp.Or(err, ended)
}

func (c *Cluster) dial(namespace, pod string) (httpstream.Connection, error) {
	address := c.subresource(namespace, pod, "portforward").URL()
	newer, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	older := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(newer, older, needsSPDY).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}
