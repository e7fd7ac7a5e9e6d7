package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	dockernetwork "github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"
	"github.com/docker/docker/errdefs"
	k3d "github.com/k3d-io/k3d/v5/pkg/types"
	"github.com/rancher/wharfie/pkg/registries"

	"github.com/getdeck/deck/internal/home"
)

const (
	// cacheLabel marks a cache's container and volume. Its value is the registry that is cached.
	cacheLabel = "deck.getdeck.dev/image-cache"
	cacheImage = "registry:2"
	cachePort  = "5000"
)

// cachedRegistries maps each registry to cache to the address that serves it.
func cachedRegistries() map[string]string {
	setting := os.Getenv("DECK_IMAGE_CACHE_REGISTRIES")
	if setting == "" {
		setting = "docker.io,ghcr.io,quay.io,registry.k8s.io"
	}
	upstreams := map[string]string{}
	for entry := range strings.FieldsFuncSeq(setting, func(r rune) bool { return r == ',' || r == ' ' }) {
		host, address, found := strings.Cut(entry, "=")
		if !found {
			address = "https://" + strings.Replace(host, "docker.io", "registry-1.docker.io", 1)
		}
		upstreams[host] = address
	}
	return upstreams
}

// cacheName names the container and the volume of one registry's cache.
func cacheName(host, upstream string) string {
	return "deck-cache-" + shorten(notInName.ReplaceAllString(strings.ToLower(host), "-")) + "-" + digest([]byte(upstream))[:6]
}

// addCacheMirrors puts a cache in front of each registry for which the user has no settings of their own.
func addCacheMirrors(opts *k3d.ClusterCreateOpts) map[string]string {
	if opts.Registries.Config == nil {
		opts.Registries.Config = &registries.Registry{}
	}
	settings, cached := opts.Registries.Config, cachedRegistries()
	if settings.Mirrors == nil {
		settings.Mirrors = map[string]registries.Mirror{}
	}
	_, mirrorsAll := settings.Mirrors["*"]
	for host, upstream := range cached {
		_, mirrored := settings.Mirrors[host]
		_, configured := settings.Configs[host]
		_, upstreamConfigured := settings.Configs[upstream[strings.LastIndex(upstream, "/")+1:]]
		proxied := opts.Registries.Create != nil && opts.Registries.Create.Options.Proxy.RemoteURL == upstream
		if mirrorsAll || mirrored || configured || upstreamConfigured || proxied {
			delete(cached, host)
			continue
		}
		// With the upstream second, a cache that is down only costs time.
		settings.Mirrors[host] = registries.Mirror{Endpoints: []string{"http://" + cacheName(host, upstream) + ":" + cachePort, upstream}}
	}
	return cached
}

// startCaches runs the caches and joins them to a cluster's network. A failure is only a warning.
func (p *Provider) startCaches(ctx context.Context, engine client.APIClient, network string, cached map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	unlock, err := home.Lock(ctx, "image-cache", nil)
	if err == nil {
		defer unlock()
		err = p.pullImages(ctx, engine, cacheImage)
	}
	if err != nil {
		p.options.Warn(fmt.Sprintf("the image cache isn't used: %v", err))
		return
	}
	var group sync.WaitGroup
	for host, upstream := range cached {
		group.Go(func() {
			if err := startCache(ctx, engine, network, host, upstream); err != nil && ctx.Err() == nil {
				p.options.Warn(fmt.Sprintf("images from %s aren't cached: %v", host, err))
			}
		})
	}
	group.Wait()
}

