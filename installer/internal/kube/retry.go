package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// outage is how long a request that nothing else would retry waits for the server to come back.
const outage = 2 * time.Minute

// NewBackoff returns a pause that doubles from 50 ms up to a second, and never runs out.
func NewBackoff() wait.Backoff {
	return wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
}

// Persist repeats a write outside the scheduler for as long as its refusal can pass.
func (c *Client) Persist(ctx context.Context, write func(context.Context) error) error {
	const quietTries = 5
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	var last error
	tries := 0
	err := NewBackoff().DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		last = write(ctx)
		if last == nil {
			return true, nil
		}
		tries++
		cause := Classify(last).Cause
		final := cause == Permanent || cause == Denied
		if !final && tries == quietTries {
			c.options.Info(fmt.Sprintf("waiting for the cluster: %v", last))
		}
		return final, nil
	})
	if err != nil {
		return errors.Join(last, context.Cause(ctx))
	}
	return last
}

// retryTransport repeats a request while the server is down or overloaded.
type retryTransport struct {
	run  context.Context
	next http.RoundTripper
	// down is called before each try from the third on.
	down func()
}

func (t retryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	giveUp := time.Now().Add(outage)
	backoff := NewBackoff()
	repeatable := request.Body == nil || request.GetBody != nil
	for tries := 1; ; tries++ {
		response, err := t.next.RoundTrip(request)
		if !isOutage(response, err) || !repeatable || time.Now().After(giveUp) {
			return response, err
		}
		if tries > 1 {
			t.down()
		}
		select {
		case <-time.After(backoff.Step()):
		case <-t.run.Done():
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

func isOutage(response *http.Response, err error) bool {
	if err != nil {
		return isBroken(err)
	}
	// A 503 that asks for no retry is an aggregated API that is down, perhaps for good.
	return response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != ""
}
