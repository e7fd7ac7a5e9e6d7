package k3d

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

func (d *Driver) prefix() string { return k3dtypes.DefaultObjectNamePrefix + "-" + d.spec.Name }

// imageVolume is where k3d puts the images that it imports.
func (d *Driver) imageVolume() string { return d.prefix() + "-images" }

// marker names an empty volume that exists from before a cluster's first container is made until its record is saved.
// As it is in Docker, any user of that Docker can tell that the cluster is half made.
func (d *Driver) marker() string { return d.prefix() + "-deck-creating" }

func (d *Driver) mark(ctx context.Context, engine client.APIClient, creation string) error {
	labels := map[string]string{"app": "k3d", k3dtypes.LabelClusterName: d.spec.Name, docker.CreationLabel: creation}
	_, err := engine.VolumeCreate(ctx, volume.CreateOptions{Name: d.marker(), Labels: labels})
	return err
}

func (d *Driver) Save(ctx context.Context, r driver.Record) error {
	if err := d.containers.Save(ctx, r); err != nil {
		return err
	}
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return err
	}
	if err := engine.VolumeRemove(ctx, d.marker(), true); !client.IsErrNotFound(err) {
		return err
	}
	return nil
}

func (d *Driver) Inspect(ctx context.Context) (driver.Status, error) {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return driver.Status{}, err
	}
	s, err := n.Status(ctx, isTools)
	if err != nil {
		return s, err
	}
	if s.Exists && s.Lost == "" && n.Members[0].Labels[k3dtypes.LabelServerLoadBalancer] != "" && !n.HasBalancer() {
		s.Lost = "its load balancer"
	}
	s.Mendable = s.Exists && !s.Running && s.Lost == "" && lacksOnlyHelpers(ctx, n)
	if s.Record != nil {
		return s, nil
	}
	marker, err := n.Engine.VolumeInspect(ctx, d.marker())
	if err != nil && !client.IsErrNotFound(err) {
		return s, err
	}
	creation := marker.Labels[docker.CreationLabel]
	if !s.Exists {
		return d.remains(ctx, n, creation != "")
	}
	s.HalfMade = creation != "" && !slices.ContainsFunc(n.Members, func(c types.Container) bool { return c.Labels[docker.CreationLabel] != creation })
	return s, nil
}

// remains describes a cluster that has no node left. Its registry and its named volumes outlive those, with their data.
func (d *Driver) remains(ctx context.Context, n docker.Nodes, marked bool) (driver.Status, error) {
	unused := filters.NewArgs(filters.Arg("label", k3dtypes.LabelClusterName+"="+d.spec.Name), filters.Arg("dangling", "true"))
	volumes, err := n.Engine.VolumeList(ctx, volume.ListOptions{Filters: unused})
	if err != nil {
		return driver.Status{}, err
	}
	var parts []string
	for _, c := range n.All {
		if role(c) == k3dtypes.RegistryRole && !isSharedRegistry(c, d.prefix()) {
			parts = append(parts, docker.Name(c))
		}
	}
	for _, v := range volumes.Volumes {
		if v.Name != d.marker() && v.Name != d.imageVolume() {
			parts = append(parts, "the volume "+v.Name)
		}
	}
	if len(parts) == 0 {
		return driver.Status{}, nil
	}
	return driver.Status{Exists: true, HalfMade: marked, Lost: "all of its nodes", Parts: parts}, nil
}

// isSharedRegistry reports whether a container is a registry that a cluster on another network uses too.
func isSharedRegistry(c types.Container, network string) bool {
	for joined := range c.NetworkSettings.Networks {
		if role(c) == k3dtypes.RegistryRole && !slices.Contains([]string{network, "bridge", "host"}, joined) {
			return true
		}
	}
	return false
}
