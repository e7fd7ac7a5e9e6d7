package k3d

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	layoutPart = "layout.json"
	// dataDir is where k3s keeps its datastore, its images and its volumes.
	dataDir = "/var/lib/rancher/k3s"
	// volumeLabel holds the name that a restored volume first had.
	volumeLabel = "deck.getdeck.dev/volume"
	// helperLabel marks a container that an export has started.
	helperLabel = "deck.getdeck.dev/helper"
)

// layout is how a cluster's containers are made. With their names and settings, it keeps the token and the ports.
type layout struct {
	Containers []savedContainer `json:"containers"`
	// Addresses holds those in the cluster's network.
	Addresses addresses `json:"addresses"`
	// Volumes maps the name of each named volume that is held to the name that it first had.
	Volumes map[string]string `json:"volumes,omitempty"`
	// Registries names those in the network that aren't this cluster's alone, and so aren't held.
	Registries []string `json:"registries,omitempty"`
}

// savedContainer goes with a part that holds its files.
type savedContainer struct {
	Name       string                `json:"name"`
	ImageID    string                `json:"imageID"`
	Config     *container.Config     `json:"config"`
	HostConfig *container.HostConfig `json:"hostConfig"`
	Networks   []string              `json:"networks"`
}

func (c savedContainer) part() string { return c.Name + ".tar" }

func (c savedContainer) role() k3dtypes.Role {
	return k3dtypes.Role(c.Config.Labels[k3dtypes.LabelRole])
}

func (d *Driver) CheckSnapshots(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil && d.simple.Servers <= 1 {
		return err
	}
	if servers := cmp.Or(n.Servers(), d.simple.Servers); servers > 1 {
		return fmt.Errorf("cluster %s has %d servers, whose etcd can't be put back from a copy. Snapshots are for k3d with one server", d.spec.Name, servers)
	}
	return nil
}

// ownContainers returns those that go when the cluster does.
func ownContainers(n docker.Nodes) []types.Container {
	network := ""
	if len(n.Members) > 0 {
		network = n.Members[0].Labels[k3dtypes.LabelNetwork]
	}
	return slices.DeleteFunc(slices.Clone(n.All), func(c types.Container) bool { return isTools(c) || network != "" && isSharedRegistry(c, network) })
}

// Export freezes the containers for the copy. A stop would drain the server, which deletes its bare Pods and emptyDirs,
// and would restart every pod.
func (d *Driver) Export(ctx context.Context, create driver.PartWriter) (err error) {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	own := ownContainers(n)
	saved, selections, err := d.describe(ctx, n, own)
	if err != nil {
		return err
	}
	part, err := create(layoutPart)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(part).Encode(saved); err != nil {
		return err
	}

	defer func() { err = errors.Join(err, d.Recover(context.WithoutCancel(ctx))) }()
	err = docker.Each(own, func(c types.Container) error {
		if isStopped(c) {
			return nil
		}
		ctx, cancel := docker.Uninterrupted(ctx)
		defer cancel()
		return n.Engine.ContainerPause(ctx, c.ID)
	})
	if err != nil {
		return err
	}
	for i, c := range own {
		selections[i].Opaque = d.opaqueFolders(ctx, n, c)
		part, err := create(saved.Containers[i].part())
		if err != nil {
			return err
		}
		if err := docker.Export(ctx, n.Engine, c.ID, selections[i], part); err != nil {
			return fmt.Errorf("%s: %w", docker.Name(c), err)
		}
	}
	return nil
}

// describe returns the layout of some containers, and what to copy of each.
func (d *Driver) describe(ctx context.Context, n docker.Nodes, own []types.Container) (saved layout, selections []docker.Selection, err error) {
	saved = layout{Addresses: addresses{}, Volumes: map[string]string{}}
	subnet, err := describeNetwork(ctx, n, own, &saved)
	if err != nil {
		return saved, nil, err
	}
	var leftOut []string
	for _, c := range own {
		details, err := n.Engine.ContainerInspect(ctx, c.ID)
		if err != nil {
			return saved, nil, err
		}
		// The network may have been made anew since the label was set.
		if subnet != "" && details.Config.Labels[k3dtypes.LabelNetworkIPRange] != "" {
			details.Config.Labels[k3dtypes.LabelNetworkIPRange] = subnet
		}
		networks := slices.Sorted(maps.Keys(details.NetworkSettings.Networks))
		saved.Containers = append(saved.Containers, savedContainer{docker.Name(c), details.Image, details.Config, details.HostConfig, networks})
		selection, outside, err := d.selectMounts(ctx, n, details, saved.Volumes)
		if err != nil {
			return saved, nil, err
		}
		selections = append(selections, selection)
		leftOut = append(leftOut, outside...)
	}
	slices.Sort(leftOut)
	for _, source := range slices.Compact(leftOut) {
		d.spec.Warn(fmt.Sprintf("the snapshot doesn't hold %s, which nativeConfig mounts. A restore leaves it as it is.", source))
	}
	return saved, selections, nil
}

