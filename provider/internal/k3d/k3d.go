// Package k3d runs a cluster as k3s nodes in Docker, with k3d as a library.
package k3d

import (
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/images"
	"github.com/getdeck/deck/provider/internal/prefetch"
)

// Version is that of the k3d module in go.mod.
const Version = "5.8.3"

// serverGrace covers the drain with which a server stops: the 30 s that a pod has by default, and then k3s's own end.
const serverGrace = 40 * time.Second

// Driver runs one k3d cluster.
type Driver struct {
	images.Loader
	spec       driver.Spec
	simple     v1alpha5.SimpleConfig
	containers docker.Cluster
}

var (
	_ driver.ImageLoader = (*Driver)(nil)
	_ driver.CacheUser   = (*Driver)(nil)
	_ driver.MirrorUser  = (*Driver)(nil)
	_ prefetch.Host      = (*Driver)(nil)
	_ driver.NodeRunner  = (*Driver)(nil)
	_ driver.Snapshotter = (*Driver)(nil)
	_ driver.Mender      = (*Driver)(nil)
)

// New returns the driver for a spec whose Config is from ReadConfig.
func New(spec driver.Spec) driver.Driver {
	d := &Driver{
		spec:   spec,
		simple: spec.Config.Native.(v1alpha5.SimpleConfig),
		containers: docker.Cluster{
			Name: spec.Name, NameLabel: k3dtypes.LabelClusterName,
			RoleLabel: k3dtypes.LabelRole, ServerRole: string(k3dtypes.ServerRole), AgentRole: string(k3dtypes.AgentRole),
			BalancerRole: string(k3dtypes.LoadBalancerRole), ServerGrace: serverGrace,
		},
	}
	d.Loader = images.NewLoader(spec, d.containers)
	return d
}

// PrefetchCluster can copy, since k3s has containerd keep the layers that it has unpacked.
func (d *Driver) PrefetchCluster() prefetch.Cluster {
	return prefetch.Cluster{Nodes: d.Loader.Nodes, CanCopy: true}
}

// List returns the names of the k3d clusters, whoever made them.
func List(ctx context.Context) ([]string, error) {
	return docker.ClusterNames(ctx, k3dtypes.LabelClusterName)
}

// FindByServer returns the ports of the cluster whose API server has the URL.
func FindByServer(ctx context.Context, url string) (driver.Status, bool) {
	return docker.FindByServer(ctx, k3dtypes.LabelClusterName, url)
}

func role(c types.Container) k3dtypes.Role { return k3dtypes.Role(c.Labels[k3dtypes.LabelRole]) }

// isTools reports whether a container is k3d's short-lived helper, or a placeholder of deck's.
func isTools(c types.Container) bool { return role(c) == "" || role(c) == k3dtypes.NoRole }

// Stop notes the nodes' addresses for the next start.
func (d *Driver) Stop(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	keep := observeAddresses(ctx, n)
	if keep == nil {
		return d.containers.Stop(ctx)
	}
	// The first note also shows that a stop has begun. The second is for a server that has been restarted meanwhile.
	// Without them there is other evidence of the addresses, so a full disk needn't keep the cluster running.
	_ = leaveNote(ctx, n.Engine, n.Kubelets[0], keep)
	err = d.containers.Stop(ctx)
	_ = leaveNote(ctx, n.Engine, n.Kubelets[0], keep)
	return err
}

func (d *Driver) Kubeconfig(ctx context.Context) (*clientcmdapi.Config, error) {
	leave := useLibrary(d.spec.Log)
	defer leave()
	return k3dclient.KubeconfigGet(ctx, withoutAside{runtimes.Docker}, &k3dtypes.Cluster{Name: d.spec.Name})
}

func (d *Driver) NodeStarts(ctx context.Context) (map[string]time.Time, error) {
	return d.containers.NodeStarts(ctx)
}

// Remove does what k3d's ClusterDelete does, and also when no node was made or the nodes are half made.
func (d *Driver) Remove(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	name := d.prefix()
	external := false
	if len(n.Members) > 0 {
		labels := n.Members[0].Labels
		external = isExternal(labels)
		name = labels[k3dtypes.LabelNetwork]
	}
	own := slices.DeleteFunc(n.All, func(c types.Container) bool { return isSharedRegistry(c, name) })
	if err := docker.Each(own, func(c types.Container) error { return docker.Remove(ctx, n.Engine, c.ID) }); err != nil {
		return err
	}
	if !external {
		if err := removeNetwork(ctx, n.Engine, name); err != nil {
			return err
		}
	}
	return docker.RemoveVolumes(ctx, n.Engine, k3dtypes.LabelClusterName+"="+d.spec.Name)
}
