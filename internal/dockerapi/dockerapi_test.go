package dockerapi

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/docker/client"
)

func TestAFailureToConnectIsRememberedOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c connection
		attempts := 0
		failsOnce := func(context.Context) (client.APIClient, error) {
			attempts++
			if attempts == 1 {
				return nil, errors.New("no answer")
			}
			return &client.Client{}, nil
		}
		for i, step := range []struct {
			after    time.Duration
			works    bool
			attempts int
		}{{0, false, 1}, {time.Second, false, 1}, {failureLifetime, true, 2}, {time.Hour, true, 2}} {
			time.Sleep(step.after)
			_, err := c.get(t.Context(), failsOnce)
			if (err == nil) != step.works || attempts != step.attempts {
				t.Errorf("call %d: got %v after %d attempts", i, err, attempts)
			}
		}
	})
}

func TestADockerThatIsWakingIsWaitedForUnlessTheCallerGivesUp(t *testing.T) {
	awake := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-awake }))
	defer server.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	time.AfterFunc(3*time.Second, func() { close(awake) })

	var c connection
	impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := c.get(impatient, connect); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a caller who gave up got %v", err)
	}
	if _, err := c.get(t.Context(), connect); err != nil {
		t.Error(err)
	}
}
