package schedule

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/readiness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	_ = flag.Set("rapid.shrinktime", "3s")
	os.Exit(m.Run())
}

// Whatever the order of events, and with refusals and lost watches among them, each object is written, only after its
// needs and its source's dependsOn, and the run ends when all are ready.
func TestNoOrderOfEventsDropsAnObjectOrWritesItEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := deckOf(drawDeck(t))
		order, err := plan.New(input)
		if err != nil {
			t.Skip("its dependsOn contradicts a hard need")
		}
		input.Scopes = order.Scopes
		w := newWorld()
		s := &simulation{
			T: t, world: w, input: input, state: New(order, Options{Wait: true, Timeout: time.Hour, Kinds: w.kinds}), now: time.Unix(1, 0),
			mishaps: rapid.IntRange(0, 12).Draw(t, "mishaps"), sent: map[plan.ID]bool{}, helm: map[*Source][]Event{},
		}
		s.run()
		if f := s.state.Failure; f != nil {
			t.Fatalf("the run failed: %+v", f)
		}
		for _, n := range order.Nodes {
			if n.IsObject() && !w.isReady(n.Key) {
				t.Errorf("the run is done, and %s isn't ready", n.Key)
			}
		}
	})
}

// drawDeck deals the pool out to some sources, of which some are charts.
func drawDeck(t *rapid.T) string {
	sources := make([][]string, rapid.IntRange(1, 5).Draw(t, "sources"))
	for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(pool))).Draw(t, "order") {
		at := rapid.IntRange(0, len(sources)-1).Draw(t, "source")
		sources[at] = append(sources[at], name)
	}
	var texts []string
	for i, names := range sources {
		hints := []string{rapid.SampledFrom([]string{"", "", "+2s"}).Draw(t, "sleep")}
		if other := rapid.IntRange(0, 3*len(sources)).Draw(t, "dependsOn"); other < i {
			hints = append(hints, fmt.Sprint("<s", other))
		}
		if slices.Contains(names, "app") && rapid.Bool().Draw(t, "waitFor") {
			hints = append(hints, "?pod/app")
		}
		if rapid.IntRange(0, 2).Draw(t, "chart") == 0 {
			names = asChart(names)
		}
		texts = append(texts, strings.Join(append(names, hints...), " "))
	}
	deck := strings.Join(texts, " | ")
	t.Log(deck)
	return deck
}

func asChart(names []string) (words []string) {
	special := map[string]string{"crd": "crds", "setup": "pre", "job": "post"}
	for _, phase := range []string{"crds", "pre", "main", "post"} {
		for _, name := range names {
			if special[name] == phase || special[name] == "" && phase == "main" {
				words = append(words, phase+":"+name)
			}
		}
	}
	return words
}

// simulation lets one thing after another happen, drawn from all that could.
type simulation struct {
	*rapid.T
	*world
	input plan.Input
	state *State
	now   time.Time
	// mishaps is how many more refusals and lost watches there may be.
	mishaps int
	// pending holds what is yet to happen, in no order. Each may give events, and add more.
	pending []func() []Event
	// sent holds the nodes that are being written, or have been.
	sent     map[plan.ID]bool
	inFlight int
	helm     map[*Source][]Event
}

func (s *simulation) run() {
	var events []Event
	for range 5000 {
		decisions := s.state.Step(s.now, append([]Event{Discovered{s.kinds}}, events...)...)
		if decisions.Done {
			return
		}
		s.carryOut(decisions)
		events = s.happen(decisions.WakeAt)
	}
	s.Fatal("the run doesn't end")
}

// happen returns the events for the next step. Time passes only up to wakeAt, so a wake-up that the scheduler
// forgets to ask for leaves the run stuck.
func (s *simulation) happen(wakeAt time.Time) (events []Event) {
	for {
		choices := s.choices()
		if len(events) > 0 && (len(choices) == 0 || rapid.Bool().Draw(s.T, "step now")) {
			return events
		}
		if !wakeAt.IsZero() && (len(choices) == 0 || rapid.IntRange(0, 9).Draw(s.T, "wake") == 9) {
			s.now = wakeAt
			return append(events, Tick{})
		}
		if len(choices) == 0 {
			s.Fatal("the run is stuck: nothing can happen, and it asks for no wake-up")
		}
		events = append(events, rapid.SampledFrom(choices).Draw(s.T, "next")()...)
	}
}

