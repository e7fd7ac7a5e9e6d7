// Package environments lists and removes environments by what their clusters know, with no Deckfile.
package environments

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// The states of a deck that is installed by context. One that has gone is known only to this machine.
const (
	installed   = "installed"
	unreachable = "unreachable"
	gone        = "gone"
)

// Environment is a cluster on this machine, or a deck in a cluster that deck connects to.
type Environment struct {
	provider.Environment
	// cluster is nil unless it is a deck whose cluster has answered.
	cluster *provider.Cluster
}

// Expired reports whether it has a TTL that is over.
func (e Environment) Expired() bool { return !e.Expires.IsZero() && time.Now().After(e.Expires) }

// Gone reports whether it is a deck that this machine remembers, and its cluster doesn't.
func (e Environment) Gone() bool { return e.State == gone }

// Finder looks environments up. No function may be nil.
type Finder struct {
	// Namespaces, if not empty, limits the decks to those in them.
	Namespaces []string
	Warn       func(message string)
}

// Local returns the clusters on this machine, and the decks that it has installed by context with an instance or a
// TTL, as their clusters have them now.
func (f Finder) Local(ctx context.Context) (list []Environment) {
	byContext := map[string][]Environment{}
	for _, e := range provider.List(ctx, f.Warn) {
		if e.Deck == "" {
			list = append(list, Environment{Environment: e})
		} else if f.covers(e) {
			byContext[e.Context] = append(byContext[e.Context], Environment{Environment: e})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byContext)) {
		list = append(list, f.confirm(ctx, name, byContext[name])...)
	}
	slices.SortStableFunc(list, func(a, b Environment) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func (f Finder) covers(e provider.Environment) bool {
	return len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, e.Namespace)
}

// confirm brings what this machine remembers of one context up to date.
func (f Finder) confirm(ctx context.Context, name string, remembered []Environment) []Environment {
	search, err := f.InContext(ctx, name, "", "")
	if err != nil && !errors.Is(err, errNoContext) {
		f.Warn(fmt.Sprintf("what is in context %s is as this machine last knew it: %v.", name, err))
	}
	for i, e := range remembered {
		at := slices.IndexFunc(search.Found, func(other Environment) bool { return other.Is(e.Environment) })
		switch {
		case at >= 0:
			remembered[i] = search.Found[at]
		case err != nil && !errors.Is(err, errNoContext):
			remembered[i].State = unreachable
		default:
			remembered[i].State = gone
			// The context may have gone with its cluster, or may lead to another one by now.
			if err == nil && search.cluster.Config.Host == e.Server {
				remembered[i].cluster = search.cluster
			}
		}
	}
	return remembered
}

// Search is what was found in one cluster.
type Search struct {
	Found []Environment
	// Partial says that there may be more, in namespaces that the user may not list.
	Partial bool
	cluster *provider.Cluster
}

// Context returns the name of the context.
func (s Search) Context() string { return s.cluster.Context }

var errNoContext = errors.New("there is no such context")

// InContext returns the decks in the cluster of a context, whoever installed them. An empty name means the current
// context. The deck and the instance, which may be empty, only help to guess at namespaces.
func (f Finder) InContext(ctx context.Context, name, deck, instance string) (Search, error) {
	p, err := provider.New(nil, provider.Options{Context: name})
	if err != nil {
		return Search{}, err
	}
	if _, err := p.Context(); err != nil {
		return Search{}, workspace.Usage(workspace.Classify(err, errNoContext))
	}
	cluster, err := p.Connect(ctx)
	if err != nil {
		return Search{}, err
	}
	hints := append(workspace.LikelyNamespaces(cluster, deck, instance), f.Namespaces...)
	all, complete, err := installer.Installations(ctx, workspace.ForInstaller(cluster), hints, installer.Options{Warn: f.Warn})
	search := Search{Partial: !complete && len(f.Namespaces) == 0, cluster: cluster}
	remembered := provider.Remembered(func(string) {})
	for _, i := range all {
		e := provider.Environment{
			Name: i.Namespace + "/" + i.Name, Provider: cluster.Provider, Context: cluster.Context, Server: cluster.Config.Host, State: installed,
			Deck: i.Name, Namespace: i.Namespace, Instance: i.Instance, Origin: i.Origin, Created: i.Created, Expires: i.Expires, Ports: []provider.Port{},
		}
		// An earlier release noted a TTL on this machine alone. That says nothing of what another Deckfile has put there since.
		if at := slices.IndexFunc(remembered, e.Is); at >= 0 && !i.ExpiryKnown && remembered[at].Origin == e.Origin {
			e.Expires = remembered[at].Expires
		}
		if f.covers(e) {
			search.Found = append(search.Found, Environment{e, cluster})
		}
	}
	return search, err
}