// describeNetwork notes the containers' addresses and the other registries, and returns the subnet if there is one.
func describeNetwork(ctx context.Context, n docker.Nodes, own []types.Container, into *layout) (subnet string, err error) {
	name := n.Members[0].Labels[k3dtypes.LabelNetwork]
	known := gatherClaims(ctx, n.Engine, own, name)
	for _, c := range own {
		into.Addresses.add(docker.Name(c), known.last(docker.Name(c)).String())
	}
	maps.Copy(into.Addresses, known.held)

	attached, err := attachedTo(ctx, name)
	for _, c := range attached {
		isOwn := slices.ContainsFunc(own, func(other types.Container) bool { return other.ID == c.ID })
		if role(c) == k3dtypes.RegistryRole && !isOwn {
			into.Registries = append(into.Registries, docker.Name(c))
		}
	}
	details, _ := n.Engine.NetworkInspect(ctx, name, network.InspectOptions{}) // a stopped cluster's may have been pruned
	if pool, found := poolOf(details); found {
		subnet = pool.subnet.String()
	}
	return subnet, err
}

// selectMounts picks the volumes that would go with the cluster, and adds the named ones to held. It also returns
// the sources of the other mounts in which the cluster may keep data.
func (d *Driver) selectMounts(ctx context.Context, n docker.Nodes, details types.ContainerJSON, held map[string]string) (selection docker.Selection, outside []string, err error) {
	selection.Skipped = slices.Collect(maps.Keys(details.HostConfig.Tmpfs))
	for _, m := range details.Mounts {
		isNamed := slices.ContainsFunc(details.HostConfig.Binds, func(bind string) bool { return strings.HasPrefix(bind, m.Name+":") })
		copies := m.Type == mount.TypeVolume && !isNamed
		// k3d's image volume only passes imports on, and one container is enough for a volume that several share.
		if !copies && m.RW && m.Name != d.imageVolume() && held[m.Name] == "" {
			firstName, err := d.firstName(ctx, n, m)
			if err != nil {
				return selection, nil, err
			}
			copies = firstName != ""
			if copies {
				held[m.Name] = firstName
			} else if m.Type != mount.TypeTmpfs {
				outside = append(outside, cmp.Or(m.Name, m.Source))
			}
		}
		if copies {
			selection.Volumes = append(selection.Volumes, m.Destination)
		} else {
			selection.Skipped = append(selection.Skipped, m.Destination)
		}
	}
	return selection, outside, nil
}

// firstName returns the name that a volume of the cluster's had before any restore, or "" for any other mount.
func (d *Driver) firstName(ctx context.Context, n docker.Nodes, m types.MountPoint) (string, error) {
	if m.Type != mount.TypeVolume {
		return "", nil
	}
	volume, err := n.Engine.VolumeInspect(ctx, m.Name)
	if err != nil || volume.Labels[k3dtypes.LabelClusterName] != d.spec.Name {
		return "", err
	}
	return cmp.Or(volume.Labels[volumeLabel], m.Name), nil
}

// opaqueFolders returns those among a node's images. Without them, few images are changed, so a failure only warns.
func (d *Driver) opaqueFolders(ctx context.Context, n docker.Nodes, c types.Container) map[string]bool {
	opaque := map[string]bool{}
	labels := map[string]string{k3dtypes.LabelClusterName: d.spec.Name, helperLabel: "true"}
	for _, m := range c.Mounts {
		holdsImages := m.Destination == dataDir || strings.HasPrefix(m.Destination, dataDir+"/agent")
		if m.Type != mount.TypeVolume || !holdsImages {
			continue
		}
		folders, err := docker.OpaqueFolders(ctx, n.Engine, c.ImageID, m, labels)
		if err != nil && ctx.Err() == nil {
			d.spec.Warn(fmt.Sprintf("after a restore, the images of %s may show files that one of their layers has deleted: %v", docker.Name(c), err))
		}
		for _, folder := range folders {
			opaque[folder] = true
		}
	}
	return opaque
}
