package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/provider"
)

// environmentResult is the result of get and of status.
type environmentResult struct {
	Cluster   *provider.Cluster        `json:"cluster"`
	Deck      string                   `json:"deck"`
	Namespace string                   `json:"namespace"`
	Sources   []installer.SourceStatus `json:"sources"`
	URLs      []string                 `json:"urls"`
	Notes     string                   `json:"notes,omitempty"`
	installer.Removal
}

func newEnvironmentResult() *environmentResult {
	return &environmentResult{Cluster: &provider.Cluster{Ports: []provider.Port{}}, Sources: []installer.SourceStatus{}, URLs: []string{}}
}

// describe fills in what is known before any cluster is.
func (r *environmentResult) describe(w *workspace) {
	r.Deck, r.Namespace, r.Notes = w.deck.Name, w.target.Namespace, w.deck.Notes
	r.Cluster.Context, _ = w.provider.Context()
	r.Cluster.Name, r.Cluster.Provider = cmp.Or(w.provider.Name, r.Cluster.Context), w.provider.Kind
	for _, name := range w.sourceNames() {
		r.Sources = append(r.Sources, installer.SourceStatus{Name: name, State: installer.Pending})
	}
}

func (r *environmentResult) take(result *installer.Result, w *workspace) {
	if r.Removal = result.Removal; len(result.Sources) > 0 {
		r.Sources = result.Sources
	}
	published := func(container int) int {
		if at := slices.IndexFunc(r.Cluster.Ports, func(p provider.Port) bool { return p.Container == container && p.Protocol == "tcp" }); at >= 0 {
			return r.Cluster.Ports[at].Host
		}
		return 0
	}
	for _, route := range result.Routes {
		scheme, usual := "http", 80
		if route.TLS && (published(443) != 0 || w.byContext()) || published(80) == 0 && published(443) != 0 {
			scheme, usual = "https", 443
		}
		host := cmp.Or(route.Host, "localhost")
		if port := published(usual); port == 0 && (!w.byContext() || route.Host == "") {
			continue // nothing leads to it from this machine
		} else if port != usual && port != 0 {
			host = fmt.Sprintf("%s:%d", host, port)
		}
		if url := scheme + "://" + host + route.Path; !slices.Contains(r.URLs, url) {
			r.URLs = append(r.URLs, url)
		}
	}
}

func formatPorts(ports []provider.Port) string {
	var texts []string
	for _, p := range ports {
		texts = append(texts, strings.TrimSuffix(fmt.Sprintf("%d -> %d/%s", p.Host, p.Container, p.Protocol), "/tcp"))
	}
	return strings.Join(texts, ", ")
}

// facts returns the rows that say how to reach an environment.
func (r *environmentResult) facts() [][]string {
	rows := [][]string{{"  Context", r.Cluster.Context}, {"  Namespace", r.Namespace}}
	if len(r.Cluster.Ports) > 0 {
		rows = append(rows, []string{"  Ports", formatPorts(r.Cluster.Ports)})
	}
	for _, url := range r.URLs {
		rows = append(rows, []string{"  URL", url})
	}
	if !r.Cluster.Expires.IsZero() {
		rows = append(rows, []string{"  Expires", r.Cluster.Expires.Local().Format("2006-01-02 15:04")})
	}
	return rows
}

func (c *invocation) printSummary(r *environmentResult) {
	var starting, skipped []string
	for _, s := range r.Sources {
		if s.State == installer.Applied {
			starting = append(starting, "  "+strings.TrimSuffix(s.Name+": "+s.Detail, ": "))
		}
		if len(s.Skipped) > 0 {
			skipped = append(skipped, "  "+s.Name+": "+some(s.Skipped, 4))
		}
	}
	state := "ready"
	if len(starting) > 0 || len(skipped) > 0 {
		state = "installed"
	}
	c.print("Deck %q is %s after %.1fs.", r.Deck, state, time.Since(c.began).Seconds())
	c.printColumns(r.facts())
	c.printRemoval("Pruned", r.Removal)
	if len(skipped) > 0 {
		c.print("\nSkipped, since this cluster runs no pods:\n%s", strings.Join(skipped, "\n"))
	}
	if len(starting) > 0 {
		c.print("\nStill starting (deck status shows how far, and --wait waits for it):\n%s", strings.Join(starting, "\n"))
	}
	if notes := strings.TrimSpace(r.Notes); notes != "" {
		c.print("\n%s", notes)
	}
}

func (c *invocation) printRemoval(verb string, removal installer.Removal) {
	if len(removal.Deleted) > 0 {
		c.print("%s %s: %s.", verb, plural(len(removal.Deleted), "object"), some(removal.Deleted, 5))
	}
	const most = 20
	for _, kept := range removal.Kept[:min(len(removal.Kept), most)] {
		c.print("Kept %s: %s.", kept.Object, kept.Reason)
	}
	if len(removal.Kept) > most {
		c.print("Kept %d more, which -o json lists.", len(removal.Kept)-most)
	}
}

func (c *invocation) status(ctx context.Context) error {
	result := newEnvironmentResult()
	c.result = result
	return c.with(ctx, func(w *workspace) error {
		result.describe(w)
		if err := c.obtainTrust(ctx, w, false); err != nil {
			return err
		}
		cluster, err := w.provider.Connect(ctx)
		if err != nil {
			return err
		}
		result.Cluster = cluster
		p, err := c.makePlan(ctx, w)
		if err != nil {
			return err
		}
		found, err := installer.Status(ctx, forInstaller(cluster), p, c.installerOptions(ctx))
		if result.take(found, w); err != nil {
			return err
		}
		c.print("Deck %q", result.Deck)
		c.printColumns(result.facts())
		c.print("\n%s", strings.TrimSuffix(formatStatuses(result.Sources), "\n"))
		return nil
	})
}

func formatStatuses(statuses []installer.SourceStatus) string {
	var text strings.Builder
	for _, s := range statuses {
		fmt.Fprintf(&text, "%s: %s", s.Name, s.State)
		if s.Applied < s.Objects {
			fmt.Fprintf(&text, ", %d of %s applied", s.Applied, plural(s.Objects, "object"))
		}
		if len(s.Diagnosis) == 0 && s.Detail != "" {
			text.WriteString(", " + s.Detail)
		}
		text.WriteString("\n")
		for _, line := range s.Diagnosis {
			text.WriteString("  " + line + "\n")
		}
		if len(s.Skipped) > 0 {
			text.WriteString("  skipped, since this cluster runs no pods: " + some(s.Skipped, 4) + "\n")
		}
	}
	return text.String()
}
