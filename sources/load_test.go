package sources

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v3/pkg/registry"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Isolate(m.Run)) }

var must, contains, lacks = testenv.Must, testenv.Contains, testenv.Lacks

func deckOf(sources ...string) string {
	return "decks:\n- name: d\n  sources:\n  - " + strings.Join(sources, "\n  - ") + "\n"
}

func configMap(file, name string) string {
	return fmt.Sprintf("-- %s --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n", file, name)
}

func chartOf(folder, name, version, more string) string {
	return fmt.Sprintf("-- %sChart.yaml --\napiVersion: v2\nname: %s\nversion: %s\n%s\n", folder, name, version, more) + configMap(folder+"templates/a.yaml", name)
}

func open(t *testing.T, location string, options Options) (*Project, *deckfile.Deckfile) {
	t.Helper()
	p, err := Open(t.Context(), location, options)
	must(t, err)
	t.Cleanup(p.Close)
	file, err := deckfile.Parse(p.Name, p.Text, deckfile.Options{Vars: p.Vars})
	must(t, err)
	return p, file
}

// load returns the names of a deck's objects, and each chart's version with its dependencies and values, or the error.
func load(t *testing.T, location string, options Options) string {
	t.Helper()
	p, file := open(t, location, options)
	if problems := Check(file); problems != nil {
		return problems.Error()
	}
	loaded, err := p.Load(t.Context(), file.Decks[0].Sources)
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, s := range loaded {
		for _, o := range s.Objects {
			words = append(words, o.GetName())
		}
		if s.Release != nil {
			c, err := s.Release.Chart()
			must(t, err)
			for _, part := range append(c.Dependencies(), c) {
				words = append(words, part.Name()+"@"+part.Metadata.Version)
			}
			if values, _ := json.Marshal(s.Release.Values); len(s.Release.Values) > 0 {
				words = append(words, string(values))
			}
		}
	}
	return strings.Join(words, " ")
}

func local(t *testing.T, archive string) string { return testenv.Write(t, t.TempDir(), archive) }

func TestLocalRefs(t *testing.T) {
	t.Setenv("HOME", local(t, configMap("h.yaml", "home")))
	dir := local(t, deckOf("{type: file, ref: é x/a.yaml}", "{type: directory, ref: ./k/}", "{type: directory, ref: k, recursive: true}",
		"{type: file, ref: ~/h.yaml}", `{type: file, ref: 'k\b.yml'}`, "{type: directory, ref: .}")+
		configMap("é x/a.yaml", "a")+configMap("k/b.yml", "b")+configMap("k/in/c.json", "c")+configMap("k/.hidden.yaml", "no")+configMap("k/notes.txt", "no")+configMap("z.yaml", "z"))
	testenv.Equal(t, load(t, dir, Options{}), "a b b c home b z")

	dir = local(t, deckOf("{type: file, ref: db.yml}", "{type: file, ref: empty.yaml}")+configMap("db.yaml", "a")+"-- empty.yaml --\n# nothing\n")
	contains(t, load(t, dir, Options{}), `deck.yaml:4:5: source "db": `, "db.yml doesn't exist (but db.yaml does)", "empty.yaml is empty")
}

func TestADeckfileByURLResolvesRefsBesideItself(t *testing.T) {
	server := testenv.Serve(t, "-- env/deckfile.yaml --\n"+deckOf("{type: file, ref: a.yaml}", "{type: file, ref: ../b c.yaml}")+configMap("env/a.yaml", "a")+configMap("b c.yaml", "b"))
	for _, location := range []string{"/env/deckfile.yaml", "/env/"} {
		testenv.Equal(t, load(t, server.URL+location, Options{}), "a b")
	}
}

