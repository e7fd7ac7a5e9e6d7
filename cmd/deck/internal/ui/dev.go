package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/words"
)

// devState is what deck dev shows besides the sources. The console's mutex guards it.
type devState struct {
	title    string
	urls     []string
	forwards []deck.ForwardedPort
	crashes  []deck.Crash
	// failure is the error of the latest round.
	failure string
	// began is when the round under way did, and is zero between rounds.
	began time.Time
	// introduced says that a round has succeeded, and ended that deck dev is over.
	introduced, ended bool
}

// BeginDev makes the console show deck dev: on a terminal, the table stays below the logs.
func (c *Console) BeginDev() { c.dev = &devState{began: c.began} }

// EndDev leaves the view on the screen.
func (c *Console) EndDev() {
	c.mutex.Lock()
	c.dev.ended = true
	c.mutex.Unlock()
	c.EndProgress()
}

// DevProgress is Progress for deck dev, where a source that is pending for no reason begins a round.
func (c *Console) DevProgress(status installer.SourceStatus) {
	c.mutex.Lock()
	beginsRound := status.State == installer.Pending && status.Detail == ""
	if beginsRound && (c.dev.began.IsZero() || c.dev.introduced) {
		c.dev.began = time.Now()
		c.dev.failure = ""
	}
	c.mutex.Unlock()
	c.Progress(status)
}

func forwardText(port deck.ForwardedPort) string {
	return fmt.Sprintf("localhost:%d -> %s:%d", port.Local, port.Resource, port.Port)
}

// PrintForwards writes the ports that deck forward holds.
func (c *Console) PrintForwards(ports []deck.ForwardedPort) {
	for _, port := range ports {
		c.Print("Forwarding %s", forwardText(port))
	}
}

// DevForwards shows the ports that deck dev holds.
func (c *Console) DevForwards(ports []deck.ForwardedPort) {
	c.mutex.Lock()
	added := slices.DeleteFunc(slices.Clone(ports), func(port deck.ForwardedPort) bool { return slices.Contains(c.dev.forwards, port) })
	c.dev.forwards = ports
	c.mutex.Unlock()
	if lines := c.update(func(*table) {}); lines != nil {
		for _, port := range added {
			c.Info("forwarding " + forwardText(port))
		}
	}
}

// Converged shows how a round of deck dev has ended. It reports whether that was the first to succeed.
func (c *Console) Converged(env *deck.Environment, err error) (first bool) {
	c.mutex.Lock()
	d := c.dev
	took, newURLs := time.Since(d.began), slices.DeleteFunc(slices.Clone(env.URLs), func(url string) bool { return slices.Contains(d.urls, url) })
	first = err == nil && !d.introduced
	d.began = time.Time{}
	d.title = fmt.Sprintf("%s in %s", env.Deck, env.Cluster.Context)
	d.introduced = d.introduced || first
	d.failure = ""
	if err != nil {
		d.failure = c.safe(err.Error())
	}
	if err == nil || len(env.URLs) > 0 {
		d.urls = env.URLs
	}
	c.mutex.Unlock()

	lines := c.update(func(t *table) { t.settle(env.Sources, err == nil) })
	if lines != nil {
		lines.end()
		lines.beTerse()
		for _, url := range newURLs {
			c.Info("serving " + url)
		}
	}
	if err != nil {
		c.Say(words.Sentence(err.Error()))
		c.Info("the next save tries again")
		return false
	}
	c.PrintRemoval("Pruned", env.Removal)
	c.Info(fmt.Sprintf("deck %q is ready after %.1fs", env.Deck, took.Seconds()))
	if first {
		c.printNotes(env)
	}
	return first
}

// settle stops the rows' clocks at the end of a round. After one that has succeeded, it drops those that have left the deck.
func (t *table) settle(statuses []installer.SourceStatus, succeeded bool) {
	if succeeded {
		t.rows = nil
		for _, status := range statuses {
			t.update(status)
		}
	}
	for i := range t.rows {
		t.rows[i].stopped = true
	}
}

func (d *devState) frame(rows []row) *frame {
	f := &frame{title: cmp.Or(d.title, "deck dev"), status: d.status(rows)}
	for _, url := range d.urls {
		f.details = append(f.details, span{text: "URL      " + url})
	}
	for _, port := range d.forwards {
		f.details = append(f.details, span{text: "Forward  " + forwardText(port)})
	}
	var problems []span
	for _, crash := range d.crashes {
		problems = append(problems, span{red, shortLabel(crash.Container) + " " + crash.Reason})
		for _, line := range crash.Lines {
			problems = append(problems, span{text: "  " + line})
		}
	}
	if d.failure != "" && len(d.crashes) == 0 {
		// The whole of it stands above, until the logs push it out. Its start is the symptom, and its end the cause.
		lines := strings.Split(d.failure, "\n")
		problems = append(problems, span{red, lines[0]})
		for _, line := range lines[max(1, len(lines)-3):] {
			problems = append(problems, span{text: "  " + strings.TrimSpace(line)})
		}
	}
	f.details = append(problems, f.details...)
	return f
}

func (d *devState) status(rows []row) span {
	isUnready := func(r row) bool { return r.State != installer.Ready && r.State != installer.Skipped }
	switch {
	case d.ended:
		return span{dim, "No longer watching."}
	case !d.began.IsZero():
		return span{cyan, "Working. Ctrl-C leaves the cluster running."}
	case d.failure != "" || len(d.crashes) > 0:
		return span{red, "Not ready. Save a file to try again."}
	case slices.ContainsFunc(rows, isUnready):
		return span{yellow, "No longer ready. deck get puts back what is missing."}
	}
	return span{green, "Ready. Watching for changes."}
}
