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
		var result *registry.PullResult
		if strings.ContainsAny(address.Path, ":@") {
			result, err = client.Pull(name)
		} else {
			result, version, err = pullVersion(client, name, version)
		}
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

// pullVersion pulls the tag that want names, or else the highest in its range. It returns want if it finds neither.
func pullVersion(client *registry.Client, name, want string) (*registry.PullResult, string, error) {
	// A registry may allow pulling but not listing, so a version is tried first. One such as 1.2 is also a range.
	if _, err := semver.NewVersion(want); err == nil {
		result, err := client.Pull(name + ":" + want)
		_, partial := semver.StrictNewVersion(strings.TrimPrefix(want, "v"))
		if err == nil || partial == nil || registryHiccup.MatchString(err.Error()) {
			return result, want, err
		}
	}
	tags, err := client.Tags(name)
	if err != nil {
		return nil, want, err
	}
	version, err := pick(tags, want)
	if err != nil {
		return nil, want, err
	}
	result, err := client.Pull(name + ":" + version)
	return result, version, err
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