func TestAddressesThatDifferOnlyInAHiddenPartStayApart(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = fmt.Fprintf(w, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", r.FormValue("key"))
		return true
	}
	dir := local(t, deckOf("{type: file, ref: '"+server.URL+"/?key=alpha'}", "{type: file, ref: '"+server.URL+"/?key=beta'}"))
	lacks(t, writeLock(t, dir, false), "alpha")
	bundle, _ := writeBundle(t, dir, false)
	testenv.Equal(t, load(t, dir, Options{})+" "+load(t, bundle, Options{}), "alpha beta alpha beta")
}

func TestGit(t *testing.T) {
	server := testenv.Serve(t, "")
	first := server.Commit(t, "r.git", deckOf("{type: file, ref: k/a.yaml}")+configMap("k/a.yaml", "old"))
	testenv.Git(t, filepath.Join(server.Dir, "r.git"), "tag", "-a", "-m", "v1", "v1")
	server.Commit(t, "r.git", configMap("k/a.yaml", "new")+chartOf("c/", "c", "1.0.0", ""))
	url := server.URL + "/r.git"

	dir := local(t, deckOf("{type: file, ref: "+url+", path: k/a.yaml}", "{type: directory, ref: "+url+", path: k, targetRevision: HEAD}", "{type: helm, ref: "+url+", path: c}"))
	testenv.Equal(t, load(t, dir, Options{}), "new new c@1.0.0")
	testenv.Equal(t, server.Clones.Load(), 1)
	for _, revision := range []string{"v1", first, first[:8]} {
		testenv.Equal(t, load(t, url+"#"+revision, Options{}), "old")
	}
	contains(t, load(t, local(t, deckOf("{type: file, ref: "+url+", targetRevision: nope}")), Options{}), "can't fetch "+url+" at nope")

	// The user's own ssh command and credential helper are used.
	t.Setenv("GIT_SSH_COMMAND", `sh -c 'cd "`+server.Dir+`" && exec sh -c "$2"' ssh`)
	t.Setenv("GIT_SSH_VARIANT", "simple")
	testenv.Equal(t, load(t, "git@example.test:r.git#main", Options{}), "new")
	server.Intercept = requirePassword
	_, err := Open(t.Context(), url, Options{})
	contains(t, err, "can't fetch")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(local(t, "-- config --\n[credential]\nhelper = \"!f() { echo username=me; echo password=hunter2; }; f\"\n"), "config"))
	testenv.Equal(t, load(t, url, Options{}), "new")
}

