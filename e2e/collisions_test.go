//go:build e2e

package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/internal/testenv"
)

func TestACollisionWithTraefikIsSaidBeforeTheClusterIsMade(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: LoadBalancer, ports: [{port: 80}]}}"
	server := testenv.Serve(t, "-- ingress.yaml --\n"+service)
	server.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/never.yaml" {
			<-r.Context().Done()
		} else {
			time.Sleep(time.Second) // longer than a cluster waits for just any source
		}
		return false
	}
	for name, sources := range map[string]string{
		"a slow ingress controller":              "{type: file, ref: '" + server.URL + "/ingress.yaml'}",
		"a local one, beside a fetch that hangs": "{type: file, ref: '" + server.URL + "/never.yaml'}, {type: inline, content: " + service + "}",
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			warnings := make(chan string, 10)
			_, err := deck.Get(ctx, deck.Options{
				Location: newUser(t).files("{cluster: {name: e2e-collides}, decks: [{name: d, sources: [" + sources + "]}]}"),
				Warn:     func(message string) { warnings <- message },
				Info: func(message string) {
					if strings.HasPrefix(message, "creating") {
						warnings <- message
						cancel()
					}
				},
			})
			testenv.Equal(t, errors.Is(err, context.Canceled), true)
			close(warnings)
			contains(t, <-warnings, "Service edge needs port 80 or 443", "--disable=traefik")
			contains(t, <-warnings, "creating k3d cluster")
		})
	}
}
