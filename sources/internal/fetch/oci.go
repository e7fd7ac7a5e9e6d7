package fetch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/helmpath"
	"helm.sh/helm/v3/pkg/registry"
)

var registryHiccup = regexp.MustCompile(`status code (5\d\d|429)|connection (reset|refused)|EOF`)

// pull gets a chart from an OCI registry, with the credentials of helm registry login or docker login.
func pull(ctx context.Context, ref, version string, access Access) (string, []byte, error) {
	address, err := url.Parse(ref)
	if err != nil {
		return "", nil, fmt.Errorf("%s isn't a valid OCI address", Display(ref))
	}
	takeCredentials(address, &access)
	name := address.Host + address.Path
	var data []byte
	try := func(plainHTTP bool) error {
		client, err := registryClient(ctx, access, plainHTTP)
		if err != nil {
			return err
		}
		tagged := name
		if !strings.ContainsAny(address.Path, ":@") {
			// A registry may allow pulling but not listing, so an exact version asks for no list.
			if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
				tags, err := client.Tags(name)
				if err != nil {
					return err
				}
				if version, err = pick(tags, version); err != nil {
					return err
				}
			}
			tagged += ":" + version
		}
		result, err := client.Pull(tagged)
		if err == nil {
			data = result.Chart.Data
			version = cmp.Or(version, result.Chart.Meta.Version)
		}
		return err
	}
	err = retry(ctx, func(err error) bool { return registryHiccup.MatchString(err.Error()) }, func() error {
		err := try(access.PlainHTTP)
		// Docker, too, lets a registry on this machine go without TLS.
		local := address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
		if err != nil && local && strings.Contains(err.Error(), "HTTP response to HTTPS client") {
			return try(true)
		}
		return err
	})
	if err != nil {
		return "", nil, fmt.Errorf("can't pull oci://%s: %s", name, Display(err.Error()))
	}
	return version, data, nil
}

func registryClient(ctx context.Context, access Access, plainHTTP bool) (*registry.Client, error) {
	client, err := access.client(ctx)
	if err != nil {
		return nil, err
	}
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(client), registry.ClientOptWriter(io.Discard), registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))),
		registry.ClientOptBasicAuth(access.Username, access.Password),
	}
	if plainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	return registry.NewClient(options...)
}
