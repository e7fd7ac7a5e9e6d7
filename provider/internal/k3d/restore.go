package k3d

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/images"
)

// restoredLabel marks a container that has a past although Docker has never started it.
const restoredLabel = "deck.getdeck.dev/restored"

func isRestored(c types.Container) bool { return c.Labels[restoredLabel] != "" }

// restoration is one attempt to make a cluster's containers from a snapshot.
type restoration struct {
	*Driver
	layout
	engine client.APIClient
	parts  fs.FS
	record driver.Record
	// creation labels all that it makes.
	creation string
}

// Restore makes the new containers beside the old ones, which run on until those are complete, and are kept until
// those have started.
func (d *Driver) Restore(ctx context.Context, parts fs.FS, record driver.Record) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	r := &restoration{Driver: d, engine: n.Engine, parts: parts, record: record, creation: rand.Text()}
	data, err := fs.ReadFile(parts, layoutPart)
	if err == nil {
		err = json.Unmarshal(data, &r.layout)
	}
	if err != nil {
		return err
	}
	r.leaveSharedRegistries(n)

	err = r.makeContainers(ctx)
	if err == nil {
		err = r.swapAndStart(ctx)
	}
	if err != nil {
		return errors.Join(err, r.undo(context.WithoutCancel(ctx)))
	}
	if err := d.Recover(ctx); err != nil {
		d.spec.Warn(fmt.Sprintf("the containers of the cluster that was replaced stay until the next deck get: %v", err))
	}
	d.ResumeCaches(ctx)
	return nil
}

// leaveSharedRegistries keeps a registry as it is if another cluster has come to use it.
func (r *restoration) leaveSharedRegistries(n docker.Nodes) {
	for _, c := range n.All {
		if isSharedRegistry(c, r.labels()[k3dtypes.LabelNetwork]) {
			r.Registries = append(r.Registries, docker.Name(c))
		}
	}
	r.Containers = slices.DeleteFunc(r.Containers, func(c savedContainer) bool { return slices.Contains(r.Registries, c.Name) })
}

// labels returns those of the server.
func (r *restoration) labels() map[string]string {
	at := slices.IndexFunc(r.Containers, func(c savedContainer) bool { return c.role() == k3dtypes.ServerRole })
	return r.Containers[at].Config.Labels
}

