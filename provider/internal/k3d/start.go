package k3d

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/network"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3ddocker "github.com/k3d-io/k3d/v5/pkg/runtimes/docker"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/docker"
)

func (d *Driver) Start(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	if err := d.removeTools(ctx); err != nil {
		return err
	}
	if err := n.CheckPorts(ctx); err != nil {
		return err
	}
	leave := useLibrary(d.spec.Log)
	defer leave()
	chooseFixes()
	attempt := func(quick bool) error { return d.startNodes(ctx, quick) }
	return startWithFallback(ctx, d.spec.Log, n.Servers(), attempt, d.Stop)
}

// startNodes is one attempt to start a stopped cluster.
func (d *Driver) startNodes(ctx context.Context, quick bool) error {
	cluster, err := k3dclient.ClusterGet(ctx, withoutAside{runtimes.Docker}, &k3dtypes.Cluster{Name: d.spec.Name})
	if err != nil {
		return err
	}
	opts, err := k3dclient.GetClusterStartOptsFromLabels(cluster)
	if err != nil {
		return err
	}
	opts.Intent = k3dtypes.IntentClusterStart
	unlock, err := lockNetwork(ctx, cluster.Network.Name)
	if err != nil {
		return err
	}
	return d.launch(ctx, cluster, opts, quick, unlock, func() {})
}

// launch starts the containers of a cluster, each with its address. It calls unlock once no other cluster can take
// those, and startCaches once no other container can.
func (d *Driver) launch(ctx context.Context, cluster *k3dtypes.Cluster, opts k3dtypes.ClusterStartOpts, quick bool, unlock, startCaches func()) (err error) {
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	placed, err := d.place(ctx, cluster.Network.Name)
	defer func() { err = errors.Join(err, placed.finish(ctx)) }()
	if err != nil {
		return err
	}
	cluster.Network.ID = "" // it may have been made anew
	opts.WaitForServer = true
	opts.EnvironmentInfo, err = d.environmentInfo(ctx, cluster)
	if err != nil {
		return err
	}
	isNew := opts.Intent == k3dtypes.IntentClusterCreate
	var caches, afterCaches sync.WaitGroup
	defer afterCaches.Wait()
	defer caches.Wait()
	started := func(ctx context.Context) {
		if !isNew || placed.placeholders != nil || slices.ContainsFunc(cluster.Nodes, mayRepelPods) {
			return
		}
		if err := d.addAliasesForMirrors(ctx, cluster, opts); err != nil {
			return // k3d tries again, and reports it
		}
		afterCaches.Go(func() {
			caches.Wait() // an earlier pull would pass them by
			d.spec.CanPull()
		})
	}
	if placed.placeholders == nil {
		unlock()
		caches.Go(startCaches)
	} else if isNew {
		d.spec.Warn(fmt.Sprintf("the Docker network %s was made without --subnet, so the nodes keep their addresses only when deck starts them.", cluster.Network.Name))
	}
	err = d.Watch(ctx, func(ctx context.Context) error {
		if quick {
			return startTogether(ctx, placed, cluster, opts, started)
		}
		return k3dclient.ClusterStart(ctx, placed, cluster, opts)
	})
	if err != nil && quick {
		return quickStartError{err}
	}
	if err == nil && placed.placeholders != nil {
		startCaches()
	}
	return err
}

// removeTools removes the helpers that an earlier run has left.
func (d *Driver) removeTools(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	return docker.Each(n.All, func(c types.Container) error {
		if !isTools(c) {
			return nil
		}
		return docker.Remove(ctx, n.Engine, c.ID)
	})
}

// environmentInfo finds the host's address, without k3d's tools container where it can.
func (d *Driver) environmentInfo(ctx context.Context, cluster *k3dtypes.Cluster) (*k3dtypes.EnvironmentInfo, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	if needsToolsNode() || cluster.Network.Name == "host" {
		info, err := k3dclient.GatherEnvironmentInfo(ctx, runtimes.Docker, cluster)
		if err != nil {
			return nil, err
		}
		// k3d leaves it running, perhaps with the address of a node that is yet to start.
		return info, docker.Remove(ctx, engine, d.prefix()+"-tools")
	}
	info, err := runtimes.Docker.Info()
	if err != nil {
		return nil, err
	}
	details, err := engine.NetworkInspect(ctx, cluster.Network.Name, network.InspectOptions{})
	if err != nil {
		return nil, err
	}
	// k3d refuses a network that was made with --subnet and no --gateway.
	if pool, found := poolOf(details); found {
		return &k3dtypes.EnvironmentInfo{RuntimeInfo: *info, HostGateway: pool.gateway}, nil
	}
	gateway, err := k3dclient.GetHostIP(ctx, runtimes.Docker, cluster)
	return &k3dtypes.EnvironmentInfo{RuntimeInfo: *info, HostGateway: gateway}, err
}

// needsToolsNode reports whether Docker runs in a virtual machine, where only a container can find the host's address.
func needsToolsNode() bool {
	info, err := runtimes.Docker.Info()
	return err != nil || k3ddocker.IsDockerDesktop(info.OS) || info.InfoName == "colima"
}
