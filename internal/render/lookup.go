package render

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/worker"
)

// Cluster is what lookup reads. The parent makes the requests, since a config can't be sent to another process.
type Cluster struct {
	Config *rest.Config
	// Hides, if not nil, picks objects that lookup is not to find.
	Hides func(*unstructured.Unstructured) bool
	// Asked, if not nil, collects the path of each request.
	Asked map[string]bool
}

// get returns the server's response to a path, as HTTP would carry it.
func (c *Cluster) get(ctx context.Context, path string) ([]byte, error) {
	if c.Asked != nil {
		c.Asked[path] = true
	}
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(c.Config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server.String(), "/")+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	status := response.StatusCode
	if status == http.StatusOK && strings.Contains(path, "/secrets") {
		learnSecrets(redact.From(ctx), body)
	}
	if c.Hides != nil && status == http.StatusOK {
		status, body = c.hide(body)
	}
	relay := http.Response{StatusCode: status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
	var wire bytes.Buffer
	err = relay.Write(&wire)
	return wire.Bytes(), err
}

// learnSecrets has a mask learn the Secrets of a response, since a chart may put them into any message.
func learnSecrets(mask *redact.Redactor, body []byte) {
	learn := func(o *unstructured.Unstructured) {
		// Helm's records are large, and hold no bare password.
		if o.Object["type"] != "helm.sh/release.v1" {
			mask.LearnSecret(o)
		}
	}
	decoded, _, _ := unstructured.UnstructuredJSONScheme.Decode(body, nil, nil) // what isn't an object holds no Secret
	switch found := decoded.(type) {
	case *unstructured.Unstructured:
		learn(found)
	case *unstructured.UnstructuredList:
		for i := range found.Items {
			learn(&found.Items[i])
		}
	}
}

// hide returns a response as it would be without the hidden objects.
func (c *Cluster) hide(body []byte) (status int, shown []byte) {
	hidden := func(o unstructured.Unstructured) bool { return c.Hides(&o) }
	decoded, _, _ := unstructured.UnstructuredJSONScheme.Decode(body, nil, nil) // what isn't an object hides nothing
	switch found := decoded.(type) {
	case *unstructured.Unstructured:
		if hidden(*found) {
			return http.StatusNotFound, nil
		}
	case *unstructured.UnstructuredList:
		found.Items = slices.DeleteFunc(found.Items, hidden)
		body, _ = json.Marshal(found) // it was decoded from JSON
	}
	return http.StatusOK, body
}

// relayed returns the child's config, whose requests all go to the parent.
func relayed(ask worker.Ask) *rest.Config {
	return &rest.Config{Host: "http://cluster", Transport: relay(ask), QPS: -1, WarningHandler: rest.NoWarnings{}}
}

type relay worker.Ask

func (ask relay) RoundTrip(request *http.Request) (*http.Response, error) {
	wire, err := ask(request.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), request)
}
