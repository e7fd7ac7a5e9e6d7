package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/engine"
	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/readiness"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

const (
	// glanceTime bounds a look at what is ready now.
	glanceTime = 10 * time.Second
	// settleTime is how long everything has to stay ready. A kubelet takes a second to report a container that has died.
	settleTime = 1500 * time.Millisecond
)

// Expectation says what has to be ready in a cluster that is taken up again as it was. Every object in an inventory
// has to be, whichever deck's it is. No source is read.
type Expectation struct {
	// Rules judge custom objects, and Addresses holds http and tcp entries of waitFor.
	Rules     []deckfile.ReadinessRule
	Addresses []deckfile.WaitFor
	// AllWorkloads adds those that are no deck's, such as the cluster's DNS.
	AllWorkloads bool
	// Except leaves out what Unready has named.
	Except []string
}

// Unready names the expected things that aren't ready now.
func Unready(ctx context.Context, cluster Cluster, expected Expectation) ([]string, error) {
	m, err := newMonitor(ctx, cluster, expected, Options{})
	if err != nil {
		return nil, err
	}
	glancing, cancel := context.WithTimeout(ctx, glanceTime)
	defer cancel()
	var lacking []lack
	// What hasn't answered in time counts as not ready.
	_ = engine.Observe(glancing, m.client, m.facts, func() bool {
		lacking = m.judge()
		return m.facts.KnowsAll()
	})
	return namesOf(lacking), ctx.Err()
}

// AwaitReady waits until all that is expected is ready, and returns the routes of the decks' Ingresses. It changes nothing.
func AwaitReady(ctx context.Context, cluster Cluster, expected Expectation, options Options) ([]Route, error) {
	m, err := newMonitor(ctx, cluster, expected, options)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	var lacking []lack
	lastLacked := time.Now()
	err = engine.Observe(waiting, m.client, m.facts, func() bool {
		lacking = slices.DeleteFunc(m.judge(), m.giveUpOn)
		if len(lacking) > 0 || !m.facts.KnowsAll() {
			lastLacked = m.facts.Now
			return false
		}
		return cluster.NoPods || m.facts.Now.Sub(lastLacked) >= settleTime
	})
	if err != nil && ctx.Err() == nil {
		return nil, m.explain(ctx, lacking)
	}
	return m.routes(), err
}

// monitor judges a cluster by an Expectation.
type monitor struct {
	*deckClient
	expected Expectation
	facts    *readiness.Facts
	// objects holds those of the inventories, and except the names of what is left out.
	objects []object.Key
	except  map[string]bool
}

// lack is one thing that isn't ready.
type lack struct {
	name, reason string
	// about is the object to look at for the cause, if there is one.
	about  object.Key
	failed bool
}

func namesOf(lacking []lack) (names []string) {
	for _, l := range lacking {
		names = append(names, l.name)
	}
	return names
}

func newMonitor(ctx context.Context, cluster Cluster, expected Expectation, options Options) (*monitor, error) {
	c, err := connect(ctx, cluster, Deck{Readiness: expected.Rules}, redact.From(ctx), options)
	if err != nil {
		return nil, err
	}
	inventories, _, err := inventory.Search(ctx, c.client, nil)
	if err != nil {
		return nil, err
	}
	var entries []inventory.Entry
	for _, stored := range inventories {
		entries = append(entries, stored.Entries...)
	}
	return c.monitor(expected, entries), nil
}

func (c *deckClient) monitor(expected Expectation, entries []inventory.Entry) *monitor {
	m := &monitor{deckClient: c, expected: expected, facts: c.newFacts(), except: map[string]bool{}}
	for _, name := range expected.Except {
		m.except[name] = true
	}
	for _, entry := range entries {
		key := c.client.Resolve(entry.Key())
		m.facts.HasWorkloads = m.facts.HasWorkloads || object.IsWorkload(key.GroupKind)
		hasState := object.HasStatus(key.GroupKind) || key.GroupKind == object.Ingress || object.IsWebhookConfiguration(key.GroupKind)
		if hasState && !entry.Hook {
			m.objects = append(m.objects, key)
		}
	}
	return m
}

// newFacts returns what is known of the cluster before anything is watched.
func (c *deckClient) newFacts() *readiness.Facts {
	return &readiness.Facts{
		Kinds: c.client.Kinds(), NoPods: c.cluster.NoPods, HostPorts: c.cluster.HostPorts, NodeStarts: c.cluster.NodeStarts, Rules: health.New(c.deck.Readiness),
	}
}

func (m *monitor) judge() (lacking []lack) {
	keys := m.objects
	if m.expected.AllWorkloads {
		keys = slices.Concat(keys, m.facts.Workloads())
	}
	judged := map[object.Key]bool{}
	for _, key := range keys {
		// What has gone, such as a Job whose TTL is over, won't come back by waiting.
		if _, err := m.facts.Kinds.Require(key.GroupKind); err != nil || judged[key] || m.except[key.String()] || m.facts.IsAbsent(key) {
			continue
		}
		judged[key] = true
		if verdict := m.facts.Judge(readiness.Subject{Key: key}); !verdict.Ready {
			ranToItsEnd := verdict.Failed && object.RunsToCompletion(key.GroupKind)
			lacking = append(lacking, lack{key.String(), verdict.Reason, cmp.Or(verdict.Culprit, key), ranToItsEnd})
		}
	}
	for _, address := range m.expected.Addresses {
		name := "waitFor " + address.String()
		if m.except[name] {
			continue
		}
		if short := m.facts.CheckWait(readiness.Wait{WaitFor: address}); short.Reason != "" {
			lacking = append(lacking, lack{name: name, reason: short.Reason})
		}
	}
	return lacking
}

// giveUpOn leaves out, with a warning, a Pod or a Job that has failed, since nothing starts that again.
func (m *monitor) giveUpOn(l lack) bool {
	if l.failed {
		m.except[l.name] = true
		m.Warn(fmt.Sprintf("%s %s.", l.name, l.reason))
	}
	return l.failed
}

func (m *monitor) explain(ctx context.Context, lacking []lack) error {
	const mostTold = 3
	lines := []string{fmt.Sprintf("the cluster was not ready after %s", words.Duration(m.Timeout))}
	for _, l := range lacking[:min(len(lacking), mostTold)] {
		lines = append(lines, m.diagnose(ctx, l)...)
	}
	if len(lacking) > mostTold {
		lines = append(lines, fmt.Sprintf("(and %d more)", len(lacking)-mostTold))
	}
	return errors.New(strings.Join(lines, "\n  "))
}

// diagnose leads from what isn't ready to its cause.
func (m *monitor) diagnose(ctx context.Context, l lack) []string {
	trail := explain.About(l.about, l.name+" "+l.reason)
	return explain.Follow(ctx, m.client, redact.From(ctx), []explain.Trail{trail})
}

func (m *monitor) routes() []Route {
	var ingresses []*object.Object
	for _, key := range m.objects {
		if key.GroupKind == object.Ingress && m.facts.Live(key) != nil {
			ingresses = append(ingresses, m.facts.Live(key))
		}
	}
	return routesOf(ingresses)
}