func (s *simulation) choices() (choices []func() []Event) {
	for i, happening := range s.pending {
		choices = append(choices, func() []Event {
			s.pending = slices.Delete(s.pending, i, i+1)
			return happening()
		})
	}
	for _, watch := range s.watches {
		if watch.lost || len(watch.pending) > 0 {
			choices = append(choices, func() []Event { return s.advanceWatch(watch) })
		}
	}
	return choices
}

func (s *simulation) advanceWatch(watch *watch) []Event {
	switch {
	case watch.lost:
		s.list(watch)
	case s.mishap():
		watch.lost = true
		watch.pending = nil
	default:
		return []Event{watch.deliver()}
	}
	return nil
}

func (s *simulation) mishap() bool {
	if s.mishaps == 0 || rapid.IntRange(0, 3).Draw(s.T, "mishap") < 3 {
		return false
	}
	s.mishaps--
	return true
}

func (s *simulation) later(happening func() []Event) { s.pending = append(s.pending, happening) }

func (s *simulation) carryOut(decisions Decisions) {
	for _, n := range decisions.Writes {
		s.checkWrite(n)
		s.sent[n.ID] = true
		s.inFlight++
		s.later(func() []Event { return s.serveWrite(n) })
	}
	for _, query := range decisions.Watches {
		s.watch(query)
	}
	for _, probe := range decisions.Probes {
		s.later(func() []Event {
			if _, served := s.kinds.Exact(probe.(readiness.KindServed).Kind); !served {
				return []Event{Answered{probe, errors.New("not served")}}
			}
			return []Event{Answered{probe, nil}}
		})
	}
	for _, source := range decisions.StartHelm {
		s.helm[source] = helmSteps(source)
		s.later(func() []Event {
			order, _ := plan.New(s.input)
			s.resumeHelm(source)
			return []Event{Replanned{order}}
		})
	}
	for _, source := range decisions.ResumeHelm {
		s.resumeHelm(source)
	}
}

func (s *simulation) resumeHelm(source *Source) {
	next := s.helm[source][0]
	s.helm[source] = s.helm[source][1:]
	s.later(func() []Event { return []Event{next} })
}

// serveWrite refuses a write or stores it. The answer to one that is stored may arrive after its watch has told of it.
func (s *simulation) serveWrite(n *plan.Node) []Event {
	if s.mishap() {
		s.sent[n.ID] = false
		s.inFlight--
		reason := rapid.SampledFrom([]string{"overloaded", "unknown", "missing", "webhook"}).Draw(s.T, "refusal")
		return []Event{Refused{n.ID, refusals[reason]}}
	}
	written := Written{ID: n.ID, ResourceVersion: s.store(n.Object, nil), Changed: true}
	s.later(func() []Event {
		s.inFlight--
		return []Event{written}
	})
	if object.HasStatus(n.GroupKind) {
		s.later(func() []Event {
			s.makeReady(n.Key)
			return nil
		})
	}
	return nil
}

// checkWrite holds a decision against the world as it is, not as the scheduler believes it to be.
func (s *simulation) checkWrite(n *plan.Node) {
	if s.sent[n.ID] || s.inFlight >= kube.Workers {
		s.Fatalf("%s is written twice, or beside %d others", n.Key, s.inFlight)
	}
	if _, served := s.kinds.Exact(n.Object.GroupVersionKind()); !served {
		s.Fatalf("%s is written before its kind is served", n.Key)
	}
	if n.Namespace != "" && s.objects[object.Named(object.Namespace, "", n.Namespace)] == nil {
		s.Fatalf("%s is written before its namespace", n.Key)
	}
	for _, need := range n.Needs {
		if need.On != nil && s.objects[need.On.Key] == nil {
			s.Fatalf("%s is written before %s", n.Key, need)
		}
	}
	for _, dependency := range n.Stages[0].Dependencies {
		for _, other := range dependency.Nodes {
			if other.IsObject() && !s.isReady(other.Key) {
				s.Fatalf("%s is written before %s, of a source that it depends on, is ready", n.Key, other.Key)
			}
		}
	}
	for _, other := range n.Stages[0].Nodes {
		if other.Phase == plan.PreHook && n.Phase > plan.PreHook && !s.isReady(other.Key) {
			s.Fatalf("%s is written before the hook %s has completed", n.Key, other.Key)
		}
	}
}
