package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxDownload  = 128 << 20
	maxRedirects = 10
	// maxTransfer ends a server that keeps a download alive with a trickle.
	maxTransfer = 15 * time.Minute
)

// maxSilence is a variable so that tests needn't wait it out.
var maxSilence = 20 * time.Second

// limitError is a refusal that another try wouldn't change.
type limitError string

func (e limitError) Error() string { return string(e) }

// StatusError is an HTTP answer other than 200.
type StatusError struct{ Code int }

func (e StatusError) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
	switch e.Code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return text + ". Check the credentials"
	case http.StatusNotFound:
		return text + ". Check the address"
	}
	return text
}

// Access is how to get into a server.
type Access struct {
	Username, Password string
	// PassCredentials sends them also to a chart's download on another host, and along a redirect to another port or a subdomain.
	PassCredentials bool
	CA, Cert, Key   []byte
	Insecure        bool
	PlainHTTP       bool
}

func (a Access) client(ctx context.Context) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport)
	if a.Insecure || a.CA != nil || a.Cert != nil {
		transport = transport.Clone()
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: a.Insecure}
	}
	if a.CA != nil {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(a.CA) {
			return nil, errors.New("the CA file holds no PEM certificate")
		}
	}
	if a.Cert != nil {
		pair, err := tls.X509KeyPair(a.Cert, a.Key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate can't be used: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return &http.Client{Transport: limited{ctx, transport}, Timeout: maxTransfer, CheckRedirect: a.checkRedirect}, nil
}

func (a Access) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return limitError(fmt.Sprintf("it redirects more than the limit of %d times", maxRedirects))
	}
	// net/http would pass both on to another port or a subdomain, and the referrer may hold a token.
	next.Header.Del("Referer")
	if !a.PassCredentials && !mayShare(via[0].URL, next.URL) {
		next.Header.Del("Authorization")
	}
	return nil
}

// limited ends a transfer that is too large or falls silent, or whose run is over.
type limited struct {
	run  context.Context
	next http.RoundTripper
}

func (l limited) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	detach := context.AfterFunc(l.run, func() { cancel(l.run.Err()) })
	silence := limitError(fmt.Sprintf("the server sent nothing for %s", maxSilence))
	body := &limitedBody{ctx: ctx, watchdog: time.AfterFunc(maxSilence, func() { cancel(silence) })}
	body.release = func() {
		body.watchdog.Stop()
		detach()
		cancel(nil)
	}
	request = request.Clone(ctx)
	if request.Header.Get("Accept-Encoding") == "" {
		// Otherwise net/http unzips whatever is labelled gzip, and a registry's blob no longer has its digest.
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := l.next.RoundTrip(request)
	if err != nil {
		defer body.release()
		return nil, body.cause(err)
	}
	body.ReadCloser = response.Body
	response.Body = body
	if response.ContentLength > maxDownload {
		return nil, errors.Join(ErrTooLarge, body.Close())
	}
	return response, nil
}

// ErrTooLarge refuses a download.
var ErrTooLarge = limitError(fmt.Sprintf("it is over the download limit of %d MiB", maxDownload>>20))

type limitedBody struct {
	io.ReadCloser
	ctx      context.Context
	watchdog *time.Timer
	release  func()
	size     int
}

func (b *limitedBody) cause(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.watchdog.Reset(maxSilence)
	b.size += n
	if b.size > maxDownload {
		return n, ErrTooLarge
	}
	return n, b.cause(err)
}

func (b *limitedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// get downloads address, and returns the addresses that it was redirected through, the last first.
func get(ctx context.Context, address string, access Access) ([]byte, []*url.URL, error) {
	return getWith(ctx, address, access, http.Header{"User-Agent": {"deck"}})
}

func getWith(ctx context.Context, address string, access Access, header http.Header) (data []byte, hops []*url.URL, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("%s isn't a valid URL", Display(address))
	}
	request.Header = header.Clone()
	request.Header.Set("Accept-Encoding", "gzip")
	if access.Username != "" || access.Password != "" {
		request.SetBasicAuth(access.Username, access.Password)
	}
	client, err := access.client(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = retry(ctx, mayPass, func() error {
		response, err := client.Do(request)
		if err != nil {
			return errors.Unwrap(err) // the wrapper repeats the address, credentials and all
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return refusal(request, response)
		}
		hops = nil
		for r := response.Request; r.Response != nil; r = r.Response.Request {
			hops = append(hops, r.URL)
		}
		data, err = readBody(response)
		return err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("can't fetch %s: %w", Display(address), err)
	}
	return data, hops, nil
}

// refusal is the error for an answer other than 200. It says if a redirect has cost the request credentials that Helm would have kept.
func refusal(first *http.Request, response *http.Response) error {
	err := StatusError{response.StatusCode}
	last := response.Request
	dropped := first.Header.Get("Authorization") != "" && last.Header.Get("Authorization") == ""
	sameDomain := strings.HasSuffix("."+last.URL.Hostname(), "."+first.URL.Hostname())
	if dropped && sameDomain && (err.Code == http.StatusUnauthorized || err.Code == http.StatusForbidden) {
		return fmt.Errorf("%w. They follow the redirect to %s only with --pass-credentials", err, origin(last.URL))
	}
	return err
}
