package schedule

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/getdeck/deck/installer/internal/plan"
)

// play runs a script.
type play struct {
	*world
	state *State
	now   time.Time
	helm  map[*Source][]Event
	said  []string
	done  bool
}

func newPlay(t *testing.T, deck string) *play {
	order, err := plan.New(deckOf(deck))
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld()
	return &play{world: w, state: New(order, Options{Timeout: time.Minute, Kinds: w.kinds}), now: time.Unix(1, 0), helm: map[*Source][]Event{}}
}

func nodeNamed(order *plan.Plan, name string) *plan.Node {
	return order.Nodes[slices.IndexFunc(order.Nodes, func(n *plan.Node) bool { return n.Name == name })]
}

func (p *play) do(words []string) {
	if words[0] == "start" {
		p.step()
		return
	}
	if words[0] == "wait" {
		duration, _ := time.ParseDuration(words[1])
		for range duration / (50 * time.Millisecond) {
			p.now = p.now.Add(50 * time.Millisecond)
			p.step(Tick{})
		}
		return
	}
	if err, isBuild := map[string]error{"built": nil, "break": errors.New("no compiler")}[words[0]]; isBuild {
		p.step(Built{words[1], err})
		return
	}
	var events []Event
	switch n := nodeNamed(p.state.Plan, words[1]); words[0] {
	case "accept":
		events = append(events, p.accept(n))
	case "refuse":
		events = append(events, Refused{n.ID, refusals[words[2]]})
	case "ready":
		p.makeReady(n.Key)
	case "run":
		status := conditions("Ready")
		running := map[string]any{"running": map[string]any{"startedAt": p.now.Format(time.RFC3339)}}
		status["containerStatuses"] = []any{map[string]any{"name": "c", "ready": true, "state": running}}
		p.store(n.Object, status)
	case "fail":
		p.store(n.Object, conditions("Failed"))
	case "delete":
		p.delete(n.Key)
	}
	p.step(events...)
}

func (p *play) accept(n *plan.Node) Event {
	return Written{ID: n.ID, ResourceVersion: p.store(n.Object, nil), Changed: true}
}

// step steps until nothing more happens by itself.
func (p *play) step(events ...Event) {
	for first := true; !p.done && (first || len(events) > 0); first = false {
		decisions := p.state.Step(p.now, append([]Event{Discovered{p.kinds}}, events...)...)
		p.describe(decisions)
		events = p.respond(decisions)
	}
}

func (p *play) respond(decisions Decisions) (events []Event) {
	for _, n := range decisions.Writes {
		if n.Phase == plan.Ensure {
			events = append(events, Written{ID: n.ID})
		}
	}
	for _, probe := range decisions.Probes {
		events = append(events, Answered{probe, errors.New("not yet")})
	}
	for _, query := range decisions.Watches {
		p.list(p.watch(query))
	}
	for _, watch := range p.watches {
		for len(watch.pending) > 0 {
			events = append(events, watch.deliver())
		}
	}
	for _, source := range decisions.StartHelm {
		p.helm[source] = helmSteps(source)
	}
	for _, source := range slices.Concat(decisions.StartHelm, decisions.ResumeHelm) {
		events = append(events, p.helm[source][0])
		p.helm[source] = p.helm[source][1:]
	}
	return events
}

func (p *play) describe(decisions Decisions) {
	say := func(format string, args ...any) { p.said = append(p.said, fmt.Sprintf(format, args...)) }
	for _, image := range decisions.Builds {
		say("build %s", image)
	}
	for range decisions.StartHelm {
		say("start Helm")
	}
	for _, n := range decisions.Writes {
		if n.Phase != plan.Ensure {
			say("write %s", n.Name)
		}
	}
	for _, key := range decisions.Failed {
		say("run %s again", key.Name)
	}
	p.done = decisions.Done
	switch f := p.state.Failure; {
	case !p.done:
	case f == nil:
		say("done")
	case f.Item != nil:
		say("%s fails by %s", f.Source.Name, f.Item.Name)
	case f.Err != nil:
		say("%s fails by %v", f.Source.Name, f.Err)
	case f.Wait != nil:
		say("%s fails by waitFor %s", f.Source.Name, f.Wait.Entry)
	default:
		say("%s is out of time", f.Source.Name)
	}
}
