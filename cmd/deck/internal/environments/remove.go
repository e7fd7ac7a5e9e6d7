package environments

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/lastrun"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// installTime is how long a deck that this machine has noted may take to show in its cluster.
const installTime = time.Hour

// Remover removes environments. No function may be nil.
type Remover struct {
	// Options is for decks. Its Confirm is also asked about a cluster that another project uses too.
	installer.Options
	// DryRun only finds out whether an environment would be collected.
	DryRun bool
}

// Collect deletes an expired cluster, or removes an expired deck with its claims, and returns what went with that. It
// reports false for one that is kept, has been renewed, or had gone before.
func (r Remover) Collect(ctx context.Context, e Environment) (removed bool, removal installer.Removal, err error) {
	switch {
	case e.Deck == "":
		removed, err = r.collectCluster(ctx, e)
	case r.DryRun:
		return !e.Gone(), removal, nil
	case e.State == unreachable:
		return false, removal, fmt.Errorf("the cluster of context %s doesn't answer. Start it, or take that context out of your kubeconfig", e.Context)
	case e.cluster == nil:
		r.Warn(fmt.Sprintf("%s is forgotten: context %s has gone, or now leads to another cluster.", e.Name, e.Context))
		return false, removal, provider.Forget(e.Environment)
	default:
		// The TTL was the user's word that the data may go.
		r.DeleteClaims = true
		removed, removal, err = r.removeDeck(ctx, e, true)
	}
	return removed, removal, err
}

// Tidy forgets a deck that its cluster has shown to be gone.
func (r Remover) Tidy(e Environment) error {
	if r.DryRun || !e.Gone() || e.cluster == nil || time.Since(e.Created) < installTime {
		return nil
	}
	return provider.Forget(e.Environment)
}

func (r Remover) collectCluster(ctx context.Context, e Environment) (bool, error) {
	p, err := e.Open()
	if err != nil {
		return false, err
	}
	objection, err := p.ExpiryObjection(ctx)
	if err != nil {
		return false, err
	}
	if objection != "" {
		agreed := r.Confirm(fmt.Sprintf("Cluster %s has expired, but %s. Delete it, and all the data in it?", p.Name, objection))
		if !agreed {
			r.Warn(fmt.Sprintf("cluster %s has expired, and is kept: %s. Pass -y to delete it.", p.Name, objection))
			return false, nil
		}
	}
	if r.DryRun {
		return true, nil
	}
	deleted, err := p.DeleteIfExpiredDespite(ctx, objection)
	if deleted && err == nil {
		r.forgetLeftovers(ctx, e)
	}
	return deleted, err
}

// RemoveCluster deletes a cluster on this machine. No Deckfile says that it is the user's, so it asks.
func (r Remover) RemoveCluster(ctx context.Context, e Environment) error {
	p, err := e.Open()
	if err != nil {
		return err
	}
	objection, err := p.ExpiryObjection(ctx)
	if err != nil {
		return err
	}
	question := fmt.Sprintf("Delete the %s cluster %s, and all the data in it?", e.Provider, e.Name)
	if objection != "" {
		question = fmt.Sprintf("Cluster %s isn't one Deckfile's alone: %s. Delete it, and all the data in it?", e.Name, objection)
	}
	agreed := r.Confirm(question)
	if !agreed {
		return workspace.ErrDeclined
	}
	if err := p.DeleteDespite(ctx, objection); err != nil {
		return err
	}
	r.forgetLeftovers(ctx, e)
	return nil
}

// RemoveDeck removes a deck that InContext has found. It reports false if that has gone since.
func (r Remover) RemoveDeck(ctx context.Context, e Environment) (bool, installer.Removal, error) {
	return r.removeDeck(ctx, e, false)
}

func (r Remover) removeDeck(ctx context.Context, e Environment, ifExpired bool) (bool, installer.Removal, error) {
	deck := installer.Installation{Name: e.Deck, Namespace: e.Namespace, Instance: e.Instance, Origin: e.Origin}
	removal, err := deck.Remove(ctx, workspace.ForInstaller(e.cluster), ifExpired, r.Options)
	switch {
	case errors.Is(err, installer.ErrNotExpired):
		return false, removal, nil
	case err != nil && !errors.Is(err, installer.ErrNotInstalled):
		return false, removal, err
	}
	r.forgetLeftovers(ctx, e)
	return err == nil, removal, provider.Forget(e.Environment)
}

// forgetLeftovers deletes what this machine keeps for an instance that has gone.
func (r Remover) forgetLeftovers(ctx context.Context, e Environment) {
	var byContext string
	if e.Deck != "" {
		byContext = e.Context
	}
	if err := (lastrun.Store{Origin: e.Origin, Instance: e.Instance}).ForgetInstance(ctx, e.Deck, byContext); err != nil {
		r.Warn(fmt.Sprintf("the variables of %s stay in deck's home: %v", e.Name, err))
	}
	if err := (build.Environment{Context: e.Context, Instance: e.Instance}).Forget(ctx); err != nil {
		r.Warn(fmt.Sprintf("the builds of %s stay in Docker: %v", e.Name, err))
	}
}
