package main

import (
	"context"
	"strings"

	"github.com/containerd/platforms"

	"github.com/getdeck/deck/cmd/deck/internal/images"
	"github.com/getdeck/deck/cmd/deck/internal/report"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/internal/workspace"
)

func (c *invocation) imageFinder(w *workspace.Workspace) images.Finder {
	return images.Finder{Workspace: w, Offline: c.offline, Info: c.Info, Warn: c.Warn, Debug: c.Debug}
}

func (c *invocation) images(ctx context.Context) error {
	defer worker.Keep()()
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		if err := w.Compose(ctx); err != nil {
			return err
		}
		if err := w.TrustSources(); err != nil {
			return err
		}
		plan, err := w.Plan(ctx)
		if err != nil {
			return err
		}
		list, err := c.imageFinder(w).List(ctx, plan)
		if err != nil {
			return err
		}
		c.result = struct {
			Deck   string          `json:"deck"`
			Images []*images.Image `json:"images"`
		}{w.Deck.Name, list}
		c.printImages(w.Deck.Name, list)
		return nil
	})
}

func (c *invocation) printImages(deck string, list []*images.Image) {
	if len(list) == 0 {
		c.Print("Deck %q names no image.", deck)
		return
	}
	rows := [][]string{{"IMAGE", "SOURCES", "NOTE"}}
	for _, image := range list {
		rows = append(rows, []string{image.Image, strings.Join(image.Sources, ","), noteOn(image)})
	}
	c.PrintColumns(rows)
}

func noteOn(image *images.Image) string {
	var notes []string
	switch image.Origin {
	case images.Build:
		notes = append(notes, "built")
	case images.Docker:
		notes = append(notes, "in cluster.images")
	case images.Nodes:
		notes = append(notes, "never pulled")
	}
	if image.Listed {
		notes = append(notes, "listed")
	}
	if image.Learnt {
		notes = append(notes, "seen in the cluster")
	}
	if image.Digest != "" {
		notes = append(notes, "pinned to "+image.Digest[:len("sha256:")+12])
	}
	return strings.Join(notes, ", ")
}

// printCarried says what an archive's replay can do without, and what it still needs.
func (c *invocation) printCarried(w *workspace.Workspace, written report.Written) {
	if !c.withImages {
		return
	}
	var names []string
	for _, platform := range c.platforms {
		names = append(names, platforms.Format(platform))
	}
	c.Print("\nIt carries %s. A replay on %s still needs:", words.Count(len(written.Images), "image"), strings.Join(names, " and "))
	if w.Provider.Kind == "kind" {
		c.Print("  kind's node image, which Docker pulls if it lacks it")
	} else {
		c.Print("  the images of k3s and of k3d's helpers, which Docker pulls if it lacks them")
		c.Print("  k3s's own images, such as pause, CoreDNS and Traefik, which each new node pulls")
	}
	if !w.Provider.LoadsImages() {
		c.Print("  --provider k3d, since the Deckfile has no cluster that deck can load images into")
	}
	for _, image := range written.Emulated {
		c.Print("  emulation for %s", image)
	}
	for _, image := range written.LeftOut {
		c.Print("  %s, which is left out", image)
	}
}
