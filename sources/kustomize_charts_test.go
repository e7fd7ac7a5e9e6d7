package sources

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v3/pkg/registry"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/internal/worker"
)

// kustomizing is a Deckfile, and the start of the kustomization that it builds.
const kustomizing = "decks: [{name: d, sources: [{type: kustomize, ref: k}]}]\n-- k/kustomization.yaml --\n"

// appChart is k/charts/app, with one template.
func appChart(template string) string {
	return "\n-- k/charts/app/Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '>=1.20'}\n" +
		"-- k/charts/app/values.yaml --\n{a: chart, m: {b: chart}}\n-- k/charts/app/templates/t.yaml --\n" + template + "\n"
}

// releaseMap is a ConfigMap in the release's namespace, with one value.
func releaseMap(text string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}\ndata:\n  say: '" + text + "'"
}

// built returns the namespace, name and value of each object of a deck whose namespace is shop, or the error.
func built(t *testing.T, location string, options Options) string {
	t.Helper()
	p, file := open(t, location, options)
	p.Namespace = "shop"
	loaded, err := p.Load(t.Context(), file.Decks[0].Sources)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, s := range loaded {
		for _, o := range s.Objects {
			line := strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
			if data, ok := o.Object["data"].(map[string]any); ok {
				line += fmt.Sprint("=", data["say"])
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

func TestAKustomizationsChartGetsItsValues(t *testing.T) {
	t.Cleanup(worker.Keep())
	files := appChart(releaseMap("{{ toJson .Values }}")) + "-- k/f.yaml --\n{a: file, f: file}\n-- k/more.yaml --\n{f: more}\n"
	for fields, want := range map[string]string{
		"valuesFile: f.yaml": `{"a":"file","f":"file","m":{"b":"chart"}}`,
		"valuesInline: {m: {b: null, path: 'https://example.test/a.yaml'}}":       `{"a":"chart","m":{"path":"https://example.test/a.yaml"}}`,
		"valuesFile: f.yaml, valuesInline: {a: inline}":                           `{"a":"inline","f":"file","m":{"b":"chart"}}`,
		"valuesFile: f.yaml, valuesInline: {a: inline}, valuesMerge: replace":     `{"a":"inline","m":{"b":"chart"}}`,
		"valuesInline: {a: inline, i: inline}, valuesMerge: merge":                `{"a":"chart","i":"inline","m":{"b":"chart"}}`,
		"valuesInline: {a: inline}, additionalValuesFiles: [f.yaml, ./more.yaml]": `{"a":"file","f":"more","m":{"b":"chart"}}`,
	} {
		testenv.Equal(t, built(t, local(t, kustomizing+"helmCharts: [{name: app, releaseName: r, "+fields+"}]"+files), Options{}), "r="+want)
	}
}

func TestAKustomizationsChartRendersAsHelmTemplateDoes(t *testing.T) {
	t.Cleanup(worker.Keep())
	hook := "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {helm.sh/hook: %[1]s}}}"
	files := appChart(releaseMap(`{{ .Capabilities.KubeVersion.Minor }},{{ .Capabilities.APIVersions.Has "x.test/v1" }}`)+fmt.Sprintf(hook, "pre-install")+fmt.Sprintf(hook, "test")) +
		configMap("k/charts/app/crds/c.yaml", "crd")
	for fields, want := range map[string]string{
		"":                                   "release-name=34,false pre-install test",
		"includeCRDs: true, skipTests: true": "crd release-name=34,false pre-install",
		`skipHooks: true, nameTemplate: '{{ lower "R" }}', apiVersions: [x.test/v1], kubeVersion: v1.29.1`: "r=29,true",
	} {
		testenv.Equal(t, built(t, local(t, kustomizing+"helmCharts: [{name: app, "+fields+"}]"+files), Options{}), want)
	}
}

func TestAKustomizationTakesAChartThatOnlyHelmWould(t *testing.T) {
	files := appChart(releaseMap("first")+"\n  say: {{ .Values.a }}") + "-- k/charts/app/values.yaml --\n# none\n"
	testenv.Equal(t, built(t, local(t, kustomizing+"helmCharts: [{name: app, releaseName: r, valuesInline: {a: last}}]"+files), Options{}), "r=last")
}

func TestAKustomizationTransformsItsCharts(t *testing.T) {
	t.Cleanup(worker.Keep())
	const (
		charts    = "helmCharts: [{name: app, releaseName: r}]\n"
		patch     = "patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: r%s}, data: {say: patched}}'}]\n"
		generator = "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: g}, name: app, releaseName: r}"
	)
	files := appChart(releaseMap("{{ .Release.Namespace }}")+"\n---\n{apiVersion: v1, kind: Service, metadata: {name: bare}}\n"+
		"{{ if .Values.far }}---\n{apiVersion: v1, kind: Service, metadata: {name: far, namespace: kube-system}}{{ end }}") +
		"-- k/base/kustomization.yaml --\nhelmGlobals: {chartHome: ../charts}\n" + charts +
		"-- k/one/kustomization.yaml --\n{namespace: one, resources: [../base]}\n" +
		"-- k/part/kustomization.yaml --\nkind: Component\nhelmGlobals: {chartHome: ../charts}\n" + charts +
		"-- k/g.yaml --\n" + generator + "\n---\n{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: c}, literals: [say=c], options: {disableNameSuffixHash: true}}\n"
	for kustomization, want := range map[string]string{
		charts + "namePrefix: p-":                                                             "p-r=shop p-bare",
		charts + fmt.Sprintf(patch, ""):                                                       "r=patched bare",
		charts + "namespace: ns\n" + fmt.Sprintf(patch, ""):                                   "ns/r=patched ns/bare",
		charts + "namespace: ns\n" + fmt.Sprintf(patch, ", namespace: ns"):                    "ns/r=patched ns/bare",
		"helmCharts: [{name: app, releaseName: r, namespace: own}]":                           "own/r=own bare",
		"namespace: ns\nhelmCharts: [{name: app, releaseName: r, valuesInline: {far: true}}]": "ns/r=ns ns/bare kube-system/far",
		"resources: [one, base]":                                                              "one/r=one one/bare r=shop bare",
		"{resources: [one], namespace: two}":                                                  "two/r=two two/bare",
		"{components: [part], namespace: ns}":                                                 "ns/r=ns ns/bare",
		"helmChartInflationGenerator: [{chartName: app, releaseName: r}]":                     "r=shop bare",
		"generators: [g.yaml]":                                                                "r=shop bare c=c",
		"generators: ['" + generator + "']":                                                   "r=shop bare",
		// A kustomization that is only data stays one.
		"configMapGenerator: [{name: c, files: [say=base/kustomization.yaml], options: {disableNameSuffixHash: true}}]": "c=helmGlobals: {chartHome: ../charts}\n" + charts,
	} {
		testenv.Equal(t, built(t, local(t, kustomizing+kustomization+files), Options{}), want)
	}
}

func TestAKustomizationsChartsAreLockedCachedAndBundled(t *testing.T) {
	t.Cleanup(worker.Keep())
	t.Setenv("DECK_HOME", t.TempDir())
	server := testenv.Serve(t, "")
	publish := func(version string) {
		server.Publish(t, "-- Chart.yaml --\n{apiVersion: v2, name: web, version: "+version+"}\n-- templates/t.yaml --\n"+releaseMap("{{ .Chart.Version }},{{ .Release.Namespace }}"))
	}
	publish("1.0.0")
	publish("1.1.0")
	publish("2.0.0-rc.1")
	web := func(fields string) string { return "{name: web, repo: " + server.URL + "/charts, " + fields + "}" }
	server.Commit(t, "r.git", "-- base/kustomization.yaml --\nhelmCharts: ["+web("releaseName: base, version: 1.0.0")+"]\n")
	dir := local(t, kustomizing+"resources: ['"+server.URL+"/r.git//base']\nhelmCharts: ["+web("releaseName: latest")+", "+web("releaseName: devel, devel: true")+"]\n")
	const want = "base=1.0.0,shop latest=1.1.0,shop devel=2.0.0-rc.1,shop"
	contains(t, writeLock(t, dir, false), "version: 1.0.0", "version: 1.1.0", "version: 2.0.0-rc.1")
	publish("3.0.0")
	server.Requests.Store(0)
	testenv.Equal(t, built(t, dir, Options{Offline: true}), want)
	p, file := open(t, dir, Options{})
	p.Namespace = "shop"
	bundle, _ := bundleOf(t, p, file, false)
	testenv.Equal(t, server.Requests.Load(), 0)
	written, _ := filepath.Glob(filepath.Join(dir, "k", "*"))
	testenv.Equal(t, len(written), 1)

	must(t, ClearCache())
	testenv.Equal(t, built(t, bundle, Options{Offline: true}), want)
	contains(t, summary(t, bundle, Options{}), "the bundle doesn't hold it") // for another namespace
	contains(t, built(t, dir, Options{Offline: true}), "isn't in the cache")
	testenv.Equal(t, built(t, dir, Options{}), want)

	// A copy where kustomize would have put it wins.
	testenv.Write(t, dir, chartOf("k/charts/web-1.0.0/web/", "edited", "1.0.0", "")+"-- k/kustomization.yaml --\nhelmCharts: ["+web("version: 1.0.0")+"]\n")
	testenv.Equal(t, built(t, dir, Options{}), "edited")
}

func TestAKustomizationsChartFromARegistry(t *testing.T) {
	packaged, err := os.ReadFile(testenv.Serve(t, "").Publish(t, chartOf("", "web", "1.2.0", "")))
	must(t, err)
	handler := ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !requirePassword(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	client, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptBasicAuth("me", "hunter2"))
	must(t, err)
	_, err = client.Push(packaged, host+"/charts/web:1.2.0")
	must(t, err)

	t.Setenv("DOCKER_CONFIG", t.TempDir())
	dir := local(t, kustomizing+"helmGlobals: {configHome: helm}\nhelmCharts: [{name: web, repo: 'oci://"+host+"/charts/', version: 1.2.0}]\n")
	contains(t, built(t, dir, Options{}), `the chart "web": can't pull oci://`)
	testenv.Write(t, dir, "-- k/helm/registry/config.json --\n"+`{"auths": {"`+host+`": {"auth": "bWU6aHVudGVyMg=="}}}`)
	testenv.Equal(t, built(t, dir, Options{}), "web")
}

func TestAKustomizationsChartFailsClearly(t *testing.T) {
	t.Cleanup(worker.Keep())
	files := appChart(`{{ if .Values.db }}{{ fail .Values.db.password }}{{ end }}`+releaseMap("a")) + "-- k/broken.yaml --\npassword:open-sesame\n" +
		"-- k/g/kustomization.yaml --\nresources: [g.yaml]\n-- k/g/g.yaml --\n{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: g}, name: app}\n"
	for kustomization, want := range map[string]string{
		"helmCharts: [{releaseName: r}]":                                         `kustomization.yaml: the chart "": it has no name`,
		"helmCharts: [{name: ap}]":                                               "ap doesn't exist (but app does). Put the chart there, or give it a repo",
		"helmCharts: [{name: web, repo: stable}]":                                "its repo stable is neither",
		"helmCharts: [{name: app, value: {}}]":                                   `unknown field "value"`,
		"helmCharts: [{name: app, valuesMerge: all}]":                            "valuesMerge is override, merge or replace",
		"helmCharts: [{name: app, valuesFile: no.yaml}]":                         "no.yaml doesn't exist",
		"helmCharts: [{name: app, valuesFile: broken.yaml}]":                     "broken.yaml:1:1: values are a mapping",
		"helmCharts: [{name: app, releaseName: R}]":                              `"R" can't name a Helm release`,
		"helmCharts: [{name: app, releaseName: r, nameTemplate: r}]":             "both a releaseName and a nameTemplate",
		`helmCharts: [{name: app, nameTemplate: '{{ env "USER" }}'}]`:            `function "env" not defined`,
		"helmCharts: [{name: app, kubeVersion: '1.19'}]":                         "it requires Kubernetes >=1.20",
		"helmCharts: [{name: app, valuesInline: {db: {password: open-sesame}}}]": "[hidden]",
		"helmCharts: [{name: app}, {name: app}]":                                 "already registered id",
		"generators: [g]":                                                        "List the chart under helmCharts",
	} {
		report, problem := loadMasked(t, kustomizing+kustomization+files)
		contains(t, problem, want)
		lacks(t, fmt.Sprint(problem, report), "sesame", "--enable-helm")
	}
}

func TestAReportReplacesTheSecretsOfAKustomizationsChart(t *testing.T) {
	report, problem := loadMasked(t, kustomizing+"helmCharts: [{name: app, valuesInline: {password: open-sesame}}]"+appChart(releaseMap("it is {{ .Values.password }}")))
	must(t, problem)
	contains(t, report, "it is redacted")
	lacks(t, report, "sesame")
}

func TestAKustomizationsEndlessChartEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	deck := strings.Replace(kustomizing, "ref: k", "ref: k, timeout: 2s", 1)
	loop := "{{ range 100000 }}{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}{{ end }}"
	contains(t, built(t, local(t, deck+"helmCharts: [{name: app}]"+appChart(loop)), Options{}), "rendering the chart app takes longer than the source's timeout of 2s")
}

func TestAKustomizationsChartThatMakesUpAValueIsWarnedOf(t *testing.T) {
	t.Cleanup(worker.Keep())
	for values, want := range map[string]int{"{}": 1, "{word: given}": 0} {
		var warnings []string
		dir := local(t, kustomizing+"helmCharts: [{name: app, valuesInline: "+values+"}]"+appChart(releaseMap("{{ .Values.word | default (randAlpha 20) }}")))
		contains(t, built(t, dir, Options{Warn: func(message string) { warnings = append(warnings, message) }}), "release-name=")
		testenv.Equal(t, strings.Count(fmt.Sprint(warnings), "that each run will change"), want)
	}
}

func TestARemoteBasesChartReadsNothingOfTheUsers(t *testing.T) {
	t.Cleanup(worker.Keep())
	outside := local(t, chartOf("private/", "private", "1.0.0", "")+"-- v.yaml --\na: private\n")
	server := testenv.Serve(t, "")
	for i, kustomization := range []string{
		"{helmGlobals: {chartHome: " + outside + "}, helmCharts: [{name: private}]}",
		"helmCharts: [{name: app, valuesFile: " + outside + "/v.yaml}]",
		"helmCharts: [{name: app, additionalValuesFiles: [" + outside + "/v.yaml]}]",
	} {
		name := fmt.Sprintf("r%d.git", i)
		server.Commit(t, name, kustomizing+kustomization+appChart(releaseMap("{{ .Values.a }}")))
		dir := local(t, kustomizing+"resources: ['"+server.URL+"/"+name+"//k']\n")
		contains(t, built(t, dir, Options{}), "outside the files that were fetched")
		contains(t, built(t, dir, Options{Trust: true}), "private")
		lacks(t, built(t, dir, Options{Trust: true}), "source ")
	}
}

func TestAKustomizationsChartRefusesWhatSOPSEncrypted(t *testing.T) {
	const encrypted = " --\np: ENC[AES256_GCM,data:a]\nsops: {version: 3.9.0}\n"
	for file, fields := range map[string]string{
		"s.yaml":                      "valuesFile: s.yaml",
		"more.yaml":                   "additionalValuesFiles: [more.yaml]",
		"charts/app/values.yaml":      "valuesInline: {a: 1}",
		"charts/app/templates/s.yaml": "",
	} {
		dir := local(t, kustomizing+"helmCharts: [{name: app, "+fields+"}]"+appChart(releaseMap("a"))+"-- k/"+file+encrypted)
		contains(t, built(t, dir, Options{}), filepath.Base(file)+" is encrypted with SOPS", "a source of type helm")
	}
}
