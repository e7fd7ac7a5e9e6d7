// Package expiry removes an environment whose TTL is over.
package expiry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// Expired reports whether an environment has a TTL that is over.
func Expired(e provider.Environment) bool { return !e.Expires.IsZero() && time.Now().After(e.Expires) }

// Remove deletes an expired cluster, or removes an expired deck and returns what went with it. It reports false for
// one that turns out to have been renewed, or to be out of reach for good.
func Remove(ctx context.Context, e provider.Environment, info, warn func(string)) (removed bool, removal installer.Removal, err error) {
	p, err := e.Open()
	if err != nil {
		return false, removal, err
	}
	if e.Deck == "" {
		removed, err = p.DeleteIfExpired(ctx)
		return removed, removal, err
	}
	// The context may have gone with its cluster, or may lead to another one by now.
	if _, err := p.Context(); err != nil {
		warn(fmt.Sprintf("%s is forgotten: %v", e.Name, err))
		return false, removal, provider.Forget(e)
	}
	cluster, err := p.Connect(ctx)
	if err != nil {
		return false, removal, err
	}
	if cluster.Config.Host != e.Server {
		warn(fmt.Sprintf("%s is forgotten: context %s now leads to another cluster.", e.Name, e.Context))
		return false, removal, provider.Forget(e)
	}
	// The TTL was the user's word that the data may go. It says nothing of what another Deckfile has put there since.
	options := installer.Options{Info: info, Warn: warn, DeleteClaims: true}
	deck := installer.Deck{Name: e.Deck, Namespace: e.Namespace, Instance: e.Instance, Origin: e.Origin}
	removal, err = installer.Remove(ctx, workspace.ForInstaller(cluster), deck, options)
	if err != nil && !errors.Is(err, installer.ErrNotInstalled) {
		return false, installer.Removal{}, err
	}
	return true, removal, provider.Forget(e)
}
