package installer

import (
	"errors"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func (w *world) removeSources(names ...string) Removal {
	w.t.Helper()
	removal, err := RemoveSources(w.t.Context(), w.cluster, w.deck, names, w.options)
	must(w.t, err)
	return removal
}

func TestRemovingASourceLeavesTheRest(t *testing.T) {
	w := parallelWorld(t)
	deck := inline("db", "", claim, configMap("own", ""), configMap("shared", "")) + inline("app", "", configMap("shared", "")) + "- {name: chart, type: helm, ref: c}" +
		chartFiles(configMap("charted", ""))
	w.install(deck)

	contains(t, w.removeSources("db"), `source "app" has it too`, "deck remove -y deletes it")
	w.expect("!configmap/own", "configmap/shared", "configmap/charted", "persistentvolumeclaim/data")
	w.options.Confirm = func(string) bool { return true }
	w.removeSources("db", "chart")
	w.expect("!persistentvolumeclaim/data", "!configmap/charted", "!secret/sh.helm.release.v1.chart.v1", "configmap/shared")
	if _, err := RemoveSources(t.Context(), w.cluster, w.deck, []string{"db"}, w.options); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
	w.removeSources("app")
	w.expect("!configmap/shared", "namespace/NS")
	w.install(deck)
	w.expect("configmap/own", "configmap/shared", "configmap/charted", "persistentvolumeclaim/data")
}

func TestJobsRunAgainWhenWhatTheyDependOnIsMadeAnew(t *testing.T) {
	deck := inline("db", "", deployment("db", ""), configMap("db", ""), claim) +
		inline("migrate", "dependsOn: db", job("name: migrate", "i", "")) +
		inline("seed", "dependsOn: migrate", job("name: seed", "i", "")) +
		inline("other", "", job("name: other", "i", "")) +
		"- {name: chart, type: helm, ref: c, dependsOn: db}" + chartFiles(job("name: hook, annotations: {helm.sh/hook: post-upgrade}", "i", ""))
	for name, test := range map[string]struct {
		lose  func(*world)
		again string
	}{
		"removed": {func(w *world) { w.removeSources("db") }, "migrate seed hook"},
		"removed but for its data": {func(w *world) {
			w.options.DeleteClaims = false
			w.removeSources("db")
		}, ""},
		"removed, and made anew by itself": {func(w *world) {
			w.removeSources("db")
			w.deck.Only = []string{"db"}
			w.install(deck)
			w.deck.Only = nil
			status, err := Status(w.t.Context(), w.cluster, w.plan(deck), w.options)
			must(w.t, err)
			contains(w.t, status.Sources[1].Detail, "has yet to run again")
		}, "migrate seed hook"},
		"deleted by hand": {func(w *world) {
			w.Delete("deployment/db")
			w.Delete("configmap/db")
			w.Delete("persistentvolumeclaim/data")
			testenv.Eventually(w.t, "the claim has gone", func() bool { return !w.Has("persistentvolumeclaim/data") })
		}, "migrate seed hook"},
		"deleted in part": {func(w *world) { w.Delete("deployment/db") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.cluster.NoPods = true
			w.options.DeleteClaims = true
			// install returns the Jobs that it has made, and the hook if it has made a revision.
			install := func() string {
				before := w.Get("jobs", "{.items[*].metadata.uid}") + w.Get("secrets", "{.items[*].metadata.name}")
				w.install(deck)
				var made []string
				for _, name := range []string{"migrate", "seed", "other"} {
					if !strings.Contains(before, w.Get("job/"+name, "{.metadata.uid}")) {
						made = append(made, name)
					}
				}
				if strings.Count(before, "sh.helm") != strings.Count(w.Get("secrets", "{.items[*].metadata.name}"), "sh.helm") {
					made = append(made, "hook")
				}
				return strings.Join(made, " ")
			}
			w.install(deck)
			test.lose(w)
			testenv.Equal(t, install(), test.again)
			testenv.Equal(t, install(), "")
		})
	}
}

func TestASourceThatIsSwitchedOffIsNamedWhileItIsInstalled(t *testing.T) {
	w := parallelWorld(t)
	deck := func(on string) string {
		return inline("db", "when: "+on, configMap("db", "")) + inline("app", "dependsOn: db", configMap("app", "")) + inline("never", "when: false", configMap("never", ""))
	}
	w.install(deck("true"))
	lacks(t, w.log(), "still installed")
	w.removeSources("app")
	w.install(deck("false"))
	contains(t, w.log(), `source "db" is switched off, but is still installed. deck remove --only db removes it.`)
	testenv.Equal(t, strings.Count(w.log(), "still installed"), 1)
}
