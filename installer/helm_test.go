package installer

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

const helmSource = "- {name: r, type: helm, ref: c}"

// revisions returns the status of each revision of the world's releases.
func (w *world) revisions() string {
	return w.Get("secrets", `{.items[?(@.metadata.labels.owner=="helm")].metadata.labels.status}`)
}

func hookJob(name, events string) string {
	return job("name: "+name+", annotations: {helm.sh/hook: '"+events+"'}", "i", "")
}

func TestHooksRunInTurnAndOnlyWhenSomethingChanged(t *testing.T) {
	w := parallelWorld(t)
	files := chartFiles(hookJob("before", "pre-install"), hookJob("after", "post-install,post-upgrade"), hookJob("never", "test"),
		configMap("main", `v: "{{ .Values.v }}", random: "{{ randAlpha 8 }}", revision: "{{ .Release.Revision }}"`))
	finish := w.start(helmSource + "\n" + inline("below", "", configMap("below", "")) + files)
	w.Await("configmap/below")
	w.expect("!configmap/main")
	w.EndPodOf("before", "Succeeded")
	w.Await("job/after")
	w.expect("configmap/main", "!job/never")
	w.EndPodOf("after", "Succeeded")
	w.succeeded(finish)
	testenv.Equal(t, w.Get("configmap/main", `{.metadata.annotations.meta\.helm\.sh/release-name} {.metadata.managedFields[*].manager}`), "r helm")

	data := w.Get("configmap/main", "{.data}")
	w.Patch("configmap/main", `{"data": {"v": "drifted"}}`)
	w.install(helmSource + files)
	testenv.Equal(t, w.Get("configmap/main", "{.data}"), data)
	testenv.Equal(t, w.revisions(), "deployed")

	changed := "- {name: r, type: helm, ref: c, values: {v: 2000000}}" + files
	finish = w.start(changed)
	w.EndPodOf("after", "Succeeded")
	w.succeeded(finish)
	w.install(changed)
	testenv.Equal(t, w.Get("configmap/main", "{.data.v}")+" "+w.revisions(), "2000000 superseded deployed")
}

func TestAFailedFirstInstallRunsItsHooksAgain(t *testing.T) {
	w := parallelWorld(t)
	deck := helmSource + chartFiles(hookJob("setup", "pre-install"), configMap("main", ""))
	finish := w.start(deck)
	w.EndPodOf("setup", "Failed")
	_, err := finish()
	contains(t, err, w.expand("hook Job NS/setup failed"))
	status, err := Status(t.Context(), w.cluster, w.plan(deck), w.options)
	must(t, err)
	contains(t, status.Sources, "r failed", w.expand("hook Job NS/setup"))

	finish = w.start(deck)
	w.EndPodOf("setup", "Succeeded")
	w.succeeded(finish)
	testenv.Equal(t, w.revisions(), "failed deployed")
}

func TestAChartSeesEarlierKindsAndItsCRDsAreUpgraded(t *testing.T) {
	w := parallelWorld(t)
	deck := func(more string) string {
		return inline("kinds", "", crd("Early", "Namespaced", "")) + helmSource +
			chartFiles(`{{ if .Capabilities.APIVersions.Has "NS.test/v1/Early" }}`+"\n"+custom("Early", "seen")+"\n{{ end }}", custom("Own", "own")) +
			"-- c/crds/own.yaml --\n" + crd("Own", "Cluster", more)
	}
	w.install(deck(""))
	w.expect("early.NS.test/seen", "own.NS.test/own")
	w.install(deck("deprecated: true"))
	testenv.Equal(t, w.Get(w.expand("customresourcedefinition/owns.NS.test"), "{.spec.versions[0].deprecated}"), "true")
}

func TestUnmarkedObjectsAreAdoptedAndAnotherReleasesAreNot(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("namespace", "", configMap("x", "")))
	w.Create(configMap("plain", "") + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: far}}}")
	w.fails(helmSource+chartFiles(configMap("theirs", "")), "ConfigMap NS/theirs exists, and belongs to the Helm release far/other")
	testenv.Equal(t, w.revisions(), "")
	w.Patch("configmap/x", `{"metadata": {"annotations": {"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "far"}}}`)
	result := w.install(helmSource + chartFiles(configMap("plain", "a: b")))
	contains(t, result.Kept, "x it belongs to the Helm release far/other")
	w.expect("configmap/theirs")
	testenv.Equal(t, w.Get("configmap/plain", `{.metadata.labels.app\.kubernetes\.io/managed-by} {.data.a}`), "Helm b")

	// A release that is renamed takes its objects along.
	uid := w.Get("configmap/plain", "{.metadata.uid}")
	w.install("- {name: renamed, type: helm, ref: c}" + chartFiles(configMap("plain", "a: b")))
	testenv.Equal(t, w.Get("configmap/plain", "{.metadata.uid}")+" "+w.revisions(), uid+" deployed")
}

