package schedule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// Each line of a script is "what happens => what the scheduler decides". Namespaces are made, watches report and Helm
// goes on by themselves. A deck is its sources s0, s1 and so on, with | between them, and each is a list of words:
//
//	a, job, crd     an object of the pool, in world_test.go
//	pre:setup       the same in a chart, in its crds/ or its pre, main or post step
//	<s0             dependsOn: s0, and < alone is an empty dependsOn
//	?job/job        waitFor
//	*i              the deck builds the image i
//	+2s, @3s        sleep, and timeout
var scripts = []struct{ name, deck, script string }{
	{"a source follows the one above once that is written", "a b | c", `
		start => write a, write b
		accept a =>
		accept b => write c
		accept c => done`},
	{"an empty dependsOn starts at once", "a | b <", `
		start => write a, write b`},
	{"list order doesn't wait for readiness", "job | a", `
		start => write job
		accept job => write a
		accept a => done`},
	{"dependsOn does", "job | a <s0", `
		start => write job
		accept job =>
		ready job => write a`},
	{"a Job that its TTL takes has still completed", "job b | a <s0", `
		start => write b, write job
		accept job =>
		ready job =>
		delete job =>
		accept b => write a`},
	{"a failed Job ends the run only if it must be ready", "job | a <s0", `
		start => write job
		accept job =>
		fail job => run job again, s0 fails by job`},
	{"and otherwise is only run again next time", "job a", `
		start => write a, write job
		accept job =>
		fail job => run job again
		accept a => done`},
	{"a source that stops being ready holds up what hasn't started", "app account a | job | b <s0 <s1", `
		start => write account, write a
		accept account =>
		accept a => write app
		accept app => write job
		ready app =>
		fail app =>
		accept job =>
		ready job =>
		ready app => write b`},
	{"a new container has to stay up, but only the run's end waits for that", "app account a | b <s0", `
		start => write account, write a
		accept account =>
		accept a => write app
		accept app =>
		run app => write b
		accept b =>
		wait 1.45s =>
		wait 50ms => done`},
	{"one that dies runs the clock again", "app account a @3s | b <s0", `
		start => write account, write a
		accept account =>
		accept a => write app
		accept app =>
		run app => write b
		accept b =>
		wait 1s =>
		fail app =>
		wait 2.9s =>
		wait 0.1s => s0 is out of time`},
	{"a parked object blocks nothing", "app | account a", `
		start => write account, write a
		accept account =>
		accept a => write app`},
	{"a custom object waits until its kind is served", "widget crd", `
		start => write crd
		accept crd =>
		ready crd => write widget`},
	{"and until its webhook is registered", "widget crd hook", `
		start => write crd, write hook
		accept crd =>
		ready crd =>
		accept hook => write widget`},
	{"sleep delays what follows, and the end", "a +2s | b +1s", `
		start => write a
		accept a =>
		wait 1.9s =>
		wait 0.1s => write b
		accept b =>
		wait 1s => done`},
	{"waitFor holds the next source back", "job ?job/job | a", `
		start => write job
		accept job =>
		ready job => write a`},
	{"a waitFor on a Job that has failed can't hold", "job ?job/job", `
		start => write job
		accept job =>
		fail job => run job again, s0 fails by waitFor job/job`},
	{"of those with one refusal, one tries again and frees the rest", "a b c", `
		start => write a, write b, write c
		refuse a missing =>
		refuse b missing =>
		refuse c missing =>
		wait 50ms => write a
		refuse a missing =>
		wait 50ms =>
		wait 50ms => write b
		accept b => write c, write a`},
	{"a change brings the next try forward", "a b", `
		start => write a, write b
		refuse a webhook =>
		wait 50ms => write a
		refuse a webhook =>
		wait 100ms => write a
		refuse a webhook =>
		wait 100ms =>
		accept b => write a`},
	{"what can't pass fails at once, and nothing more is written", "a b | c", `
		start => write a, write b
		refuse a invalid => s0 fails by a`},
	{"a denial is final once nothing else can change", "a b", `
		start => write a, write b
		refuse a denied =>
		wait 50ms => write a
		refuse a denied =>
		wait 100ms => write a
		refuse a denied =>
		wait 200ms => write a
		refuse a denied =>
		wait 400ms => write a
		refuse a denied =>
		accept b =>
		wait 100ms => write a
		refuse a denied =>
		wait 1s => write a
		refuse a denied =>
		wait 1s => write a
		refuse a denied =>
		wait 1s => write a
		refuse a denied =>
		wait 1s => s0 fails by a`},
	{"a source runs out of time", "a @3s", `
		start => write a
		wait 2.9s =>
		wait 0.1s => s0 is out of time`},
	{"its clock stops while it waits on another that has time", "widget @1s | crd @5s", `
		start => write crd
		wait 4.9s =>
		wait 0.1s => s1 is out of time`},
	{"but not while it waits on the cluster alone", "widget @1s | a @5s", `
		start => write a
		wait 1s => s0 is out of time`},
	{"Helm's steps come in turn, after its CRDs", "crds:crd pre:setup main:widget main:a post:job", `
		start => write crd
		accept crd =>
		ready crd => start Helm, write setup
		accept setup =>
		ready setup => write widget, write a
		accept widget =>
		accept a => write job
		accept job =>
		ready job => done`},
	{"a chart counts as parked while its hook runs", "pre:setup main:a | b", `
		start => start Helm, write setup
		accept setup => write b
		fail setup => run setup again, s0 fails by setup`},
	{"only what names an image waits for its build, and no clock runs meanwhile", "job a *i @1s | b", `
		start => build i, write a
		accept a => write b
		accept b =>
		wait 5s =>
		built i => write job
		wait 0.9s =>
		wait 0.1s => s0 is out of time`},
	{"a broken build ends the run before its source's turn", "a *i | job <s0", `
		start => build i, write a
		break i => s1 fails by no compiler`},
	{"a build that nothing names isn't asked for", "a *i", `
		start => write a
		accept a => done`},
}

