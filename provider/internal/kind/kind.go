// Package kind runs a cluster as kubeadm nodes in Docker, with kind as a library.
package kind

import (
	"context"
	"os"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/images"
	"github.com/getdeck/deck/provider/internal/prefetch"
)

// Version is that of the kind module in go.mod.
const Version = "0.33.0"

const (
	nameLabel = "io.x-k8s.kind.cluster"
	roleLabel = "io.x-k8s.kind.role"
)

// Driver runs one kind cluster.
type Driver struct {
	images.Loader
	spec       driver.Spec
	config     *v1alpha4.Cluster
	containers docker.Cluster
}

var (
	_ driver.ImageLoader = (*Driver)(nil)
	_ prefetch.Host      = (*Driver)(nil)
	_ driver.NodeRunner  = (*Driver)(nil)
)

// New returns the driver for a spec whose Config is from ReadConfig.
func New(spec driver.Spec) driver.Driver {
	d := &Driver{
		spec:   spec,
		config: spec.Config.Native.(*v1alpha4.Cluster),
		containers: docker.Cluster{
			Name: spec.Name, NameLabel: nameLabel,
			RoleLabel: roleLabel, ServerRole: string(v1alpha4.ControlPlaneRole), AgentRole: string(v1alpha4.WorkerRole),
			BalancerRole: constants.ExternalLoadBalancerNodeRoleValue,
		},
	}
	d.Loader = images.NewLoader(spec, d.containers)
	return d
}

// PrefetchCluster can't copy, since kind has containerd discard the layers that it has unpacked.
func (d *Driver) PrefetchCluster() prefetch.Cluster { return prefetch.Cluster{Nodes: d.Loader.Nodes} }

// List returns the names of the kind clusters, whoever made them.
func List(ctx context.Context) ([]string, error) { return docker.ClusterNames(ctx, nameLabel) }

// marker exists while deck makes the cluster, since kind can't put a label of deck's on a node.
func (d *Driver) marker() string { return home.Path("creating", "kind-"+d.spec.Name) }

func (d *Driver) Inspect(ctx context.Context) (driver.Status, error) {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return driver.Status{}, err
	}
	s, err := n.Status(ctx, func(types.Container) bool { return false })
	s.HalfMade = s.Exists && s.Record == nil && d.madeWithMarker(n.Members[0])
	// kind puts a load balancer before several servers.
	if n.Servers() > 1 && !n.HasBalancer() {
		s.Lost = "its load balancer"
	}
	return s, err
}

// madeWithMarker is false for a node that was made long after the marker, which is someone else's.
func (d *Driver) madeWithMarker(node types.Container) bool {
	marker, err := os.Stat(d.marker())
	return err == nil && time.Unix(node.Created, 0).Sub(marker.ModTime()).Abs() < time.Minute
}

func (d *Driver) Start(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	if err := n.CheckPorts(ctx); err != nil {
		return err
	}
	return docker.Each(n.All, func(c types.Container) error { return n.Engine.ContainerStart(ctx, c.ID, container.StartOptions{}) })
}

func (d *Driver) Stop(ctx context.Context) error { return d.containers.Stop(ctx) }

func (d *Driver) NodeStarts(ctx context.Context) (map[string]time.Time, error) {
	return d.containers.NodeStarts(ctx)
}

// Remove leaves the network, which all of kind's clusters share.
func (d *Driver) Remove(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err == nil {
		err = docker.Each(n.All, func(c types.Container) error { return docker.Remove(ctx, n.Engine, c.ID) })
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(d.marker())
}

func (d *Driver) Save(ctx context.Context, r driver.Record) error {
	if err := d.containers.Save(ctx, r); err != nil {
		return err
	}
	return os.RemoveAll(d.marker())
}

func (d *Driver) Kubeconfig(context.Context) (*clientcmdapi.Config, error) {
	text, err := cluster.NewProvider(cluster.ProviderWithDocker()).KubeConfig(d.spec.Name, false)
	if err != nil {
		return nil, err
	}
	return clientcmd.Load([]byte(text))
}

// FindByServer returns the ports of the cluster whose API server has the URL.
func FindByServer(ctx context.Context, url string) (driver.Status, bool) {
	return docker.FindByServer(ctx, nameLabel, url)
}
