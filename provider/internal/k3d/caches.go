package k3d

import (
	"context"
	"slices"
	"strings"

	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"github.com/rancher/wharfie/pkg/registries"

	"github.com/getdeck/deck/provider/internal/images"
)

// cachesLabel lists the image caches that a cluster's nodes use.
const cachesLabel = "deck.getdeck.dev/image-caches"

// addCaches puts a cache in front of each registry for which the user has no settings of their own, and returns those caches.
func addCaches(opts *k3dtypes.ClusterCreateOpts) []images.Cache {
	if opts.Registries.Config == nil {
		opts.Registries.Config = &registries.Registry{}
	}
	settings := opts.Registries.Config
	if settings.Mirrors == nil {
		settings.Mirrors = map[string]registries.Mirror{}
	}
	caches := slices.DeleteFunc(images.Caches(), func(cache images.Cache) bool { return hasOwnSettings(opts, cache) })
	var names []string
	for _, cache := range caches {
		// With the upstream second, a cache that is down only costs time.
		settings.Mirrors[cache.Host] = registries.Mirror{Endpoints: []string{cache.URL(), cache.Upstream}}
		names = append(names, cache.Name())
	}
	opts.GlobalLabels[cachesLabel] = strings.Join(names, ",")
	return caches
}

// hasOwnSettings reports whether the config has a mirror, credentials or a proxy for the cache's registry.
func hasOwnSettings(opts *k3dtypes.ClusterCreateOpts, cache images.Cache) bool {
	settings := opts.Registries.Config
	upstreamHost := cache.Upstream[strings.LastIndex(cache.Upstream, "/")+1:]
	mirrored := hasKey(settings.Mirrors, "*") || hasKey(settings.Mirrors, cache.Host)
	configured := hasKey(settings.Configs, cache.Host) || hasKey(settings.Configs, upstreamHost)
	proxied := opts.Registries.Create != nil && opts.Registries.Create.Options.Proxy.RemoteURL == cache.Upstream
	return mirrored || configured || proxied
}

func hasKey[V any](m map[string]V, key string) bool {
	_, found := m[key]
	return found
}

func (d *Driver) ResumeCaches(ctx context.Context) {
	n, err := d.containers.Nodes(ctx)
	if err != nil || len(n.Kubelets) == 0 {
		return
	}
	labels := n.Kubelets[0].Labels
	used := strings.Split(labels[cachesLabel], ",")
	caches := slices.DeleteFunc(images.Caches(), func(cache images.Cache) bool { return !slices.Contains(used, cache.Name()) })
	images.StartCaches(ctx, n.Engine, d.spec.Log, labels[k3dtypes.LabelNetwork], caches)
}
