package engine

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/installer/internal/readiness"
)

const (
	// addressTimeout bounds one try of an address.
	addressTimeout = 5 * time.Second
	// hangUpTime is how long a proxy in front of a closed port gets to hang up.
	hangUpTime = 150 * time.Millisecond
)

var errNotServed = errors.New("the cluster doesn't serve it")

// probe tries a probe once, and returns nil for yes.
func (in *inbox) probe(probe readiness.Probe) error {
	var served bool
	var err error
	switch p := probe.(type) {
	case readiness.WebhookListens:
		return in.client.Reach(in.ctx, p.Service, p.Port)
	case readiness.AddressAnswers:
		return probeAddress(in.ctx, p, func(address string) (string, error) { return in.hostPorts.Actual(address), nil })
	case readiness.KindServed:
		err = in.client.RefreshVersion(in.ctx, p.Kind.GroupVersion())
		_, served = in.client.Kinds().Exact(p.Kind)
	case readiness.TypeServed:
		err = in.client.Refresh(in.ctx)
		_, served = in.client.Kinds().Find(p.Type)
	}
	if !served {
		return errors.Join(errNotServed, err)
	}
	return nil
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Router returns where to connect for an address, or why not to. It is asked at each redirect too.
type Router func(address string) (string, error)

// StatusError is an HTTP answer other than the one that is wanted.
type StatusError struct {
	Code   int
	status string
}

func (e StatusError) Error() string { return "last answered " + e.status }

// AwaitAddress tries an address until it answers as it should. When ctx ends, it returns why the last whole try failed.
func AwaitAddress(ctx context.Context, p readiness.AddressAnswers, route Router) error {
	last := errors.New("hasn't answered")
	err := wait.PollUntilContextCancel(ctx, probePause, true, func(ctx context.Context) (bool, error) {
		err := probeAddress(ctx, p, route)
		if deadline, _ := ctx.Deadline(); ctx.Err() == nil && time.Now().Before(deadline) {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return last
	}
	return nil
}

// probeAddress tries an http or tcp entry of waitFor. Its error completes a sentence that begins with the entry.
func probeAddress(ctx context.Context, p readiness.AddressAnswers, route Router) error {
	ctx, cancel := context.WithTimeout(ctx, addressTimeout)
	defer cancel()
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		address, err := route(address)
		if err != nil {
			return nil, err
		}
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	if p.TCP != "" {
		return probeTCP(ctx, dial, p.TCP)
	}
	return probeHTTP(ctx, dial, p.HTTP, p.Status)
}

func probeTCP(ctx context.Context, dial dialFunc, address string) error {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("can't be reached: %w", err)
	}
	defer conn.Close()
	// Docker and k3d's load balancer accept on a published port whether or not anything is behind it.
	_ = conn.SetReadDeadline(time.Now().Add(hangUpTime))
	if n, err := conn.Read(make([]byte, 1)); n == 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("accepts connections but closes them at once")
	}
	return nil
}

// probeHTTP takes any success if status is 0.
func probeHTTP(ctx context.Context, dial dialFunc, url string, status int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return errors.New("isn't a valid URL")
	}
	// As in a Kubernetes probe, the certificate isn't checked: a new cluster's is self-signed, and nothing is read.
	client := &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	if status/100 == 3 {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("can't be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == status || status == 0 && response.StatusCode/100 == 2 {
		return nil
	}
	return StatusError{response.StatusCode, response.Status}
}
