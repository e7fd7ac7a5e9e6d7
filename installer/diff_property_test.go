package installer

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// changingDeck has the choices of a history, over sources as well as objects.
var changingDeck = inline("crd", "", crd("Tank", "Namespaced", "")) +
	inline("config", "", configMap("settings", "a: <one|two>"), "<{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: <a|b>}}|"+configMap("spare", "")+">",
		configMap("twice", "first: <a|b>")) +
	inline("app", "<|restartOnChange: false>", deployment("web", "volumes: [{name: a, configMap: {name: settings}}, {name: b, secret: {secretName: login, optional: true}}], <|dnsPolicy: Default>"),
		strings.Replace(job("name: migrate", "<one|two>", ""), "restartPolicy", "volumes: [{name: a, configMap: {name: settings}}], restartPolicy", 1),
		configMap("twice", "second: <a|b>"), "<"+configMap("moving", "")+"|"+strings.Replace(custom("Tank", "one"), "}}", "}, spec: {level: <1|2>, <pipes: [a]|>}}", 1)+">") +
	"<- {name: c, type: helm, ref: c, values: {v: <a|b>, <moving: true|>}, <|patches: [{target: {kind: Service}, patch: {metadata: {labels: {a: b}}}}]|when: false>}|" +
	"- {name: c, type: helm, ref: c, values: {v: a}}|- {type: wait, sleep: 1ms}>"

var changingChart = chartFiles(configMap("own", "v: {{ .Values.v }}"), deployment("reader", "volumes: [{name: a, configMap: {name: own}}, {name: b, configMap: {name: settings}}]"),
	"{apiVersion: v1, kind: Secret, metadata: {name: random}, stringData: {password: {{ randAlpha 12 }} }}",
	"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}",
	"{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,post-upgrade'}}}",
	"{{ if .Values.moving }}"+configMap("moving", "in: chart")+"{{ end }}")

var changingObjects = strings.Fields(`ConfigMap/settings ConfigMap/spare ConfigMap/twice ConfigMap/moving ConfigMap/own ConfigMap/hook Secret/login Secret/random
	Deployment/web Deployment/reader Job/migrate Service/web Tank/one`)

// liveState is an object as the server has it. Its UID is empty if it is absent.
type liveState struct{ uid, content string }

func (w *world) liveStates() map[string]liveState {
	states := map[string]liveState{}
	for _, name := range changingObjects {
		kind, rest, _ := strings.Cut(name, "/")
		ref := strings.ToLower(kind) + "s" + map[string]string{"Deployment": ".apps", "Job": ".batch", "Tank": w.expand(".NS.test")}[kind] + "/" + rest
		states[name] = liveState{}
		if w.Has(ref) {
			states[name] = liveState{w.Get(ref, "{.metadata.uid}"), content(w.Kube, ref)}
		}
	}
	return states
}

// happened says what a run did to each object, in a diff's words but for restart, which is an update here.
func happened(before, after map[string]liveState) map[string]string {
	actions := map[string]string{}
	for name, was := range before {
		switch is := after[name]; {
		case was == is:
		case was.uid == "":
			actions[name] = "create"
		case is.uid == "":
			actions[name] = "delete"
		case was.uid != is.uid:
			actions[name] = "replace"
		default:
			actions[name] = "update"
		}
	}
	return actions
}

func TestADiffNamesWhatAnInstallThenWritesAndASecondOneIsEmpty(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*diffSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := parallelWorld(t)
			random := rand.New(rand.NewPCG(seed, 0))
			// The template's lines are joined, so each source begins anew.
			h := &history{random: random, template: strings.ReplaceAll(changingDeck, "\n", "NEXT"), choices: make([]int, strings.Count(changingDeck, "<"))}
			w.install(inline("crd", "", crd("Tank", "Namespaced", "")))
			for range 6 {
				h.edit(t, 4, func(string) error { return nil })
				archive := strings.ReplaceAll(h.manifest(), "NEXT", "\n") + changingChart
				w.drift(random)
				before, predicted := w.liveStates(), map[string]string{}
				for _, c := range w.diff(archive).Changes {
					predicted[c.Kind+"/"+c.Name] = strings.Replace(c.Action, "restart", "update", 1)
					testenv.Equal(t, c.Problem, "")
				}
				w.install(archive)
				if got := happened(before, w.liveStates()); !maps.Equal(got, predicted) {
					t.Fatalf("the diff said %v\nand the install did %v\nafter\n%s", predicted, got, strings.Join(h.steps, "\n"))
				}
				if second := w.diff(archive); !second.IsEmpty() {
					t.Fatalf("a second diff has %+v\nafter\n%s", second, strings.Join(h.steps, "\n"))
				}
			}
		})
	}
}

// drift edits or deletes an object by hand, now and then.
func (w *world) drift(random *rand.Rand) {
	ref := []string{"configmaps/settings", "configmaps/own", "deployments.apps/web", "services/web"}[random.IntN(4)]
	switch choice := random.IntN(4); {
	case !w.Has(ref):
	case choice == 0:
		w.Delete(ref)
	case choice == 1 && slices.Contains([]string{"configmaps/settings", "configmaps/own"}, ref):
		w.Patch(ref, `{"data": {"a": "by hand", "v": "by hand"}}`)
	}
}