func (r *restoration) makeContainers(ctx context.Context) error {
	if err := r.findImages(ctx); err != nil {
		return err
	}
	if err := ensureNetwork(ctx, r.engine, r.labels()); err != nil {
		return err
	}
	if err := r.makeVolumes(ctx); err != nil {
		return err
	}
	ids := make([]string, len(r.Containers))
	for i, c := range r.Containers {
		var err error
		ids[i], err = r.makeContainer(ctx, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(driver.PartsAtOnce)
	for i, c := range r.Containers {
		group.Go(func() error {
			if err := r.fill(ctx, c, ids[i]); err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// findImages makes each container run the very image that it had, and pulls by name only what Docker has lost.
func (r *restoration) findImages(ctx context.Context) error {
	var lost []string
	for _, c := range r.Containers {
		if named, _, err := r.engine.ImageInspectWithRaw(ctx, c.Config.Image); err == nil && named.ID == c.ImageID {
			continue
		}
		if _, _, err := r.engine.ImageInspectWithRaw(ctx, c.ImageID); err == nil {
			c.Config.Image = c.ImageID
			continue
		}
		r.spec.Warn(fmt.Sprintf("Docker no longer has the image that %s ran, so it gets what %s is now.", c.Name, c.Config.Image))
		lost = append(lost, c.Config.Image)
	}
	return images.Pull(ctx, r.engine, r.spec.Log, lost...)
}

// makeVolumes makes the named volumes. One whose name the old cluster has gets another, so that its data stays.
func (r *restoration) makeVolumes(ctx context.Context) error {
	create := func(name, firstName string) error {
		labels := map[string]string{"app": "k3d", k3dtypes.LabelClusterName: r.spec.Name, docker.CreationLabel: r.creation, volumeLabel: firstName}
		_, err := r.engine.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: labels})
		return err
	}
	// Docker leaves one that exists as it is.
	if r.labels()[k3dtypes.LabelImageVolume] != "" {
		if err := create(r.imageVolume(), r.imageVolume()); err != nil {
			return err
		}
	}
	renamed := map[string]string{}
	for saved, firstName := range r.Volumes {
		renamed[saved] = firstName
		if _, err := r.engine.VolumeInspect(ctx, firstName); !client.IsErrNotFound(err) {
			renamed[saved] += "-" + strings.ToLower(r.creation[:6])
		}
		if err := create(renamed[saved], firstName); err != nil {
			return err
		}
	}
	for _, c := range r.Containers {
		for i, bind := range c.HostConfig.Binds {
			if source, rest, _ := strings.Cut(bind, ":"); renamed[source] != "" {
				c.HostConfig.Binds[i] = renamed[source] + ":" + rest
			}
		}
	}
	return nil
}

func (r *restoration) makeContainer(ctx context.Context, c savedContainer) (id string, err error) {
	ctx, cancel := docker.Uninterrupted(ctx)
	defer cancel()
	c.Config.Labels[docker.CreationLabel] = r.creation
	c.Config.Labels[restoredLabel] = "true"
	// Older engines take one network at creation.
	first := r.labels()[k3dtypes.LabelNetwork]
	if mode := string(c.HostConfig.NetworkMode); slices.Contains(c.Networks, mode) {
		first = mode
	}
	endpoints := &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{first: {}}}
	created, err := r.engine.ContainerCreate(ctx, c.Config, c.HostConfig, endpoints, nil, c.Name+docker.NewSuffix)
	if err != nil {
		return "", err
	}
	for _, name := range c.Networks {
		if name != first {
			r.join(ctx, name, created.ID, c.Name)
		}
	}
	return created.ID, nil
}

// join connects a container to a network again. Either may have gone since, which the cluster may well do without.
func (r *restoration) join(ctx context.Context, name, id, containerName string) {
	details, err := r.engine.ContainerInspect(ctx, id)
	if err == nil && details.NetworkSettings.Networks[name] == nil {
		err = r.engine.NetworkConnect(ctx, name, id, nil)
	}
	if err != nil {
		r.spec.Warn(fmt.Sprintf("%s can't join the Docker network %s again: %v", containerName, name, err))
	}
}

// fill puts a container's files in place before it first starts, with their owners, modes and times.
func (r *restoration) fill(ctx context.Context, c savedContainer, id string) error {
	part, err := r.parts.Open(c.part())
	if err != nil {
		return err
	}
	defer part.Close()
	if err := r.engine.CopyToContainer(ctx, id, "/", part, container.CopyToContainerOptions{}); err != nil {
		return err
	}
	switch c.role() {
	case k3dtypes.RegistryRole:
		return nil
	case k3dtypes.ServerRole:
		if err := leaveNote(ctx, r.engine, types.Container{ID: id}, r.Addresses); err != nil {
			return err
		}
	}
	return docker.WriteRecord(ctx, r.engine, id, r.record)
}

func (r *restoration) swapAndStart(ctx context.Context) error {
	n, err := r.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	old := slices.DeleteFunc(slices.Clone(n.All), func(c types.Container) bool { return isTools(c) || slices.Contains(r.Registries, docker.Name(c)) })
	// The old cluster's addresses are noted in case it has to come back.
	if keep := observeAddresses(ctx, n); keep != nil {
		_ = leaveNote(ctx, r.engine, n.Kubelets[0], keep)
	}
	if err := n.Swap(ctx, old); err != nil {
		return err
	}
	for _, registry := range r.Registries {
		// The image caches are made again if they have gone.
		if !slices.Contains(strings.Split(r.labels()[cachesLabel], ","), registry) {
			r.join(ctx, r.labels()[k3dtypes.LabelNetwork], registry, registry)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, driver.StartTimeout)
	defer cancel()
	if err := r.Start(ctx); err != nil {
		return err
	}
	// From here on, the old containers are the ones to go.
	r.record.Starting = false
	return r.Save(ctx, r.record)
}

// undo removes all that the attempt has made.
func (r *restoration) undo(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	n, err := r.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	if err := n.TakeBack(ctx, r.creation); err != nil {
		return fmt.Errorf("the snapshot has replaced the cluster all the same, and deck get starts it: %w", err)
	}
	if err := r.Recover(ctx); err != nil {
		return err
	}
	volumesErr := docker.RemoveVolumes(ctx, r.engine, docker.CreationLabel+"="+r.creation)
	if isExternal(r.labels()) {
		return volumesErr
	}
	// It stays if the old cluster is in it.
	return errors.Join(volumesErr, removeNetwork(ctx, r.engine, r.labels()[k3dtypes.LabelNetwork]))
}