func requirePassword(w http.ResponseWriter, r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	if password != "hunter2" {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	return password != "hunter2"
}

func TestChartRepositories(t *testing.T) {
	server := testenv.Serve(t, "")
	for _, version := range []string{"1.0.0", "1.10.0", "1.9.0", "2.0.0-rc.1"} {
		server.Publish(t, chartOf("", "web", version, ""))
	}
	source := func(more string) string {
		return load(t, local(t, deckOf("{type: helm, ref: "+server.URL+"/charts/, "+more+"}")), Options{})
	}
	for more, want := range map[string]string{
		"chart: web, valueFiles: [values.yaml]": "web@1.10.0", "chart: web, version: ~1.9": "web@1.9.0", "chart: web, targetRevision: 1.0.0": "web@1.0.0",
		"chart: web, helmArgs: [--devel]": "web@2.0.0-rc.1", "chart: web, helmArgs: [--version 1.0.0]": "web@1.0.0",
		"chart: wbe": `Did you mean "web"?`, "chart: web, version: 3": "The newest are: 2.0.0-rc.1, 1.10.0", "": "chart must name one",
		"chart: web, helmArgs: [--post-renderer, x]": "helmArgs has --post-renderer, which deck doesn't support",
	} {
		contains(t, source(more), want)
	}
	contains(t, load(t, local(t, deckOf("{type: helm, ref: "+server.URL+"/charts/web-1.9.0.tgz}", "{type: helm, ref: "+server.Dir+"/charts/web-1.0.0.tgz}")), Options{}), "web@1.9.0 web@1.0.0")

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
	contains(t, load(t, dir, Options{}), "can't pull oci://")
	t.Setenv("DOCKER_CONFIG", local(t, `-- config.json --`+"\n"+`{"auths": {"`+host+`": {"auth": "bWU6aHVudGVyMg=="}}}`))
	testenv.Equal(t, load(t, dir, Options{}), "web@1.2.0 web@1.2.0 web@1.2.0")
}

func TestDependenciesAreFetchedWithoutWritingToTheChart(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Publish(t, chartOf("", "db", "1.0.0", ""))
	server.Publish(t, chartOf("", "db", "1.1.0", ""))
	dependency := "dependencies:\n- {name: db, repository: '" + server.URL + "/charts', version: "
	dir := local(t, deckOf("{type: helm, ref: app}")+chartOf("app/", "app", "1.0.0", dependency+"^1}\n- {name: lib, repository: 'file://../lib', version: 0.1.0}")+
		chartOf("lib/", "lib", "0.1.0", "")+"-- app/Chart.lock --\n"+dependency+"1.0.0}\n")
	contains(t, load(t, dir, Options{}), "db@1.0.0", "lib@0.1.0")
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
	testenv.Equal(t, load(t, dir, Options{}), `c@1.0.0 {"a":"chart","b":"beside","big":1000000,"c":"values","d":"parameter","deep":{"a":1,"b":2},`+
		`"f":"hi\n","j":{"k":true},"list":["x","z"],"n":1000000,"s":"1","text":"p, q","v":"1.10"}`)
}

func TestKustomizeKeepsTheAuthorsOrderAndFetchesRemoteBases(t *testing.T) {
	server := testenv.Serve(t, configMap("u.yaml", "url"))
	server.Commit(t, "r.git", "-- base/kustomization.yaml --\nresources: [g.yaml]\n"+configMap("base/g.yaml", "git"))
	dir := local(t, deckOf("{type: kustomize, ref: k}", "{type: kustomize, ref: '"+server.URL+"/r.git//base?ref=main'}")+configMap("k/z.yaml", "z")+
		"-- k/n.yaml --\n{apiVersion: v1, kind: Namespace, metadata: {name: ns}}\n"+
		"-- k/kustomization.yaml --\nnamePrefix: p-\nresources: [z.yaml, n.yaml, '"+server.URL+"/u.yaml', '"+server.URL+"/r.git//base?ref=main']\n")
	testenv.Equal(t, load(t, dir, Options{}), "p-z ns p-url p-git git")
	server.Close()
	testenv.Equal(t, load(t, dir, Options{Offline: true}), "p-z ns p-url p-git git")
}

func TestRemoteBasesAreReadAsKubectlReadsThem(t *testing.T) {
	for ref, want := range map[string]remoteBase{
		"github.com/o/r/a/b?ref=v1":              {"https://github.com/o/r", "a/b", "v1"},
		"https://example.test/o/r//a?version=v2": {"https://example.test/o/r", "a", "v2"},
		"https://example.test/g/s/r.git/a":       {"https://example.test/g/s/r.git", "a", ""},
		"git@example.test:o/r/a":                 {"git@example.test:o/r", "a", ""},
		"ssh://git@example.test/o/r":             {"ssh://git@example.test/o/r", "", ""},
		"file:///tmp/r//a":                       {"file:///tmp/r", "a", ""},
		"../base":                                {},
	} {
		got, _ := parseRemoteBase(ref)
		testenv.Equal(t, got, want)
	}
}

// encrypt encrypts files in place with a new age key, which it makes the user's.
func encrypt(t *testing.T, dir string, files ...string) {
	for _, program := range []string{"sops", "age-keygen"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program + " isn't on PATH")
		}
	}
	key := filepath.Join(t.TempDir(), "key")
	must(t, exec.Command("age-keygen", "-o", key).Run())
	recipient, err := exec.Command("age-keygen", "-y", key).Output()
	must(t, err)
	t.Setenv("SOPS_AGE_KEY_FILE", key)
	for _, file := range files {
		must(t, exec.Command("sops", "--encrypt", "--in-place", "--age", strings.TrimSpace(string(recipient)), filepath.Join(dir, file)).Run())
	}
}