func TestAnUpgradePrunesButKeepsData(t *testing.T) {
	w := parallelWorld(t)
	keep := "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}"
	w.install(helmSource + chartFiles(configMap("stays", "old: field"), configMap("goes", ""), claim, keep))
	result := w.install(helmSource + chartFiles(configMap("stays", "new: field")))
	w.expect("!configmap/goes", "persistentvolumeclaim/data", "configmap/kept")
	testenv.Equal(t, w.Get("configmap/stays", "{.data}"), `{"new":"field"}`)
	contains(t, result.Kept, "PersistentVolumeClaim", "resource-policy")
}

func TestDeleteHooksRunAroundTheRemoval(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(configMap("main", ""), hookJob("before", "pre-delete"), hookJob("after", "post-delete")))
	done := make(chan error)
	go func() { _, err := w.remove(); done <- err }()
	w.Await("job/before")
	w.expect("configmap/main")
	w.EndPodOf("before", "Succeeded")
	w.Await("job/after")
	w.expect("!configmap/main")
	w.EndPodOf("after", "Succeeded")
	must(t, <-done)
	w.expect("!namespace/NS")
}

func TestRemoveSparesAReleaseThatIsNotItsAlone(t *testing.T) {
	w := parallelWorld(t)
	files := chartFiles(configMap("main", ""))
	removeAndExpectTheRelease := func(reason string) {
		t.Helper()
		removal, err := w.remove()
		must(t, err)
		contains(t, removal.Kept, reason)
		w.expect("configmap/main")
		contains(t, w.revisions(), "deployed")
	}
	w.install(helmSource + files)
	w.deck.Name = "sharing"
	w.install(helmSource + files)
	removeAndExpectTheRelease("Helm release " + w.Namespace + "/r deck d in")

	// Without the first deck's inventory, the release is one that somebody installed by hand.
	w.Delete("secret/" + inventory.Name("d", ""))
	w.fails(inline("bad", "", "{apiVersion: v1, kind: Service, metadata: {name: s}}")+"- {name: r, type: helm, ref: c, dependsOn: bad}"+files, "was refused")
	removeAndExpectTheRelease("")
	w.install("- {name: r, type: helm, ref: c, values: {a: b}}" + files)
	removeAndExpectTheRelease("there before deck")
}

func TestTemplateOnlyMakesNoRelease(t *testing.T) {
	w := parallelWorld(t)
	w.install("- {type: helm, ref: c, templateOnly: true, helmArgs: [--skip-tests]}" + chartFiles(configMap("main", ""), hookJob("hook", "pre-install"), hookJob("test", "test")))
	w.expect("configmap/main", "job/hook", "!job/test")
	testenv.Equal(t, w.revisions(), "")
}

func TestAChartLooksLiveObjectsUp(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("first", "", configMap("first", "a: found")) + "- {type: helm, ref: c, dependsOn: first}" +
		chartFiles(configMap("copy", `a: '{{ dig "data" "a" "missing" (lookup "v1" "ConfigMap" "NS" "first") }}'`)))
	testenv.Equal(t, w.Get("configmap/copy", "{.data.a}"), "found")
}

func TestHelmArgsReachTheRelease(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("namespace", "", configMap("x", "")))
	w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: far}}}")
	seen := `version: "{{ .Capabilities.KubeVersion.Minor }}", api: '{{ .Capabilities.APIVersions.Has "made.up/v1" }}'`
	w.install("- {name: r, type: helm, ref: c, helmArgs: [--take-ownership, --no-hooks, --skip-crds, --kube-version=1.99.0, --api-versions=made.up/v1]}" +
		chartFiles(configMap("theirs", seen), hookJob("hook", "pre-install")) + "-- c/crds/own.yaml --\n" + crd("Own", "Cluster", ""))
	testenv.Equal(t, w.Get("configmap/theirs", `{.metadata.annotations.meta\.helm\.sh/release-name} {.data.version} {.data.api}`), "r 99 true")
	w.expect("!job/hook", "!customresourcedefinition/owns.NS.test")
}

func TestAClusterWithoutPodsSkipsWhatNeedsThem(t *testing.T) {
	w := parallelWorld(t)
	w.cluster.NoPods, w.options.Wait = true, true
	behindService := strings.Replace(w.webhook("", "configmaps").configuration, "url: ", "service: {namespace: NS, name: s}, x: ", 1)
	result := w.install("- {type: helm, ref: c, waitFor: deploy/app}\n" + inline("next", "", configMap("next", "")) + chartFiles(deployment("app", ""), hookJob("h", "pre-install"), behindService))
	contains(t, result.Sources[0].Skipped, w.expand("the hook Job NS/h"), w.expand("the readiness of Deployment NS/app"), "MutatingWebhookConfiguration", "waitFor deploy/app")
}
