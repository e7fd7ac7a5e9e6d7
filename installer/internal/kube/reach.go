package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/object"
)

// reachTimeout bounds one request to a Service.
const reachTimeout = 3 * time.Second

// unreachable matches how the API server, or k3s's tunnel behind it, says that it made no connection.
var unreachable = regexp.MustCompile(`dial tcp|connection refused|no endpoints available|no route to host|502 Bad Gateway|i/o timeout|handshake timeout|deadline exceeded`)

// Reach reports whether the API server can connect to a webhook's Service. A pod without a readiness probe is
// ready before it listens. Any answer will do, and so will not being allowed to ask, but silence won't.
func (c *Client) Reach(ctx context.Context, service object.Key, port int32) error {
	err := c.proxy(ctx, "https", service, port)
	if errors.Is(err, context.DeadlineExceeded) {
		// A webhook may leave a GET unanswered. Its TLS layer turns plain HTTP away at once, if packets get through.
		return c.proxy(ctx, "http", service, port)
	}
	return err
}

// proxy has the API server send a request to a Service, and fails unless something there has reacted.
func (c *Client) proxy(ctx context.Context, scheme string, service object.Key, port int32) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	name := fmt.Sprintf("%s:%s:%d", scheme, service.Name, port)
	request := c.direct.core.RESTClient().Get().Namespace(service.Namespace).Resource("services").Name(name).SubResource("proxy")
	err := request.MaxRetries(0).Do(ctx).Error()
	_, answered := errors.AsType[*apierrors.StatusError](err)
	if answered && !unreachable.MatchString(err.Error()) {
		return nil
	}
	return err
}