func startCache(ctx context.Context, engine client.APIClient, network, host, upstream string) error {
	name, labels := cacheName(host, upstream), map[string]string{cacheLabel: host, formatLabel: "1"}
	// With these, k3d's own CLI takes the cache for a shared registry, and disconnects it when it deletes a cluster.
	containerLabels := map[string]string{"app": "k3d", k3d.LabelRole: string(k3d.RegistryRole)}
	maps.Copy(containerLabels, labels)
	_, err := engine.ContainerCreate(ctx,
		&container.Config{Image: cacheImage, Labels: containerLabels, Env: []string{"REGISTRY_PROXY_REMOTEURL=" + upstream, "REGISTRY_STORAGE_DELETE_ENABLED=true"}},
		&container.HostConfig{Mounts: []mount.Mount{{Type: mount.TypeVolume, Source: name, Target: "/var/lib/registry", VolumeOptions: &mount.VolumeOptions{Labels: labels}}}},
		nil, nil, name)
	if err != nil && !errdefs.IsConflict(err) {
		return err
	}
	details, err := engine.ContainerInspect(ctx, name)
	if err != nil {
		return err
	}
	_, connected := details.NetworkSettings.Networks[network]
	for joined, endpoint := range details.NetworkSettings.Networks {
		if joined == "bridge" || details.State.Running {
			continue
		}
		// A stopped container keeps networks that have since been deleted, and can't start with them.
		if _, err := engine.NetworkInspect(ctx, cmp.Or(endpoint.NetworkID, joined), dockernetwork.InspectOptions{}); client.IsErrNotFound(err) {
			if err := engine.NetworkDisconnect(ctx, joined, name, true); err != nil {
				return err
			}
			connected = connected && joined != network
		}
	}
	if details.State.Paused {
		// containerd falls back from a mirror that is stopped, but hangs on one that is paused.
		if err := engine.ContainerUnpause(ctx, name); err != nil {
			return err
		}
	}
	if !connected {
		if err := engine.NetworkConnect(ctx, network, name, nil); err != nil {
			return err
		}
	}
	return engine.ContainerStart(ctx, name, container.StartOptions{})
}

// resumeCaches brings back the caches that an existing cluster's nodes are set up to use.
func (d *k3dDriver) resumeCaches(ctx context.Context) {
	n, err := d.nodes(ctx)
	if err != nil || len(n.kubelets) == 0 {
		return
	}
	labels, cached := n.kubelets[0].Labels, cachedRegistries()
	maps.DeleteFunc(cached, func(host, upstream string) bool {
		return !slices.Contains(strings.Split(labels[cachesLabel], ","), cacheName(host, upstream))
	})
	if len(cached) > 0 {
		d.startCaches(ctx, n.engine, labels[k3d.LabelNetwork], cached)
	}
}

// ImageCache is the cached images of one registry.
type ImageCache struct {
	Registry string `json:"registry"`
	Bytes    int64  `json:"bytes"`
}

// ImageCaches returns the size of each image cache.
func ImageCaches(ctx context.Context) ([]ImageCache, error) {
	engine, err := docker()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	usage, err := engine.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.VolumeObject}})
	var caches []ImageCache
	for _, v := range usage.Volumes {
		if host := v.Labels[cacheLabel]; host != "" && v.UsageData != nil {
			caches = append(caches, ImageCache{host, max(0, v.UsageData.Size)})
		}
	}
	slices.SortFunc(caches, func(a, b ImageCache) int { return strings.Compare(a.Registry, b.Registry) })
	return caches, err
}

// ClearImageCaches deletes the caches. Clusters that used them pull from the registries themselves.
func ClearImageCaches(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	engine, err := docker()
	if err != nil {
		return err
	}
	containers, err := listContainers(ctx, cacheLabel)
	if err == nil {
		err = each(containers, func(c types.Container) error { return removeContainer(ctx, engine, c.ID) })
	}
	if err != nil {
		return err
	}
	return removeVolumes(ctx, engine, cacheLabel)
}

func removeVolumes(ctx context.Context, engine client.APIClient, label string) error {
	volumes, err := engine.VolumeList(ctx, volume.ListOptions{Filters: withLabel(label)})
	if err != nil {
		return err
	}
	for _, v := range volumes.Volumes {
		// One that another container still uses isn't this cluster's alone.
		if err := engine.VolumeRemove(ctx, v.Name, true); err != nil && !errdefs.IsConflict(err) {
			return err
		}
	}
	return nil
}
