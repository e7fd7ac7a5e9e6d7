// Package registry reads images from registries, on this machine and with the credentials of docker login.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageset"
)

// maxSilence bounds the wait for a manifest, and for each next byte of a layer.
const maxSilence = time.Minute

// Mirrors returns the URLs of the repositories to try before an image's own, such as http://mirror.test/library/shop.
type Mirrors func(ctx context.Context, host, path string) []string

// Client is safe for concurrent use.
type Client struct {
	puller  *remote.Puller
	mirrors Mirrors
	// isAnonymous says that it withholds the user's logins.
	isAnonymous bool
}

// New returns a client that asks the mirrors first, as a node does. It logs in only if it is trusted: a Deckfile from
// elsewhere could otherwise have the user's private images put into a report that goes back to its author.
func New(mirrors Mirrors, isTrusted bool) (*Client, error) {
	options := []remote.Option{remote.WithUserAgent("deck")}
	if isTrusted {
		options = append(options, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	puller, err := remote.NewPuller(options...)
	return &Client{puller, mirrors, !isTrusted}, err
}

// Digest returns what a tag stands for now. For an image of several platforms, that is the digest of its index.
func (c *Client) Digest(ctx context.Context, ref string) (digest string, err error) {
	err = c.tryEach(ctx, ref, func(ctx context.Context, at name.Reference) error {
		// Docker Hub counts a GET as a pull. Some other registries answer nothing else.
		head, err := c.puller.Head(ctx, at)
		if err == nil {
			digest = head.Digest.String()
			return nil
		}
		whole, err := c.puller.Get(ctx, at)
		if err == nil {
			digest = whole.Digest.String()
		}
		return err
	})
	return digest, err
}

// tryEach stops at the first place that has the image.
func (c *Client) tryEach(ctx context.Context, ref string, try func(context.Context, name.Reference) error) error {
	named, err := reference.ParseDockerRef(ref)
	if err != nil {
		return err
	}
	var failed failure
	for _, address := range append(c.mirrors(ctx, reference.Domain(named), reference.Path(named)), named.Name()) {
		at, err := locate(address, named)
		if err != nil {
			continue // a node passes such a mirror over too
		}
		bounded, cancel := context.WithTimeout(ctx, maxSilence)
		err = try(bounded, at)
		cancel()
		if err == nil || ctx.Err() != nil || errors.Is(err, imageset.ErrNoPlatform) {
			return cmp.Or(ctx.Err(), err)
		}
		refusal, wasRefused := errors.AsType[*transport.Error](err)
		failed.wasRefused = failed.wasRefused || wasRefused && refusal.StatusCode < http.StatusTooManyRequests
		failed.reasons = append(failed.reasons, c.explain(at.Context().RegistryStr(), err))
	}
	return failed
}

// ErrAbsent matches the error for an image that a registry doesn't have. Many don't tell that from a missing login.
var ErrAbsent = errors.New("no registry has the image")

// failure is what each place has said.
type failure struct {
	reasons    []string
	wasRefused bool
}

func (f failure) Error() string {
	return cmp.Or(strings.Join(f.reasons, "; "), "no registry takes such a name")
}

func (f failure) Is(target error) bool { return f.wasRefused && target == ErrAbsent }

// locate returns an image's tag or digest in a repository. It cuts the host off by itself, since the library would take
// one without a dot or a port for a user of Docker Hub.
func locate(repository string, image reference.Named) (name.Reference, error) {
	var options []name.Option
	repository, isPlain := strings.CutPrefix(strings.TrimPrefix(repository, "https://"), "http://")
	if isPlain {
		options = append(options, name.Insecure)
	}
	host, path, _ := strings.Cut(repository, "/")
	registry, err := name.NewRegistry(host, append(options, name.StrictValidation)...)
	if err != nil {
		return nil, err
	}
	if digest := imagename.Digest(image.String()); digest != "" {
		return registry.Repo(path).Digest(digest), nil
	}
	return registry.Repo(path).Tag(imagename.Tag(image.String())), nil
}

func (c *Client) explain(host string, err error) string {
	refusal, _ := errors.AsType[*transport.Error](err)
	unanswered, _ := errors.AsType[*url.Error](err)
	wantsLogin := refusal != nil && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden)
	switch {
	case refusal != nil && refusal.StatusCode == http.StatusNotFound:
		return host + " doesn't have it"
	case wantsLogin && c.isAnonymous:
		return host + " doesn't have it, or wants your login, which a Deckfile from elsewhere gets only with --trust"
	case wantsLogin:
		return fmt.Sprintf("%s doesn't have it, or wants another login: docker login %[1]s", host)
	case errors.Is(err, context.DeadlineExceeded):
		return host + " doesn't answer"
	case unanswered != nil:
		return fmt.Sprintf("%s can't be reached (%v)", host, unanswered.Err)
	}
	return fmt.Sprintf("%s: %v", host, err)
}
