package images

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
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
	"github.com/docker/docker/errdefs"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	// cacheLabel marks a cache's container and volume. Its value is the registry that is cached.
	cacheLabel = "deck.getdeck.dev/image-cache"
	cacheImage = "registry:2"
	cachePort  = "5000"
)

// Cache is a pull-through cache of one registry, which all clusters share.
type Cache struct {
	// Host is the registry as images name it, and Upstream is the URL that serves it.
	Host, Upstream string
}

// Caches returns a cache for each registry that the user wants cached, in order of host.
func Caches() []Cache {
	setting := cmp.Or(os.Getenv("DECK_IMAGE_CACHE_REGISTRIES"), "docker.io,ghcr.io,quay.io,registry.k8s.io")
	upstreams := map[string]string{}
	for entry := range strings.FieldsFuncSeq(setting, func(r rune) bool { return r == ',' || r == ' ' }) {
		host, address, found := strings.Cut(entry, "=")
		if !found {
			address = "https://" + strings.Replace(host, "docker.io", "registry-1.docker.io", 1)
		}
		upstreams[host] = address
	}
	var caches []Cache
	for _, host := range slices.Sorted(maps.Keys(upstreams)) {
		caches = append(caches, Cache{host, upstreams[host]})
	}
	return caches
}

// Name is that of the cache's container and of its volume.
func (c Cache) Name() string {
	return "deck-cache-" + driver.Shorten(words.Slug(c.Host)) + "-" + driver.Digest([]byte(c.Upstream))[:6]
}

// URL is where a node reaches the cache.
func (c Cache) URL() string { return "http://" + c.Name() + ":" + cachePort }

// StartCaches runs the caches and joins them to a cluster's network. A failure is only a warning.
func StartCaches(ctx context.Context, engine client.APIClient, log driver.Log, networkName string, caches []Cache) {
	if len(caches) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	unlock, err := home.Lock(ctx, "image-cache", nil)
	if err == nil {
		defer unlock()
		err = Pull(ctx, engine, log, cacheImage)
	}
	if err != nil {
		log.Warn(fmt.Sprintf("the image cache isn't used: %v", err))
		return
	}
	var group sync.WaitGroup
	for _, cache := range caches {
		group.Go(func() {
			err := cache.start(ctx, engine, networkName)
			if err != nil && ctx.Err() == nil {
				log.Warn(fmt.Sprintf("images from %s aren't cached: %v", cache.Host, err))
			}
		})
	}
	group.Wait()
}

// create makes the cache's container, unless it exists.
func (c Cache) create(ctx context.Context, engine client.APIClient) error {
	labels := map[string]string{cacheLabel: c.Host, docker.FormatLabel: "1"}
	// With these, k3d's own CLI takes the cache for a shared registry, and disconnects it when it deletes a cluster.
	containerLabels := map[string]string{"app": "k3d", k3dtypes.LabelRole: string(k3dtypes.RegistryRole)}
	maps.Copy(containerLabels, labels)
	settings := &container.Config{
		Image: cacheImage, Labels: containerLabels,
		Env: []string{"REGISTRY_PROXY_REMOTEURL=" + c.Upstream, "REGISTRY_STORAGE_DELETE_ENABLED=true"},
	}
	storage := mount.Mount{Type: mount.TypeVolume, Source: c.Name(), Target: "/var/lib/registry", VolumeOptions: &mount.VolumeOptions{Labels: labels}}
	_, err := engine.ContainerCreate(ctx, settings, &container.HostConfig{Mounts: []mount.Mount{storage}}, nil, nil, c.Name())
	if errdefs.IsConflict(err) {
		return nil
	}
	return err
}

func (c Cache) start(ctx context.Context, engine client.APIClient, networkName string) error {
	if err := c.create(ctx, engine); err != nil {
		return err
	}
	name := c.Name()
	details, err := engine.ContainerInspect(ctx, name)
	if err != nil {
		return err
	}
	_, connected := details.NetworkSettings.Networks[networkName]
	for joined, endpoint := range details.NetworkSettings.Networks {
		if joined == "bridge" || details.State.Running {
			continue
		}
		// A stopped container keeps networks that have since been deleted, and can't start with them.
		_, err := engine.NetworkInspect(ctx, cmp.Or(endpoint.NetworkID, joined), network.InspectOptions{})
		if !client.IsErrNotFound(err) {
			continue
		}
		if err := engine.NetworkDisconnect(ctx, joined, name, true); err != nil {
			return err
		}
		if joined == networkName {
			connected = false
		}
	}
	if details.State.Paused {
		// containerd falls back from a mirror that is stopped, but hangs on one that is paused.
		if err := engine.ContainerUnpause(ctx, name); err != nil {
			return err
		}
	}
	if !connected {
		if err := engine.NetworkConnect(ctx, networkName, name, nil); err != nil {
			return err
		}
	}
	return engine.ContainerStart(ctx, name, container.StartOptions{})
}

// CacheSize is how much the cache of one registry holds.
type CacheSize struct {
	Registry string
	Bytes    int64
}

// CacheSizes returns the size of each image cache.
func CacheSizes(ctx context.Context) ([]CacheSize, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	usage, err := engine.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.VolumeObject}})
	var caches []CacheSize
	for _, v := range usage.Volumes {
		if host := v.Labels[cacheLabel]; host != "" && v.UsageData != nil {
			caches = append(caches, CacheSize{host, max(0, v.UsageData.Size)})
		}
	}
	slices.SortFunc(caches, func(a, b CacheSize) int { return strings.Compare(a.Registry, b.Registry) })
	return caches, err
}

// ClearCaches deletes the caches. Clusters that used them pull from the registries themselves.
func ClearCaches(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return err
	}
	containers, err := docker.List(ctx, cacheLabel)
	if err == nil {
		err = docker.Each(containers, func(c types.Container) error { return docker.Remove(ctx, engine, c.ID) })
	}
	if err != nil {
		return err
	}
	return docker.RemoveVolumes(ctx, engine, cacheLabel)
}
