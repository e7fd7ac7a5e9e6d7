package k3d

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// Recover thaws what an export has frozen, and settles a restore's swap.
func (d *Driver) Recover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	err = docker.Each(n.All, func(c types.Container) error {
		switch {
		case c.Labels[helperLabel] != "":
			return docker.Remove(ctx, n.Engine, c.ID)
		case c.State == "paused":
			return n.Engine.ContainerUnpause(ctx, c.ID)
		}
		return nil
	})
	if err == nil && n.Unsettled() {
		err = d.settle(ctx, n)
	}
	if err != nil {
		return fmt.Errorf("can't clear up after a snapshot of cluster %s: %w", d.spec.Name, err)
	}
	return nil
}

// settle removes the named volumes of the set that has lost too.
func (d *Driver) settle(ctx context.Context, n docker.Nodes) error {
	n, err := d.takeBackUnstarted(ctx, n)
	if err != nil {
		return err
	}
	undone, err := n.Settle(ctx)
	switch {
	case err != nil:
		return err
	case undone != "":
		return docker.RemoveVolumes(ctx, n.Engine, docker.CreationLabel+"="+undone)
	}
	return docker.RemoveVolumes(ctx, n.Engine, k3dtypes.LabelClusterName+"="+d.spec.Name)
}

// takeBackUnstarted undoes a swap whose new containers were never seen to start, and returns the nodes as they are then.
func (d *Driver) takeBackUnstarted(ctx context.Context, n docker.Nodes) (docker.Nodes, error) {
	if !n.HasSwapped() {
		return n, nil
	}
	s, err := n.Status(ctx, isTools)
	if err != nil || s.Record == nil || !s.Record.Starting {
		return n, err
	}
	if err := n.TakeBack(ctx, n.Members[0].Labels[docker.CreationLabel]); err != nil {
		return n, err
	}
	return d.containers.Nodes(ctx)
}

// withoutAside keeps k3d from taking the other set of a swap for nodes of the cluster.
type withoutAside struct{ runtimes.Runtime }

func (r withoutAside) GetNodesByLabel(ctx context.Context, labels map[string]string) ([]*k3dtypes.Node, error) {
	nodes, err := r.Runtime.GetNodesByLabel(ctx, labels)
	return slices.DeleteFunc(nodes, func(node *k3dtypes.Node) bool { return docker.IsAside(node.Name) }), err
}
