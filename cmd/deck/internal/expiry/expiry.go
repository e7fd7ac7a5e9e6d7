// Package expiry removes an environment whose TTL is over.
package expiry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// Expired reports whether an environment has a TTL that is over.
func Expired(e provider.Environment) bool { return !e.Expires.IsZero() && time.Now().After(e.Expires) }

// Options says how to go about it. No function may be nil.
type Options struct {
	// DryRun only finds out whether the environment would be removed.
	DryRun, NoHooks bool
	Info, Warn      func(message string)
	// Confirm is asked about a cluster that another project uses too.
	Confirm func(question string) bool
}

// Remove deletes an expired cluster, or removes an expired deck and returns what went with it. It reports false for
// one that is kept, turns out to have been renewed, or is out of reach for good.
func Remove(ctx context.Context, e provider.Environment, options Options) (removed bool, removal installer.Removal, err error) {
	removed, removal, err = remove(ctx, e, options)
	if !removed || err != nil || options.DryRun {
		return removed, removal, err
	}
	if err := (build.Environment{Context: e.Context, Instance: e.Instance}).Forget(ctx); err != nil {
		options.Warn(fmt.Sprintf("the builds of %s stay in Docker: %v", e.Name, err))
	}
	return true, removal, nil
}

func remove(ctx context.Context, e provider.Environment, options Options) (removed bool, removal installer.Removal, err error) {
	p, err := e.Open()
	switch {
	case err != nil:
		return false, removal, err
	case e.Deck == "":
		removed, err = deleteCluster(ctx, p, options)
		return removed, removal, err
	case options.DryRun:
		return true, removal, nil
	}
	return removeDeck(ctx, p, e, options)
}

func deleteCluster(ctx context.Context, p *provider.Provider, options Options) (bool, error) {
	objection, err := p.ExpiryObjection(ctx)
	if err != nil {
		return false, err
	}
	if objection != "" {
		agreed := options.Confirm(fmt.Sprintf("Cluster %s has expired, but %s. Delete it, and all the data in it?", p.Name, objection))
		if !agreed {
			options.Warn(fmt.Sprintf("cluster %s has expired, and is kept: %s. Pass -y to delete it.", p.Name, objection))
			return false, nil
		}
	}
	if options.DryRun {
		return true, nil
	}
	return p.DeleteIfExpiredDespite(ctx, objection)
}

func removeDeck(ctx context.Context, p *provider.Provider, e provider.Environment, options Options) (removed bool, removal installer.Removal, err error) {
	// The context may have gone with its cluster, or may lead to another one by now.
	if _, err := p.Context(); err != nil {
		options.Warn(fmt.Sprintf("%s is forgotten: %v", e.Name, err))
		return false, removal, provider.Forget(e)
	}
	cluster, err := p.Connect(ctx)
	if err != nil {
		return false, removal, err
	}
	if cluster.Config.Host != e.Server {
		options.Warn(fmt.Sprintf("%s is forgotten: context %s now leads to another cluster.", e.Name, e.Context))
		return false, removal, provider.Forget(e)
	}
	// The TTL was the user's word that the data may go. It says nothing of what another Deckfile has put there since.
	removing := installer.Options{Info: options.Info, Warn: options.Warn, DeleteClaims: true, NoHooks: options.NoHooks}
	deck := installer.Deck{Name: e.Deck, Namespace: e.Namespace, Instance: e.Instance, Origin: e.Origin}
	removal, err = installer.Remove(ctx, workspace.ForInstaller(cluster), deck, removing)
	if err != nil && !errors.Is(err, installer.ErrNotInstalled) {
		return false, installer.Removal{}, err
	}
	return true, removal, provider.Forget(e)
}
