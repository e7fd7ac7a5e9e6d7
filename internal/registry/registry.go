// Package registry reads images from registries, on this machine and with the credentials of docker login.
package registry

import (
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
)

// maxSilence bounds the wait for a manifest, and for each next byte of a layer.
const maxSilence = time.Minute

// Mirrors returns the URLs of the repositories to try before an image's own, such as http://mirror.test/library/shop.
type Mirrors func(ctx context.Context, host, path string) []string

// Client is safe for concurrent use.
type Client struct {
	puller  *remote.Puller
	mirrors Mirrors
}

// New returns a client that asks the mirrors first, as a node does.
func New(mirrors Mirrors) (*Client, error) {
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithUserAgent("deck"))
	return &Client{puller, mirrors}, err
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
	version := strings.TrimPrefix(named.String(), named.Name())
	var failures []string
	for _, address := range append(c.mirrors(ctx, reference.Domain(named), reference.Path(named)), named.Name()) {
		at, err := parse(address + version)
		if err != nil {
			continue // a node passes such a mirror over too
		}
		bounded, cancel := context.WithTimeout(ctx, maxSilence)
		err = try(bounded, at)
		cancel()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, explain(at.Context().RegistryStr(), err))
	}
	if len(failures) == 0 {
		return errors.New("no registry takes such a name")
	}
	return errors.New(strings.Join(failures, "; "))
}

func parse(address string) (name.Reference, error) {
	if plain, isPlain := strings.CutPrefix(address, "http://"); isPlain {
		return name.ParseReference(plain, name.Insecure)
	}
	return name.ParseReference(strings.TrimPrefix(address, "https://"))
}

func explain(host string, err error) string {
	refusal, _ := errors.AsType[*transport.Error](err)
	unanswered, _ := errors.AsType[*url.Error](err)
	switch {
	case refusal != nil && refusal.StatusCode == http.StatusNotFound:
		return host + " doesn't have it"
	case refusal != nil && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return fmt.Sprintf("%s doesn't have it, or wants docker login %[1]s", host)
	case errors.Is(err, context.DeadlineExceeded):
		return host + " doesn't answer"
	case unanswered != nil:
		return fmt.Sprintf("%s can't be reached (%v)", host, unanswered.Err)
	}
	return fmt.Sprintf("%s: %v", host, err)
}
