package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/deckfile"
)

// Environment is a cluster that deck made, or a deck that it installed by context with an instance or a TTL.
type Environment struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Context  string `json:"context"`
	Instance string `json:"instance,omitempty"`
	// State is running, stopped or incomplete for a cluster, and installed or unreachable for a deck.
	State   string    `json:"state"`
	Origin  string    `json:"origin,omitempty"`
	Ports   []Port    `json:"ports"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Deck, Namespace and Server are set for a deck that was installed by context.
	Deck      string `json:"deck,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Server    string `json:"server,omitempty"`
}

// Is reports whether two decks that were installed by context are the same one.
func (e Environment) Is(other Environment) bool {
	return e.Server == other.Server && e.Namespace == other.Namespace && e.Deck == other.Deck && e.Instance == other.Instance
}

// Open returns the provider of an environment that List returned.
func (e Environment) Open() (*Provider, error) {
	p, err := New(&deckfile.Cluster{Provider: e.Provider}, Options{Context: e.Context, Origin: e.Origin})
	if err == nil && p.hasDriver() {
		p.Name = e.Name
	}
	return p, err
}

// List returns the environments on this machine. What it can't look at goes to warn.
func List(ctx context.Context, warn func(string)) []Environment {
	clusters := findClusters(ctx, warn)
	environments := Remembered(warn)
	for _, e := range clusters {
		madeByDeck, err := e.inspect(ctx)
		if err != nil {
			warn(fmt.Sprintf("cluster %s isn't listed: %v", e.Name, err))
		} else if madeByDeck {
			environments = append(environments, e)
		}
	}
	slices.SortStableFunc(environments, byName)
	return environments
}

func byName(a, b Environment) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Provider, b.Provider))
}

// findClusters returns the name and provider of every cluster, whoever made it.
func findClusters(ctx context.Context, warn func(string)) []Environment {
	var found []Environment
	failedBecause := map[string][]string{}
	for _, d := range registry {
		if d.list == nil {
			continue
		}
		names, err := d.list(ctx)
		if err != nil {
			failedBecause[err.Error()] = append(failedBecause[err.Error()], d.name)
		}
		for _, name := range names {
			found = append(found, Environment{Name: name, Provider: d.name})
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(failedBecause)) {
		warn(fmt.Sprintf("%s clusters aren't listed: %s.", enumerate(failedBecause[reason], "and"), reason))
	}
	slices.SortFunc(found, byName)
	return found
}

// inspect fills in the rest of a cluster that findClusters returned.
func (e *Environment) inspect(ctx context.Context) (madeByDeck bool, err error) {
	p, err := e.Open()
	if err != nil {
		return false, err
	}
	s, err := p.driver().Inspect(ctx)
	if err != nil {
		return false, err
	}
	e.Context = p.qualifiedName()
	e.Ports = publicPorts(s.Ports)
	switch {
	case s.HalfMade:
		e.State = "incomplete"
		return true, nil
	case !s.MadeByDeck():
		return false, nil
	case s.Lost != "":
		e.State = "incomplete"
	case s.Running:
		e.State = "running"
	default:
		e.State = "stopped"
	}
	e.Instance = s.Record.Instance
	e.Origin = s.Record.Origin
	e.Created = s.Record.Created
	e.Expires = s.Record.Expires
	return true, nil
}
