package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// backoff makes four attempts in about a second and a half.
var backoff = wait.Backoff{Steps: 4, Duration: 200 * time.Millisecond, Factor: 2}

// retry runs try until it succeeds, fails for good, or has had its attempts.
func retry(ctx context.Context, passing func(error) bool, try func() error) error {
	var last error
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (done bool, _ error) {
		last = try()
		return last == nil || !passing(last), nil
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return last
}

// mayPass reports whether another try at a download might succeed.
func mayPass(err error) bool {
	if status, ok := errors.AsType[StatusError](err); ok {
		return status.Code >= 500 || status.Code == http.StatusTooManyRequests || status.Code == http.StatusRequestTimeout
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	_, overLimit := errors.AsType[limitError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !overLimit && !untrusted
}
