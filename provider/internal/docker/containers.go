// Package docker finds, inspects and removes the containers that a cluster's nodes run in.
package docker

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"
	"github.com/docker/docker/errdefs"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/driver"
)

// FormatLabel marks what deck made, with the version of its labels.
const FormatLabel = "deck.getdeck.dev/format"

func withLabel(label string) filters.Args {
	if label == "" {
		return filters.NewArgs()
	}
	return filters.NewArgs(filters.Arg("label", label))
}

// List returns the containers, running or not, that have a label (NAME or NAME=VALUE), or all for "".
func List(ctx context.Context, label string) ([]types.Container, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	return engine.ContainerList(ctx, container.ListOptions{All: true, Filters: withLabel(label)})
}

// Name returns the name by which docker ps shows a container.
func Name(c types.Container) string { return strings.TrimPrefix(cmp.Or(c.Names...), "/") }

// Each does something to containers side by side.
func Each(containers []types.Container, do func(types.Container) error) error {
	var group errgroup.Group
	for _, c := range containers {
		group.Go(func() error {
			if err := do(c); err != nil {
				return fmt.Errorf("%s: %w", Name(c), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Remove removes a container with its anonymous volumes, and waits if another request is doing so.
func Remove(ctx context.Context, engine client.APIClient, id string) error {
	err := engine.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && strings.Contains(err.Error(), "already in progress") {
		removed, failed := engine.ContainerWait(ctx, id, container.WaitConditionRemoved)
		select {
		case <-removed:
			return nil
		case err = <-failed:
		}
	}
	if client.IsErrNotFound(err) {
		return nil
	}
	return err
}

// RemoveVolumes removes the volumes that have a label.
func RemoveVolumes(ctx context.Context, engine client.APIClient, label string) error {
	volumes, err := engine.VolumeList(ctx, volume.ListOptions{Filters: withLabel(label)})
	if err != nil {
		return err
	}
	for _, v := range volumes.Volumes {
		// One that another container still uses isn't this cluster's alone.
		err := engine.VolumeRemove(ctx, v.Name, true)
		if err != nil && !errdefs.IsConflict(err) {
			return err
		}
	}
	return nil
}
