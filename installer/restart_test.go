package installer

import (
	"fmt"
	"strings"
	"testing"
)

func secret(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {%s}}", name, data)
}

const mountsSettings = "volumes: [{name: v, configMap: {name: settings}}]"

// restarts installs a deck, and expects that to change the pod templates of just these Deployments.
func (w *world) restarts(want, archive string) {
	w.t.Helper()
	templates := func() []string {
		return strings.Split(w.Get("deployments.apps", `{range .items[*]}{.metadata.name} {.spec.template}{"\n"}{end}`), "\n")
	}
	before := templates()
	w.install(archive)
	var got []string
	for i, now := range templates() {
		if name, _, _ := strings.Cut(now, " "); now != before[i] {
			got = append(got, name)
		}
	}
	if strings.Join(got, " ") != want {
		w.t.Errorf("restarted %q, want %q", got, want)
	}
}

func TestWhatReadsChangedConfigRestarts(t *testing.T) {
	w := parallelWorld(t)
	exempt := "false"
	deck := func(settings, key string) string {
		return inline("early", "", deployment("early", "volumes: [{name: v, secret: {secretName: key, optional: true}}]")) +
			inline("config", "", settings, secret("key", key)) +
			inline("app", "", deployment("app", mountsSettings), deployment("other", "")) +
			inline("exempt", "restartOnChange: "+exempt, deployment("exempt", mountsSettings))
	}
	w.install(deck(configMap("settings", "a: one, b: two"), "k: one"))
	lacks(t, w.Get("deployment/app", "{.spec.template}"), "deck.getdeck.dev")
	w.restarts("", deck(configMap("settings", "a: one, b: two"), "k: one"))
	w.restarts("app", deck(configMap("settings", "a: new, b: two"), "k: one"))
	w.restarts("", deck(configMap("settings", "a: new, b: two"), "k: one"))
	w.restarts("early", deck(configMap("settings", "a: new, b: two"), "k: new"))
	w.restarts("app", deck(configMap("settings", "a: new"), "k: new"))

	// Labels, and keys that others add, are no change. Repaired drift is one.
	w.Patch("configmap/settings", `{"data": {"added": "by someone"}}`)
	w.restarts("", deck(configMap("settings, labels: {a: b}", "a: new"), "k: new"))
	w.Patch("configmap/settings", `{"data": {"a": "drifted"}}`)
	w.restarts("app", deck(configMap("settings", "a: new"), "k: new"))

	// A workload that was left out catches up, and exempting one doesn't itself restart it.
	w.deck.Only = []string{"config"}
	w.restarts("", deck(configMap("settings", "a: last"), "k: new"))
	w.deck.Only = nil
	exempt = "true"
	w.restarts("app exempt", deck(configMap("settings", "a: last"), "k: new"))
	exempt = "false"
	w.restarts("app", deck(configMap("settings", "a: very last"), "k: new"))
}

func TestAJobThatReadsChangedConfigRunsAgain(t *testing.T) {
	w := parallelWorld(t)
	seed := strings.Replace(job("name: seed", "i", ""), "restartPolicy: Never", "restartPolicy: Never, "+mountsSettings, 1)
	run := func(value string) string {
		w.install(inline("seed", "", configMap("settings", "a: "+value), seed))
		return w.Get("job/seed", "{.metadata.uid}")
	}
	first, same, changed, sameAgain := run("one"), run("one"), run("two"), run("two")
	if same != first || changed == first || sameAgain != changed {
		t.Errorf("got the Jobs %s, %s, %s and %s", first, same, changed, sameAgain)
	}
}

func TestConfigThatIsWrittenAgainWithTheSameDataRestartsNothing(t *testing.T) {
	for name, test := range map[string]struct{ settings, override string }{
		"a hook":     {settings: configMap("settings, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", "a: VALUE")},
		"a null":     {settings: configMap("settings, labels: {round: '{{ .Values.round }}'}", "a: VALUE, empty: null")},
		"overridden": {settings: configMap("settings", "a: base"), override: inline("override", "", configMap("settings", "a: VALUE"))},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			deck := func(round, value string) string {
				archive := "- {name: app, type: helm, ref: ./c, values: {round: " + round + "}}\n" + test.override + chartFiles(test.settings, deployment("app", mountsSettings))
				return strings.ReplaceAll(archive, "VALUE", value)
			}
			w.install(deck("r1", "one"))
			w.restarts("", deck("r2", "one"))
			w.restarts("", deck("r3", "one"))
			w.restarts("app", deck("r3", "two"))
			w.restarts("", deck("r4", "two"))
		})
	}
}

func TestAReleaseRestartsWithNoNewRevision(t *testing.T) {
	w := parallelWorld(t)
	deck := func(value string) string {
		return inline("config", "", configMap("settings", "a: "+value)) + "- {name: app, type: helm, ref: ./c}" + chartFiles(deployment("app", mountsSettings))
	}
	w.install(deck("one"))
	w.restarts("app", deck("two"))
	w.restarts("", deck("two"))
	w.expect("secret/sh.helm.release.v1.app.v1", "!secret/sh.helm.release.v1.app.v2")
}
