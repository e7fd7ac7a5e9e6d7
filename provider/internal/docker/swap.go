package docker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"

	"github.com/getdeck/deck/provider/internal/driver"
)

// A swap replaces a cluster's containers by others, so that a kill at any moment leaves one whole set. Only names
// show how far it is. The new containers are made with one suffix. Then the old ones get another, and then the new
// ones lose theirs. While any new one has its suffix, the old set is the cluster.

const (
	// NewSuffix ends the name of a container that is to be swapped in.
	NewSuffix = ".deck-new"
	oldSuffix = ".deck-old"
	// CreationLabel holds the same random value on all that one attempt to make a cluster has made.
	CreationLabel = "deck.getdeck.dev/creation"
)

// Uninterrupted is for a request that would still take effect if it were cut short, and so after any clearing up.
func Uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), driver.ChangeTimeout)
}

// IsAside reports whether a container's name is one that only a swap gives.
func IsAside(name string) bool {
	return strings.HasSuffix(name, NewSuffix) || strings.HasSuffix(name, oldSuffix)
}

func withSuffix(containers []types.Container, suffix string) []types.Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c types.Container) bool { return !strings.HasSuffix(Name(c), suffix) })
}

// Swap kills the old containers, sets them aside, and gives the new ones their names. Settle must follow.
func (n Nodes) Swap(ctx context.Context, old []types.Container) error {
	ctx, cancel := Uninterrupted(ctx)
	defer cancel()
	err := Each(old, func(c types.Container) error {
		// A stop would drain the server, which loses more than a kill does if the old ones have to come back.
		if c.State == "running" || c.State == "restarting" {
			if err := n.Engine.ContainerKill(ctx, c.ID, "KILL"); err != nil {
				return err
			}
		}
		return n.Engine.ContainerRename(ctx, c.ID, Name(c)+oldSuffix)
	})
	if err != nil {
		return err
	}
	return n.dropSuffix(ctx, NewSuffix)
}

func (n Nodes) dropSuffix(ctx context.Context, suffix string) error {
	return Each(withSuffix(n.aside, suffix), func(c types.Container) error {
		return n.Engine.ContainerRename(ctx, c.ID, strings.TrimSuffix(Name(c), suffix))
	})
}

// TakeBack makes Settle undo a swap that has gone through.
func (n Nodes) TakeBack(ctx context.Context, creation string) error {
	var problems error
	for _, c := range n.All {
		if c.Labels[CreationLabel] != creation {
			continue
		}
		// One is enough, and a full disk may refuse some.
		err := n.Engine.ContainerRename(ctx, c.ID, Name(c)+NewSuffix)
		if err == nil {
			return nil
		}
		problems = errors.Join(problems, err)
	}
	return problems
}

// Unsettled reports whether a swap has left containers aside.
func (n Nodes) Unsettled() bool { return len(n.aside) > 0 }

// HasSwapped reports whether the new containers have their names, and old ones are still aside.
func (n Nodes) HasSwapped() bool { return n.Unsettled() && len(withSuffix(n.aside, NewSuffix)) == 0 }

// Settle removes the set that has lost. If that is the new one, it returns its CreationLabel.
func (n Nodes) Settle(ctx context.Context) (undone string, err error) {
	remove := func(c types.Container) error { return Remove(ctx, n.Engine, c.ID) }
	waiting := withSuffix(n.aside, NewSuffix)
	if len(waiting) == 0 {
		return "", Each(n.aside, remove)
	}
	undone = waiting[0].Labels[CreationLabel]
	swappedIn := slices.DeleteFunc(slices.Clone(n.All), func(c types.Container) bool { return c.Labels[CreationLabel] != undone })
	if err := Each(slices.Concat(swappedIn, waiting[1:]), remove); err != nil {
		return undone, err
	}
	if err := n.dropSuffix(ctx, oldSuffix); err != nil {
		return undone, err
	}
	// Until it goes, this one shows a later run which way to settle.
	return undone, remove(waiting[0])
}
