package engine

import (
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/internal/redact"
)

// Deck is a deck as one run plans it: anew each time that a chart is rendered against the cluster.
type Deck struct {
	Namespace, Instance string
	// Input is the run's own, and Order is what Replan last made of it.
	Input plan.Input
	Order *plan.Plan
	// Charts holds one for each source.
	Charts []Chart
	// PrepareEntries returns a source's full list of entries, given those that its chart renders.
	PrepareEntries func(source int, rendered []plan.Entry) []plan.Entry
	Pins           imageuse.Pins
	Mask           *redact.Redactor
	Warn           func(message string)

	// intents spares hashing a manifest again for each plan.
	intents map[*object.Object]inventory.Intent
}

// Chart is the Helm side of a source. Its Release is nil for a source of another type.
type Chart struct {
	release.Chart
	// PreviewError may only mean that the chart needs a cluster in order to render.
	PreviewError error
	UpgradeHooks release.Hooks

	// rendered says that this run has rendered it, and existed that the release had a revision before that.
	rendered, existed bool
}

// Replan plans the deck with its sources' present entries.
func (d *Deck) Replan() error {
	order, err := plan.New(d.Input)
	if err != nil {
		return err
	}
	d.Order = order
	d.Input.Scopes = order.Scopes // so that the next plan keeps this one's keys
	for _, warning := range order.Warnings {
		d.Warn(warning)
	}
	return nil
}

func (d *Deck) chartOf(n *plan.Node) release.Chart { return d.Charts[n.Stages[0].Index].Chart }

// Records returns what the present plan writes. A chart that is only previewed may yet render something else.
func (d *Deck) Records() (records inventory.Records) {
	certain := map[*plan.Node]bool{}
	for i, stage := range d.Order.Stages {
		chart, nodes := d.Charts[i], stage.ByEntry
		if stage.IsChart && !chart.rendered {
			nodes = stage.ChartCRDs()
		}
		for _, n := range nodes {
			certain[n] = certain[n] || !stage.Omitted
		}
		if chart.rendered && !chart.TemplateOnly {
			record := inventory.Release{Name: chart.Name, Namespace: stage.Namespace, NoHooks: chart.NoHooks, Found: chart.existed}
			record.SetSources(stage.Names())
			record.Digest = d.releaseDigest(i)
			records.Releases = append(records.Releases, record)
		}
	}

	index := map[object.Key]int{}
	for _, n := range d.Order.Nodes {
		if !certain[n] && n.Phase != plan.Ensure || n.Skipped != "" {
			continue
		}
		entry := d.entryFor(n)
		if at, repeated := index[n.Key]; !repeated {
			index[n.Key] = len(records.Entries)
			records.Entries = append(records.Entries, entry)
		} else if n.Phase == plan.Main {
			records.Entries[at] = entry
		}
	}
	home := object.Named(object.Namespace, "", d.Namespace)
	if _, listed := index[home]; !listed {
		records.Entries = append(records.Entries, inventory.EntryFor(home, ""))
	}
	return records
}

func (d *Deck) entryFor(n *plan.Node) inventory.Entry {
	var sources []string
	for _, stage := range n.Stages {
		sources = append(sources, stage.Name)
	}
	for _, stage := range n.Stages {
		sources = append(sources, stage.Included.Aliases...)
	}
	entry := inventory.EntryFor(n.Key, "")
	entry.SetSources(sources)
	entry.Hook = n.Phase.IsHook()
	if n.Phase >= plan.PreHook {
		entry.Release = d.chartOf(n).ID()
	}
	entry.Intent = d.intentOf(n)
	return entry
}

// recordsFor is Records without the releases of other sources. One that has just been rendered may yet be refused
// what it would own.
func (d *Deck) recordsFor(source string) inventory.Records {
	records := d.Records()
	records.Entries = slices.DeleteFunc(records.Entries, func(e inventory.Entry) bool { return e.Release != "" && e.Source != source })
	records.Releases = slices.DeleteFunc(records.Releases, func(r inventory.Release) bool { return r.Source != source })
	return records
}

// rivalsOf returns the objects that the rendered release of another source has too, with that release.
func (d *Deck) rivalsOf(source int) map[object.Key]string {
	rivals := map[object.Key]string{}
	for _, n := range d.Order.Nodes {
		if other := n.Stages[0].Index; n.Shared && n.Phase == plan.Main && other != source && d.Charts[other].rendered {
			rivals[n.Key] = d.Charts[other].ID()
		}
	}
	return rivals
}
