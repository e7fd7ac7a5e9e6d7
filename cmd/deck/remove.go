package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/provider"
)

// changeResult is the result of remove and of stop.
type changeResult struct {
	Cluster string `json:"cluster"`
	// Changed is false if there was nothing to do.
	Changed bool `json:"changed"`
	installer.Removal
}

// changing opens the Deckfile and looks its cluster up.
func (c *invocation) changing(ctx context.Context, do func(*workspace, provider.State, *changeResult) error) error {
	result := &changeResult{}
	c.result = result
	return c.with(ctx, func(w *workspace) error {
		result.Cluster = w.provider.Name
		state, err := w.provider.State(ctx)
		if err != nil {
			return err
		}
		return do(w, state, result)
	})
}

func (c *invocation) remove(ctx context.Context) error {
	return c.changing(ctx, func(w *workspace, state provider.State, result *changeResult) error {
		switch {
		case c.cluster && w.byContext():
			return usagef("deck doesn't delete a cluster that it only connects to. Without --cluster, it takes the deck out of it")
		case c.cluster:
			// Even with no cluster, an interrupted run may have left a network or a context.
			if err := c.deleteCluster(ctx, w, state, !state.MadeByDeck); err != nil {
				return err
			}
		case state.Exists:
			return c.removeDeck(ctx, w, result)
		}
		if result.Changed = state.Exists; state.Exists {
			c.print("Deleted cluster %s.", w.provider.Name)
		} else {
			c.print("There is no %s cluster %s, so there is nothing to remove.", w.provider.Kind, w.provider.Name)
		}
		return nil
	})
}

func (c *invocation) deleteCluster(ctx context.Context, w *workspace, state provider.State, askFirst bool) error {
	question := fmt.Sprintf("Delete cluster %s, and all the data in it?", w.provider.Name)
	if !state.MadeByDeck {
		question = fmt.Sprintf("deck didn't make cluster %s. Delete it, and all the data in it?", w.provider.Name)
	}
	if state.Exists && askFirst && !c.confirm(ctx, question) {
		return usagef("nothing was done. Pass -y to agree")
	}
	return w.provider.Delete(ctx)
}

func (c *invocation) removeDeck(ctx context.Context, w *workspace, result *changeResult) error {
	if err := c.confirmContext(ctx, w, fmt.Sprintf("Remove deck %q from", w.deck.Name)); err != nil {
		return err
	}
	cluster, err := w.provider.Connect(ctx)
	if err != nil {
		return err
	}
	result.Cluster = cluster.Name
	result.Removal, err = installer.Remove(ctx, forInstaller(cluster), w.target, c.installerOptions(ctx))
	c.printRemoval("Deleted", result.Removal)
	if errors.Is(err, installer.ErrNotInstalled) {
		c.print("Deck %q isn't installed in namespace %s of %s, so there is nothing to remove.", w.deck.Name, w.target.Namespace, cluster.Context)
	} else if err != nil {
		return err
	} else {
		result.Changed = true
		c.print("Removed deck %q.", w.deck.Name)
	}
	return provider.Forget(w.asEnvironment(cluster))
}

func (c *invocation) stop(ctx context.Context) error {
	return c.changing(ctx, func(w *workspace, state provider.State, result *changeResult) error {
		switch {
		case w.byContext():
			c.print("deck only connects to this cluster, so it leaves it running.")
		case !state.Exists:
			c.print("There is no %s cluster %s, so there is nothing to stop.", w.provider.Kind, w.provider.Name)
		default:
			if err := w.provider.Stop(ctx); err != nil {
				return err
			}
			result.Changed = state.Running
			c.print("Stopped cluster %s. deck get starts it again.", w.provider.Name)
		}
		return nil
	})
}
