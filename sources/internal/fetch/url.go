package fetch

import (
	"context"
	"io/fs"
	"net/url"
	"slices"
	"strings"
)

// URL returns the content at an http(s) address.
func (f *Fetcher) URL(ctx context.Context, address string) ([]byte, error) {
	return f.resolveURL(ctx, address, func(ctx context.Context, current string) ([]byte, []*url.URL, error) {
		return get(ctx, current, Access{})
	})
}

// Peek returns the content at an address that may well have none. Unless the lock has the address, it pins and caches
// nothing, and warns of nothing.
func (f *Fetcher) Peek(ctx context.Context, address string) ([]byte, error) {
	key := Pin{URL: Display(address)}.key()
	if slices.ContainsFunc(f.Lock, func(p Pin) bool { return p.key() == key }) {
		return f.URL(ctx, address)
	}
	if !f.Offline {
		data, _, err := get(ctx, address, Access{})
		return data, err
	}
	if _, data, ok := readIndex(key); ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// resolveURL is resolve for an address, which get is given, or the lasting one that the lock has for it.
func (f *Fetcher) resolveURL(ctx context.Context, address string, get func(context.Context, string) ([]byte, []*url.URL, error)) ([]byte, error) {
	request := Pin{URL: Display(address)}
	result, err := f.resolve(ctx, request, func(ctx context.Context, pinned *Pin) (fetched, error) {
		if pinned != nil && pinned.Resolved != "" {
			address = withCredentials(pinned.Resolved, address)
		}
		data, hops, err := get(ctx, address)
		request.Resolved = versioned(address, hops)
		return fetched{request, data}, err
	})
	return result.data, err
}

// versioned returns the address of the release that a "latest" address leads to. Later hops are signed, and expire.
func versioned(address string, hops []*url.URL) string {
	if !strings.Contains(address, "/latest") {
		return ""
	}
	for i := len(hops) - 1; i >= 0; i-- {
		if hop := hops[i]; !strings.Contains(hop.Path, "/latest") {
			if hop.RawQuery != "" {
				return ""
			}
			return Display(hop.String())
		}
	}
	return ""
}

// withCredentials gives address the user and password of another, if they share an origin.
func withCredentials(address, from string) string {
	to, err := url.Parse(address)
	owner, ownerErr := url.Parse(from)
	if err != nil || ownerErr != nil || !sameOrigin(to, owner) {
		return address
	}
	to.User = owner.User
	return to.String()
}
