package installer

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	kubefake "helm.sh/helm/v3/pkg/kube/fake"
	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/getdeck/deck/internal/testenv"
)

const endlessLoop = "{{ range 100000 }}{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}{{ end }}"

// ifFound renders some text only while a ConfigMap exists, and ifMissing only while it doesn't.
func ifFound(name, text string) string {
	return `{{ if lookup "v1" "ConfigMap" "NS" "` + name + `" }}` + text + "{{ end }}"
}

func ifMissing(name, text string) string { return ifFound(name, "{{ else }}"+text) }

func TestAnEndlessPreviewObeysTheTimeoutAndTheContext(t *testing.T) {
	w := parallelWorld(t)
	deck := w.plan(helmSource + "\n" + inline("plain", "", configMap("plain", "")) + chartFiles("{{ if .Values.loop }}"+endlessLoop+"{{ end }}")).deck
	deck.Sources[0].Release.Values["loop"] = true
	p, err := NewPlanContext(t.Context(), deck, 200*time.Millisecond)
	contains(t, err, `source "r": rendering the chart c takes longer than the source's timeout of 200ms`)
	testenv.Equal(t, len(p.Objects()), 1)

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = NewPlanContext(ctx, deck, 0)
	testenv.Equal(t, errors.Is(err, context.DeadlineExceeded), true)

	deck.Sources[0].Timeout = 100 * time.Millisecond
	_, err = NewPlan(deck)
	contains(t, err, "timeout of 100ms")
	deck.Only = []string{"plain"}
	_, err = NewPlan(deck)
	must(t, err)
}

func TestAChartThatIsEndlessOnlyInAClusterIsStopped(t *testing.T) {
	w := parallelWorld(t)
	files := chartFiles(configMap("main", ""), ifFound("loop", endlessLoop), ifFound("grow", "{{ repeat 2000000000 `x` }}"))
	w.install(helmSource + files)
	w.Create(configMap("loop", ""))
	w.options.Timeout = 3 * time.Second
	for _, more := range []string{"", "values: {a: b}", "templateOnly: true"} {
		w.fails("- {name: r, type: helm, ref: c, "+more+"}"+files, `source "r" was not ready after 3s`, "is still being rendered")
	}
	w.Delete("configmap/loop")
	w.Create(configMap("grow", ""))
	w.options.Timeout = time.Minute
	w.fails(helmSource+files, `source "r" failed`, "rendering the chart c takes more memory than")
	testenv.Equal(t, w.revisions(), "deployed")
}

func TestARevisionIsWhatHelmWouldStore(t *testing.T) {
	w := parallelWorld(t)
	hook := "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,post-upgrade', helm.sh/hook-weight: '3'}}}"
	files := "\n-- c/Chart.yaml --\n{apiVersion: v2, name: c, version: 1.0.0, dependencies: [" +
		"{name: sub, version: 1.0.0, alias: other, import-values: [data]}, {name: sub, version: 1.0.0, alias: unused, condition: more}]}\n" +
		"-- c/values.yaml --\n{more: false, empty: [], size: 1e21}\n-- c/values.schema.json --\n{}\n-- c/README --\nread me\n" +
		"-- c/templates/NOTES.txt --\nrevision {{ .Release.Revision }}\n-- c/templates/a.yaml --\n" + hook + "\n---\n" + configMap("main", `v: "{{ .Values.v }} {{ .Values.k }}"`) +
		"\n-- c/charts/sub/Chart.yaml --\n{apiVersion: v2, name: sub, version: 1.0.0}\n-- c/charts/sub/values.yaml --\nexports: {data: {k: 1}}\n" +
		"-- c/charts/sub/templates/NOTES.txt --\nnot shown\n-- c/charts/sub/templates/a.yaml --\n" + configMap(`"{{ .Chart.Name }}"`, "") + "\n"
	timeless := func(r *helm.Release) string {
		r.Info.FirstDeployed, r.Info.LastDeployed = r.Info.Deleted, r.Info.Deleted
		for _, hook := range r.Hooks {
			hook.LastRun = helm.HookExecution{Phase: hook.LastRun.Phase}
		}
		encoded, err := json.Marshal(r)
		must(t, err)
		return string(encoded)
	}
	// Plain Helm needs to write no object in order to show what it stores.
	plain := &action.Configuration{
		Releases: storage.Init(driver.NewMemory()), KubeClient: &kubefake.PrintingKubeClient{Out: io.Discard},
		Capabilities: chartutil.DefaultCapabilities, Log: func(string, ...any) {},
	}
	for i, value := range []string{"2000000", "two"} {
		deck := "- {name: r, type: helm, ref: c, values: {v: " + value + "}}" + files
		w.install(deck)
		source := w.plan(deck).deck.Sources[0].Release
		loaded, err := source.Chart()
		must(t, err)
		var want *helm.Release
		if i == 0 {
			install := action.NewInstall(plain)
			install.ReleaseName, install.Namespace = "r", w.Namespace
			want, err = install.Run(loaded, source.Values)
		} else {
			want, err = action.NewUpgrade(plain).Run("r", loaded, source.Values)
		}
		must(t, err)
		got := w.lastRevision()
		testenv.Equal(t, timeless(got), timeless(want))
		lacks(t, got.Labels, "lease", "holds")
	}
	w.fails("- {name: r, type: helm, ref: c}"+strings.Replace(files, "name: c,", "name: c, kubeVersion: '<1.0.0',", 1), "requires kubeVersion <1.0.0")
}