func TestScripts(t *testing.T) {
	for _, test := range scripts {
		t.Run(test.name, func(t *testing.T) {
			p := newPlay(t, test.deck)
			for line := range strings.Lines(strings.TrimSpace(test.script)) {
				happening, want, _ := strings.Cut(line, "=>")
				p.said = nil
				p.do(strings.Fields(happening))
				if got := strings.Join(p.said, ", "); got != strings.TrimSpace(want) {
					t.Fatalf("%s\ngot %q", strings.TrimSpace(line), got)
				}
			}
		})
	}
}

func TestAJobIsWrittenOnlyOnceItIsWatched(t *testing.T) {
	p := newPlay(t, "job")
	namespace := p.state.Step(p.now).Writes[0]
	decisions := p.state.Step(p.now, Written{ID: namespace.ID})
	if len(decisions.Writes) > 0 || len(decisions.Watches) != 1 || decisions.Watches[0].Kind != object.Job {
		t.Fatalf("got %+v", decisions)
	}
	if writes := p.state.Step(p.now, p.respond(decisions)...).Writes; len(writes) != 1 || writes[0].Name != "job" {
		t.Errorf("got %v", writes)
	}
}

func TestASurveyJudgesWhatIsThereAndWritesNothing(t *testing.T) {
	p := newPlay(t, "a b | job <s0 | widget | c ?configmap/c")
	order, presence := p.state.Plan, map[plan.ID]Presence{}
	for _, name := range []string{"a", "job", "c"} {
		n := nodeNamed(order, name)
		p.store(n.Object, nil)
		presence[n.ID] = Present
	}
	survey := NewSurvey(order, Options{Kinds: p.kinds}, presence, p.now)
	for decisions := survey.Step(); !decisions.Done; decisions = survey.Step(p.respond(decisions)...) {
		if len(decisions.Writes) > 0 {
			t.Fatalf("got %v", decisions.Writes)
		}
	}
	var got []string
	for _, source := range survey.Sources {
		got = append(got, fmt.Sprint(source.Name, " ", source.Complete, source.Ready))
	}
	for _, it := range survey.Unexplained() {
		got = append(got, it.Name+": "+it.Refusal.Err.Error())
	}
	got = append(got, survey.Item(nodeNamed(order, "widget")).Need().What)
	want := "s0 false false, s1 true false, s2 false false, s3 true true, b: it isn't in the cluster, kind Widget (x.test/v1) to be served"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}
