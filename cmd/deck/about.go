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
	c.Print("%s", c.result)
	return nil
}

func (c *invocation) telemetry(context.Context) error {
	c.Print("deck has no telemetry. It collects nothing and sends nothing.")
	return nil
}

func (c *invocation) schema(context.Context) error {
	c.JSON = false // it is JSON already
	c.PrintDocument(string(deckfile.Schema()))
	return nil
}
