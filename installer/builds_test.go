package installer

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// builds makes the deck build the image i, which then has a reference.
func (w *world) builds(ref string) {
	w.deck.Builds = []string{"i"}
	w.options.AwaitBuild = func(context.Context, string) (string, error) { return ref, nil }
}

const containerImage = "{.spec.template.spec.containers[0].image}"

func TestOnlyWhatNamesABuildWaitsForIt(t *testing.T) {
	w := parallelWorld(t)
	deck := inline("app", "", deployment("app", ""), configMap("own", "")) + inline("next", "", configMap("next", ""))
	built := make(chan struct{})
	w.deck.Builds = []string{"i"}
	w.options.AwaitBuild = func(context.Context, string) (string, error) {
		<-built
		return "i:one", nil
	}
	finish := w.start(deck)
	w.Await("configmap/next")
	w.awaitLog("Deployment NS/app waits for the build of i")
	w.expect("configmap/own", "!deployment/app")
	close(built)
	w.succeeded(finish)
	testenv.Equal(t, w.Get("deployment/app", containerImage), "i:one")

	w.options.AwaitBuild = func(context.Context, string) (string, error) { return "", errors.New("no compiler") }
	w.fails(deck, `source "app" failed`, "no compiler")
	testenv.Equal(t, w.Get("deployment/app", containerImage), "i:one")

	w.deck.Builds = nil
	w.install(deck)
	testenv.Equal(t, w.Get("deployment/app", containerImage), "i")
}

func TestANewBuildMakesARevisionOnlyForAnUpgradeHook(t *testing.T) {
	for hookImage, revisions := range map[string]int{"i": 2, "other": 1} {
		t.Run(hookImage, func(t *testing.T) {
			w := parallelWorld(t)
			w.cluster.NoPods = true
			deck := "- {type: helm, ref: c}" + chartFiles(deployment("app", ""), "{{ if .Release.IsUpgrade }}\n"+job("name: hook, annotations: {helm.sh/hook: pre-upgrade}", hookImage, "")+"\n{{ end }}")
			for _, ref := range []string{"i:one", "i:one", "i:two", "i:two"} {
				w.builds(ref)
				w.install(deck)
				testenv.Equal(t, w.Get("deployment/app", containerImage), ref)
			}
			testenv.Equal(t, strings.Count(w.Get("secrets", "{.items[*].type}"), "helm.sh/release"), revisions)
		})
	}
}

func TestAChartGetsItsOwnImageAndPullPolicyBack(t *testing.T) {
	w := parallelWorld(t)
	deck := "- {type: helm, ref: c}" + chartFiles(deployment("app", ""))
	const container = containerImage + " {.spec.template.spec.containers[0].imagePullPolicy}"
	w.builds("i:one")
	w.options.BuildsInNodes = true
	w.install(deck)
	testenv.Equal(t, w.Get("deployment/app", container), "i:one Never")
	w.deck.Builds = nil
	w.install(deck)
	testenv.Equal(t, w.Get("deployment/app", container), "i Always")
}