func TestAChartThatRendersLessIsUpgraded(t *testing.T) {
	w := parallelWorld(t)
	hook := "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}}}"
	deck := helmSource + chartFiles(
		configMap("main", `random: "{{ randAlpha 12 }}", `+ifMissing("field", "spare: here")),
		configMap("config", `file: "password: {{ randAlpha 12 }}\nhost: `+ifFound("line", "other")+`"`),
		configMap(`"named-{{ randAlpha 12 | lower }}"`, ""), ifMissing("object", configMap("fallback", "")), ifMissing("hooks", hook),
		`{{ if not (.Capabilities.APIVersions.Has "NS.test/v1") }}`+configMap("no-kind", "")+"{{ end }}")
	w.install(deck)
	for i, change := range []string{configMap("object", ""), configMap("field", ""), configMap("line", ""), configMap("hooks", ""), w.expand(crd("New", "Namespaced", ""))} {
		w.Create(change)
		if strings.Contains(change, "CustomResourceDefinition") {
			w.Create(w.expand(custom("New", "served")))
		}
		for range 2 {
			w.install(deck)
			testenv.Equal(t, w.lastRevision().Version, i+2)
		}
	}
	w.expect("!configmap/fallback", "!configmap/no-kind")
	lacks(t, w.Get("configmap/main", "{.data}"), "spare")
	testenv.Equal(t, strings.Count(w.Get("configmaps", "{.items[*].metadata.name}"), "named-"), 1)
}

func TestAChartsOwnWorkAndTheTimeAreNoChange(t *testing.T) {
	w := parallelWorld(t)
	hook := `{apiVersion: v1, kind: ConfigMap, metadata: {name: "at-{{ now | unixEpoch }}", annotations: {helm.sh/hook: 'post-install,post-upgrade'}}}`
	deck := "- {name: r, type: helm, ref: c, values: {stamp: '{{ now | date \"15:04:05\" }}'}}" + chartFiles(
		ifMissing("once", configMap("once", `password: "{{ randAlpha 12 }}"`)), hook, configMap("stamp", `at: "{{ tpl .Values.stamp . }}"`),
		`{{ if not (lookup "v1" "ServiceAccount" "NS" "" | toJson | contains "listed") }}{apiVersion: v1, kind: ServiceAccount, metadata: {name: listed}}{{ end }}`,
		`{{ if not (.Capabilities.APIVersions.Has "NS.test/v1") }}`+crd("Own", "Cluster", "")+"{{ end }}")
	w.install(deck)
	password := w.Get("configmap/once", "{.data.password}")
	time.Sleep(time.Second) // so that now gives another second
	w.install(deck)
	testenv.Equal(t, w.Get("configmap/once", "{.data.password}")+" "+w.revisions(), password+" deployed")
}

func TestAChartThatLosesTheDigitsOfANumberIsAWarning(t *testing.T) {
	w := parallelWorld(t)
	w.install("- {name: r, type: helm, ref: c, values: {limits: {size: 10485760}}}" + chartFiles(configMap("main", `size: "{{ .Values.limits.size | toString | atoi }}"`)))
	contains(t, w.log(), `source "r": the chart loses the digits of the value limits.size`)
}

func TestARevisionThatWasRenderedWithIntegersStays(t *testing.T) {
	w := parallelWorld(t)
	deck := func(more string) string {
		return "- {name: r, type: helm, ref: c, values: {size: 10485760, " + more + "}}" + chartFiles(configMap("main", `size: "{{ .Values.size }} {{ typeOf .Values.size }}"`))
	}
	released := w.plan(deck(""))
	released.charts[0].Values["size"] = int64(10485760)
	_, err := Install(t.Context(), w.cluster, released, w.options)
	must(t, err)
	w.install(deck(""))
	testenv.Equal(t, w.Get("configmap/main", "{.data.size} ")+w.revisions(), "10485760 int64 deployed")
	w.install(deck("other: value"))
	testenv.Equal(t, w.Get("configmap/main", "{.data.size} ")+w.revisions(), "10485760 float64 superseded deployed")
}
