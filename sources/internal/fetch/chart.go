package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/getdeck/deck/internal/suggest"
)

// Some repositories answer only Helm, and some send a package, rather than its description, only if asked as Helm asks.
var (
	helmAgent     = "Helm/" + strings.TrimPrefix(chartutil.DefaultCapabilities.HelmVersion.Version, "v") + " deck"
	indexHeader   = http.Header{"User-Agent": {helmAgent}}
	packageHeader = http.Header{"User-Agent": {helmAgent}, "Accept": {"application/gzip,application/octet-stream"}}
)

// Chart returns a packaged chart from a chart repository or an OCI registry. The version may be a range, or empty.
func (f *Fetcher) Chart(ctx context.Context, repository, name, version string, access Access) ([]byte, error) {
	trimmed := strings.TrimRight(repository, "/")
	if !strings.Contains(repository, "?") {
		repository = trimmed // a query's last slash may belong to a signature
	}
	request := Pin{Repository: Display(trimmed), Chart: name, Requested: version}
	result, err := f.resolve(ctx, request, func(ctx context.Context, pinned *Pin) (fetched, error) {
		if pinned != nil {
			version = pinned.Version
		}
		var data []byte
		var err error
		if strings.HasPrefix(repository, "oci://") {
			request.Version, data, err = pull(ctx, strings.TrimSuffix(repository+"/"+name, "/"), version, access)
		} else {
			request.Version, data, err = f.fromRepository(ctx, repository, name, version, access)
		}
		return fetched{request, data}, err
	})
	return result.data, err
}

// Package returns the packaged chart at an http(s) address. It is pinned as any other URL is.
func (f *Fetcher) Package(ctx context.Context, address *url.URL, access Access) ([]byte, error) {
	return f.resolveURL(ctx, address.String(), func(ctx context.Context, current string) ([]byte, []*url.URL, error) {
		at, err := url.Parse(current)
		if err != nil {
			return nil, nil, fmt.Errorf("%s isn't a valid URL", Display(current))
		}
		// A lock may name another host, which a redirect led to.
		access, err := withHelmCredentials(at, access.forAddress(address, at), holdsPackage)
		if err != nil {
			return nil, nil, err
		}
		return getPackage(ctx, at.String(), access)
	})
}

func getPackage(ctx context.Context, address string, access Access) ([]byte, []*url.URL, error) {
	data, hops, err := getWith(ctx, address, access, packageHeader)
	if status, _ := errors.AsType[StatusError](err); status.Code == http.StatusNotAcceptable {
		return getWith(ctx, address, access, indexHeader)
	}
	return data, hops, err
}

func (f *Fetcher) fromRepository(ctx context.Context, repository, name, version string, access Access) (string, []byte, error) {
	base, err := url.Parse(repository)
	if err != nil {
		return "", nil, fmt.Errorf("%s isn't a valid URL", Display(repository))
	}
	access, err = withHelmCredentials(base, access, isRepository)
	if err != nil {
		return "", nil, err
	}
	index, err := f.indexes.do(repository, func() (*chartIndex, error) { return readChartIndex(ctx, base, access) })
	if err != nil {
		return "", nil, err
	}
	entries := index.Entries[name]
	if len(entries) == 0 {
		return "", nil, fmt.Errorf("%s has no chart %q.%s", Display(repository), name, suggest.HintOrList(name, slices.Sorted(maps.Keys(index.Entries))))
	}
	entry, err := pickEntry(entries, version)
	if err != nil {
		return "", nil, fmt.Errorf("chart %s of %s: %w", name, Display(repository), err)
	}
	addresses := addressesOf(base, entry.URLs, access.PassCredentials)
	if len(addresses) == 0 {
		return "", nil, fmt.Errorf("%s lists no address for %s %s", Display(repository), name, entry.Version)
	}
	data, err := firstOf(addresses, func(address *url.URL) (data []byte, err error) {
		if address.Scheme == "oci" {
			_, data, err = pull(ctx, address.String(), entry.Version, access.forAddress(base, address))
		} else {
			data, _, err = getPackage(ctx, address.String(), access.forAddress(base, address))
		}
		return data, err
	})
	return entry.Version, data, err
}

func readChartIndex(ctx context.Context, base *url.URL, access Access) (*chartIndex, error) {
	addresses := addressesOf(base, []string{"index.yaml"}, false)
	data, err := firstOf(addresses, func(address *url.URL) ([]byte, error) {
		data, _, err := getWith(ctx, address.String(), access, indexHeader)
		return data, err
	})
	if err != nil {
		return nil, err
	}
	return parseChartIndex(Display(addresses[0].String()), data)
}

// maxMirrors bounds how many of a version's URLs are tried.
const maxMirrors = 3

// addressesOf returns where the URLs that a repository lists may lead, in the order to try. One that is relative has up to
// three readings, which mostly agree: with its own query, that of helm install, and that of helm dependency update.
func addressesOf(base *url.URL, listed []string, passQuery bool) (addresses []*url.URL) {
	add := func(address *url.URL) {
		if !slices.ContainsFunc(addresses, func(known *url.URL) bool { return known.String() == address.String() }) {
			addresses = append(addresses, address)
		}
	}
	for _, text := range listed[:min(len(listed), maxMirrors)] {
		ref, err := url.Parse(text)
		if err != nil || text == "" {
			continue
		}
		// The repository's query may be its password, so it goes to no other host.
		if ref.IsAbs() || ref.Host != "" && !passQuery && !mayShare(base, base.ResolveReference(ref)) {
			add(base.ResolveReference(ref))
			continue
		}
		if ref.RawQuery != "" {
			add(base.JoinPath("/").ResolveReference(ref))
		}
		resolved, _ := repo.ResolveReferenceURL(base.String(), text) // both have been parsed
		if address, err := url.Parse(resolved); err == nil {
			add(address)
		}
		if ref.Host == "" {
			add(base.JoinPath(ref.EscapedPath()))
		}
	}
	return addresses
}

// firstOf returns the content of the first address that has any, or else the first one's error.
func firstOf(addresses []*url.URL, get func(*url.URL) ([]byte, error)) ([]byte, error) {
	var first error
	for _, address := range addresses {
		data, err := get(address)
		if err == nil {
			return data, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}
