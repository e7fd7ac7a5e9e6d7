package main

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/getdeck/deck/deckfile"
)

// release is set by the release build. Other builds have what Go recorded.
var release string

// versions is the result of version.
type versions struct {
	Deck     string `json:"deck"`
	K3d      string `json:"k3d"`
	Kind     string `json:"kind"`
	Helm     string `json:"helm"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func builtVersions() versions {
	v := versions{Deck: release, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Deck = cmp.Or(release, strings.Trim(info.Main.Version, "()"))
		modules := map[string]*string{"github.com/k3d-io/k3d/v5": &v.K3d, "sigs.k8s.io/kind": &v.Kind, "helm.sh/helm/v3": &v.Helm}
		for _, module := range info.Deps {
			if into := modules[module.Path]; into != nil {
				*into = module.Version
			}
		}
	}
	return v
}

func (v versions) String() string {
	return "deck " + v.Deck + " (k3d " + v.K3d + ", Helm " + v.Helm + ", kind " + v.Kind + ", " + v.Go + ", " + v.Platform + ")"
}

func (c *invocation) version(context.Context) error {
	c.result = builtVersions()
	c.print("%s", c.result)
	return nil
}

func (c *invocation) telemetry(context.Context) error {
	c.print("deck has no telemetry. It collects nothing and sends nothing.")
	return nil
}

func (c *invocation) schema(context.Context) error {
	c.json = false // it is JSON already
	c.write(c.out, string(deckfile.Schema()))
	return nil
}

// deckSummary is one deck in the result of list and of validate.
type deckSummary struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Sources   []string `json:"sources"`
}

func (c *invocation) summarize(w *workspace) (decks []deckSummary) {
	for _, deck := range w.file.Decks {
		summary := deckSummary{deck.Name, deck.Namespace, []string{}}
		for _, s := range deck.Sources {
			summary.Sources = append(summary.Sources, s.Name)
		}
		decks = append(decks, summary)
	}
	c.result = struct {
		Decks []deckSummary `json:"decks"`
	}{decks}
	return decks
}

func (c *invocation) list(ctx context.Context) error {
	return c.with(ctx, func(w *workspace) error {
		for _, deck := range c.summarize(w) {
			c.print("%s", deck.Name)
		}
		return nil
	})
}

func (c *invocation) validate(ctx context.Context) error {
	return c.with(ctx, func(w *workspace) error {
		decks, sources := c.summarize(w), 0
		for _, deck := range decks {
			sources += len(deck.Sources)
		}
		c.print("%s is valid: %s, %s.", w.Name, plural(len(decks), "deck"), plural(sources, "source"))
		return nil
	})
}
