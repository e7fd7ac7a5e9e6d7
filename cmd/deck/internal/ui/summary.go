package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/describe"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider"
)

// Ports lists published ports on one line.
func Ports(ports []provider.Port) string {
	var texts []string
	for _, p := range ports {
		texts = append(texts, strings.TrimSuffix(fmt.Sprintf("%d -> %d/%s", p.Host, p.Container, p.Protocol), "/tcp"))
	}
	return strings.Join(texts, ", ")
}

// facts returns the rows that say how to reach an environment.
func facts(env *deck.Environment) [][]string {
	rows := [][]string{{"  Context", env.Cluster.Context}, {"  Namespace", env.Namespace}}
	if len(env.Cluster.Ports) > 0 {
		rows = append(rows, []string{"  Ports", Ports(env.Cluster.Ports)})
	}
	for _, url := range env.URLs {
		rows = append(rows, []string{"  URL", url})
	}
	if !env.Cluster.Expires.IsZero() {
		rows = append(rows, []string{"  Expires", env.Cluster.Expires.Local().Format("2006-01-02 15:04")})
	}
	return rows
}

// PrintSummary writes the result of get.
func (c *Console) PrintSummary(env *deck.Environment) {
	var starting, skipped []string
	for _, s := range env.Sources {
		if s.State == installer.Applied {
			starting = append(starting, "  "+strings.TrimSuffix(s.Name+": "+s.Detail, ": "))
		}
		if len(s.Skipped) > 0 {
			skipped = append(skipped, "  "+s.Name+": "+words.Some(s.Skipped, 4))
		}
	}
	state := "ready"
	if len(starting) > 0 || len(skipped) > 0 {
		state = "installed"
	}
	c.Print("Deck %q is %s after %.1fs.", env.Deck, state, time.Since(c.began).Seconds())
	c.PrintColumns(facts(env))
	c.PrintRemoval("Pruned", env.Removal)
	if len(skipped) > 0 {
		c.Print("\nSkipped, since this cluster runs no pods:\n%s", strings.Join(skipped, "\n"))
	}
	if len(starting) > 0 {
		c.Print("\nStill starting (deck status shows how far, and --wait waits for it):\n%s", strings.Join(starting, "\n"))
	}
	c.printNotes(env)
}

// PrintRestored writes the result of snapshot restore.
func (c *Console) PrintRestored(s *deck.Snapshot, env *deck.Environment) {
	c.Print("Snapshot %s is restored and ready after %.1fs.", s.Name, time.Since(c.began).Seconds())
	c.PrintColumns(facts(env))
	if s.Deckfile != "unchanged" {
		c.Print("\nThe Deckfile or its variables have changed since the save. deck get brings the cluster up to date.")
	}
}

func (c *Console) printNotes(env *deck.Environment) {
	if notes := strings.TrimSpace(env.Notes); notes != "" && !c.JSON {
		c.PrintDocument("\n" + notes + "\n") // a login in them is there to be read
	}
}

// PrintRemoval writes what was deleted, after a verb, and what was kept.
func (c *Console) PrintRemoval(verb string, removal installer.Removal) {
	if len(removal.Deleted) > 0 {
		c.Print("%s %s: %s.", verb, words.Count(len(removal.Deleted), "object"), words.Some(removal.Deleted, 5))
	}
	const most = 20
	for _, kept := range removal.Kept[:min(len(removal.Kept), most)] {
		c.Print("Kept %s: %s.", kept.Object, kept.Reason)
	}
	if len(removal.Kept) > most {
		c.Print("Kept %d more, which -o json lists.", len(removal.Kept)-most)
	}
}

// PrintStatus writes the result of status.
func (c *Console) PrintStatus(env *deck.Environment) {
	c.Print("Deck %q", env.Deck)
	c.PrintColumns(facts(env))
	c.Print("\n%s", strings.TrimSuffix(describe.Statuses(env.Sources), "\n"))
}
