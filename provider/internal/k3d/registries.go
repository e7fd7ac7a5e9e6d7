package k3d

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"github.com/rancher/wharfie/pkg/registries"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// addAliasesForMirrors gives the nodes of a starting cluster their host aliases, which k3d does only at the end.
// containerd would pass over a mirror that is named by one.
func (d *Driver) addAliasesForMirrors(ctx context.Context, cluster *k3dtypes.Cluster, opts k3dtypes.ClusterStartOpts) error {
	if d.simple.Registries.Config == "" || cluster.Network.Name == "host" {
		return nil
	}
	host := k3dtypes.HostAlias{IP: opts.EnvironmentInfo.HostGateway.String(), Hostnames: []string{k3dtypes.DefaultK3dInternalHostRecord}}
	action := k3dclient.NewHostAliasesInjectEtcHostsAction(alreadyStarted{runtimes.Docker}, append(slices.Clone(opts.HostAliases), host))
	var group errgroup.Group
	for _, node := range cluster.Nodes {
		if runsK3s(node) {
			group.Go(func() error { return action.Run(ctx, node) })
		}
	}
	return group.Wait()
}

// mayRepelPods reports whether only its Node can say what a node runs.
func mayRepelPods(node *k3dtypes.Node) bool {
	return slices.ContainsFunc(node.Args, func(arg string) bool {
		return strings.Contains(arg, "node-taint") || strings.Contains(arg, "disable-agent")
	})
}

// Mirrors goes by registries.yaml as k3s reads it, and ends with the registry itself if that is a container.
func (d *Driver) Mirrors(ctx context.Context, host, repository string) (urls []string) {
	settings := d.registrySettings(ctx)
	mirror, found := settings.Mirrors[host]
	if !found {
		mirror = settings.Mirrors["*"]
	}
	for _, endpoint := range mirror.Endpoints {
		if !strings.Contains(endpoint, "://") {
			endpoint = "https://" + endpoint
		}
		if address, err := url.Parse(endpoint); err == nil {
			prefix := strings.TrimPrefix(address.Path, "/v2")
			urls = append(urls, address.Scheme+"://"+path.Join(cmp.Or(fromThisMachine(ctx, address.Host), address.Host), prefix, rewrite(mirror, repository)))
		}
	}
	if published := fromThisMachine(ctx, host); published != "" {
		urls = append(urls, "http://"+published+"/"+repository)
	}
	return urls
}

// registrySettings is empty if they can't be read. Making the cluster says why.
func (d *Driver) registrySettings(ctx context.Context) (settings registries.Registry) {
	text := []byte(d.simple.Registries.Config)
	if len(text) > 0 && !strings.Contains(string(text), "\n") {
		text, _ = d.spec.ReadFile(ctx, string(text))
	}
	_ = yaml.Unmarshal(text, &settings)
	return settings
}

func rewrite(mirror registries.Mirror, repository string) string {
	for _, pattern := range slices.Sorted(maps.Keys(mirror.Rewrites)) {
		if rule, err := regexp.Compile(pattern); err == nil && rule.MatchString(repository) {
			return rule.ReplaceAllString(repository, mirror.Rewrites[pattern])
		}
	}
	return repository
}

// fromThisMachine returns the address on loopback of a HOST:PORT that only containers know, or "" for any other.
func fromThisMachine(ctx context.Context, address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || net.ParseIP(host) != nil || host == "localhost" {
		return ""
	}
	if host == k3dtypes.DefaultK3dInternalHostRecord {
		return net.JoinHostPort(driver.Loopback, port)
	}
	if published := docker.PublishedPort(ctx, host, port); published != "" {
		return net.JoinHostPort(driver.Loopback, published)
	}
	return ""
}
