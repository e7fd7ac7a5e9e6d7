package docker

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/docker/client"
)

func TestAFailureToConnectIsRememberedOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c connection
		attempts := 0
		failsOnce := func() (client.APIClient, error) {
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
			_, err := c.get(failsOnce)
			if (err == nil) != step.works || attempts != step.attempts {
				t.Errorf("call %d: got %v after %d attempts", i, err, attempts)
			}
		}
	})
}
