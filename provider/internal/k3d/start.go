package k3d

import (
	"context"

	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3ddocker "github.com/k3d-io/k3d/v5/pkg/runtimes/docker"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/provider/internal/docker"
)

func (d *Driver) Start(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	servers := 0
	for _, c := range n.All {
		if role(c) == k3dtypes.ServerRole {
			servers++
		}
		if isTools(c) {
			if err := docker.Remove(ctx, n.Engine, c.ID); err != nil {
				return err
			}
		}
	}
	if err := n.CheckPorts(ctx); err != nil {
		return err
	}
	leave := useLibrary(d.spec.Log)
	defer leave()
	chooseFixes()
	attempt := func(quick bool) error { return d.startNodes(ctx, quick) }
	return startWithFallback(ctx, d.spec.Log, servers, attempt, d.Stop)
}

// startNodes is one attempt to start a stopped cluster.
func (d *Driver) startNodes(ctx context.Context, quick bool) error {
	cluster, err := k3dclient.ClusterGet(ctx, runtimes.Docker, &k3dtypes.Cluster{Name: d.spec.Name})
	if err != nil {
		return err
	}
	opts, err := k3dclient.GetClusterStartOptsFromLabels(cluster)
	if err != nil {
		return err
	}
	opts.WaitForServer = true
	opts.Intent = k3dtypes.IntentClusterStart
	opts.EnvironmentInfo, err = environmentInfo(ctx, cluster)
	if err != nil {
		return err
	}
	if !quick {
		return k3dclient.ClusterStart(ctx, runtimes.Docker, cluster, opts)
	}
	if err := startTogether(ctx, cluster, opts); err != nil {
		return quickStartError{err}
	}
	return nil
}

// environmentInfo finds the host's address, without k3d's tools container where it can.
func environmentInfo(ctx context.Context, cluster *k3dtypes.Cluster) (*k3dtypes.EnvironmentInfo, error) {
	if needsToolsNode() || cluster.Network.Name == "host" {
		return k3dclient.GatherEnvironmentInfo(ctx, runtimes.Docker, cluster)
	}
	info, err := runtimes.Docker.Info()
	if err != nil {
		return nil, err
	}
	gateway, err := k3dclient.GetHostIP(ctx, runtimes.Docker, cluster)
	return &k3dtypes.EnvironmentInfo{RuntimeInfo: *info, HostGateway: gateway}, err
}

// needsToolsNode reports whether Docker runs in a virtual machine, where only a container can find the host's address.
func needsToolsNode() bool {
	info, err := runtimes.Docker.Info()
	return err != nil || k3ddocker.IsDockerDesktop(info.OS) || info.InfoName == "colima"
}