func TestSOPS(t *testing.T) {
	chart := "{type: helm, ref: c, valueFiles: ['secrets://v.yaml']"
	dir := local(t, deckOf(chart+", helmPlugins: [secrets]}", "{type: file, ref: m.yaml}")+chartOf("c/", "c", "1.0.0", "")+
		"-- v.yaml --\npassword: in-the-clear\n"+configMap("m.yaml", "decrypted")+"-- other.yaml --\n"+deckOf(chart+"}"))
	encrypt(t, dir, "v.yaml", "m.yaml")
	testenv.Equal(t, load(t, dir, Options{}), `c@1.0.0 {"password":"in-the-clear"} decrypted`)
	contains(t, load(t, filepath.Join(dir, "other.yaml"), Options{}), "Add helmPlugins: [secrets]")

	path, text := writeBundle(t, dir, true)
	contains(t, text, "ENC[AES256_GCM")
	lacks(t, text, "in-the-clear")
	contains(t, load(t, path, Options{}), "pass --trust")
	contains(t, load(t, path, Options{Trust: true}), "in-the-clear")
	t.Setenv("SOPS_AGE_KEY_FILE", os.DevNull)
	contains(t, load(t, dir, Options{}), "sops can't decrypt")
}

func TestAStrangersDeckfileStaysInItsTree(t *testing.T) {
	outside := local(t, configMap("private.yaml", "private")+chartOf("c/", "private", "1.0.0", ""))
	private, server := filepath.Join(outside, "private.yaml"), testenv.Serve(t, "")
	climb := strings.Repeat("../", 20) + private
	for i, test := range []struct {
		source, files, link string
		listed              bool
	}{
		{source: "{type: file, ref: " + private + "}", listed: true},
		{source: "{type: file, ref: " + climb + "}", listed: true},
		{source: "{type: file, ref: ., path: " + climb + "}", listed: true},
		{source: "{type: helm, ref: c, valueFiles: [" + private + "]}", listed: true},
		{source: "{type: helm, ref: c, helmArgs: [--set-file, a=" + private + "]}", listed: true},
		{source: "{type: file, ref: a.yaml}", link: "a.yaml", listed: true},
		{source: "{type: directory, ref: k}", link: "k/a.yaml"},
		{source: "{type: helm, ref: c}", link: "c/templates/b.yaml"},
		{source: "{type: helm, ref: d}", files: chartOf("d/", "d", "1.0.0", "dependencies: [{name: private, repository: 'file://"+outside+"/c'}]")},
		{source: "{type: kustomize, ref: k}", files: "-- k/kustomization.yaml --\nconfigMapGenerator: [{name: a, files: [" + private + "]}]\n"},
	} {
		name := fmt.Sprintf("r%d.git", i)
		if link := filepath.Join(server.Dir, name, test.link); test.link != "" {
			must(t, os.MkdirAll(filepath.Dir(link), 0o755))
			must(t, os.Symlink(private, link))
		}
		server.Commit(t, name, deckOf(test.source)+chartOf("c/", "c", "1.0.0", "")+test.files)
		location := server.URL + "/" + name
		contains(t, load(t, location, Options{}), "outside the files that were fetched")
		lacks(t, load(t, location, Options{Trust: true}), "source ")

		p, file := open(t, location, Options{})
		list := p.Reaches(file.Decks, nil)
		p.Agree()
		if _, err := p.Load(t.Context(), file.Decks[0].Sources); (len(list) == 1) != test.listed || (err == nil) != test.listed {
			t.Errorf("%s: listed %v, and after agreeing got %v", test.source, list, err)
		}
	}
	testenv.Write(t, server.Dir, deckOf("{type: file, ref: 'file://"+private+"'}", "{type: file, ref: "+server.Dir+"/r0.git}"))
	testenv.Equal(t, strings.Count(load(t, server.URL+"/deck.yaml", Options{}), "outside the files"), 2)
}
