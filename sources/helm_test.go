package sources

import (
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
)

func TestChartRepositories(t *testing.T) {
	server := testenv.Serve(t, "")
	for _, version := range []string{"1.0.0", "1.10.0", "1.9.0", "2.0.0-rc.1"} {
		server.Publish(t, chartOf("", "web", version, ""))
	}
	source := func(more string) string {
		return summary(t, local(t, deckOf("{type: helm, ref: "+server.URL+"/charts/, "+more+"}")), Options{})
	}
	for more, want := range map[string]string{
		"chart: web, valueFiles: [values.yaml]": "web@1.10.0", "chart: web, version: ~1.9": "web@1.9.0", "chart: web, targetRevision: 1.0.0": "web@1.0.0",
		"chart: web, helmArgs: [--devel]": "web@2.0.0-rc.1", "chart: web, helmArgs: [--version 1.0.0]": "web@1.0.0",
		"chart: wbe": `Did you mean "web"?`, "chart: web, version: 3": "The newest are: 2.0.0-rc.1, 1.10.0", "": "chart must name one",
		"chart: web, helmArgs: [--post-renderer, x]": "helmArgs has --post-renderer, which deck doesn't support",
	} {
		contains(t, source(more), want)
	}
	contains(t, summary(t, local(t, deckOf("{type: helm, ref: "+server.URL+"/charts/web-1.9.0.tgz}", "{type: helm, ref: "+server.Dir+"/charts/web-1.0.0.tgz}")), Options{}), "web@1.9.0 web@1.0.0")

	server.Intercept = requirePassword
	contains(t, source("chart: web"), "401")
	t.Setenv("HELM_CONFIG_HOME", local(t, "-- repositories.yaml --\nrepositories: [{name: r, url: '"+server.URL+"/charts', username: me, password: hunter2}]\n"))
	contains(t, source("chart: web"), "web@1.10.0")
}

func TestOCIWithDockerCredentials(t *testing.T) {
	packaged, err := os.ReadFile(testenv.Serve(t, "").Publish(t, chartOf("", "web", "1.2.0", "")))
	must(t, err)
	handler := ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !requirePassword(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	client, err := registry.NewClient(registry.ClientOptPlainHTTP(), registry.ClientOptBasicAuth("me", "hunter2"))
	must(t, err)
	_, err = client.Push(packaged, host+"/charts/web:1.2.0")
	must(t, err)

	dir := local(t, deckOf("{type: helm, ref: oci://"+host+"/charts, chart: web}", "{type: helm, ref: oci://"+host+"/charts/web, version: 1.2.0}",
		"{type: helm, ref: oci://"+host+"/charts/web, chart: web, version: ^1}"))
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	contains(t, summary(t, dir, Options{}), "can't pull oci://")
	t.Setenv("DOCKER_CONFIG", local(t, `-- config.json --`+"\n"+`{"auths": {"`+host+`": {"auth": "bWU6aHVudGVyMg=="}}}`))
	testenv.Equal(t, summary(t, dir, Options{}), "web@1.2.0 web@1.2.0 web@1.2.0")
}

func TestDependenciesAreFetchedWithoutWritingToTheChart(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Publish(t, chartOf("", "db", "1.0.0", ""))
	server.Publish(t, chartOf("", "db", "1.1.0", ""))
	dependency := "dependencies:\n- {name: db, repository: '" + server.URL + "/charts', version: "
	dir := local(t, deckOf("{type: helm, ref: app}")+chartOf("app/", "app", "1.0.0", dependency+"^1}\n- {name: lib, repository: 'file://../lib', version: 0.1.0}")+
		chartOf("lib/", "lib", "0.1.0", "")+"-- app/Chart.lock --\n"+dependency+"1.0.0}\n")
	contains(t, summary(t, dir, Options{}), "db@1.0.0", "lib@0.1.0")
	entries, _ := os.ReadDir(filepath.Join(dir, "app"))
	testenv.Equal(t, len(entries), 3)
}

func TestValuesRiseInOrderAndArriveAsTyped(t *testing.T) {
	dir := local(t, deckOf(`type: helm
    ref: c
    valueFiles: [in-chart.yaml, beside.yaml]
    values: {c: values, d: values, big: 1000000, deep: {b: 2}}
    parameters:
    - {name: d, value: parameter}
    - {name: "n", value: 1000000}
    - {name: v, value: 1.10}
    - {name: list, value: "{x,z}"}
    - {name: text, value: "p, q"}
    helmArgs: [--set-string, s=1, --set-file=f=text.txt, --set-json, 'j={"k":true}', --create-namespace]`)+chartOf("c/", "c", "1.0.0", "")+
		"-- c/in-chart.yaml --\n{a: chart, b: chart, deep: {a: 1}}\n-- beside.yaml --\n{b: beside, c: beside}\n-- text.txt --\nhi\n")
	testenv.Equal(t, summary(t, dir, Options{}), `c@1.0.0 {"a":"chart","b":"beside","big":1000000,"c":"values","d":"parameter","deep":{"a":1,"b":2},`+
		`"f":"hi\n","j":{"k":true},"list":["x","z"],"n":1000000,"s":"1","text":"p, q","v":"1.10"}`)
}
