package sources

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// warned returns options that collect warnings, and a function that returns those since its last call.
func warned() (Options, func() string) {
	var mutex sync.Mutex
	var warnings []string
	options := Options{Warn: func(message string) {
		mutex.Lock()
		defer mutex.Unlock()
		warnings = append(warnings, message)
	}}
	return options, func() string {
		defer func() { warnings = nil }()
		return strings.Join(warnings, "\n")
	}
}

func chartWithValueFiles(folder string) string {
	files := chartOf(folder, "c", "1.0.0", "")
	for _, name := range []string{"values.yaml", "both.yaml", "chart.yml", "same.yaml"} {
		files += "-- " + folder + name + " --\nv: chart\n"
	}
	return files
}

const valueFilesBeside = "-- values.yaml --\nv: mine\n-- both.yaml --\nv: mine\n-- mine.yaml --\nv: mine\n-- same.yaml --\nv: chart\n"

func TestWhichFileANameMeans(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Publish(t, chartWithValueFiles(""))
	server.Commit(t, "r.git", chartWithValueFiles("c/"))
	charts := map[string]string{
		"folder": "ref: c", "repository": "ref: " + server.URL + "/charts, chart: c", "git": "ref: " + server.URL + "/r.git, path: c",
	}
	for kind, chart := range charts {
		for _, test := range []struct{ field, want, warning string }{
			{"valueFiles: [./values.yaml]", `"mine"`, ""},
			{`valueFiles: ['.\both.yaml']`, `"mine"`, ""},
			{"valueFiles: ['secrets://./both.yaml']", `"mine"`, ""},
			{"valueFiles: [./chart.yml]", `"chart"`, ""},
			{"valueFiles: [mine.yaml]", `"mine"`, ""},
			{"valueFiles: [same.yaml]", `"chart"`, ""},
			{"valueFiles: [values.yaml]", `"chart"`, `source "s" takes values.yaml from its chart, not the one beside the Deckfile. For that one, write ./values.yaml in valueFiles.`},
			{"valueFiles: [./none.yaml]", "none.yaml doesn't exist", ""},
			{"helmArgs: [-f, values.yaml]", `"mine"`, ""},
			{"helmArgs: ['--values=chart.yml,both.yaml']", `"mine"`, ""},
			{"helmArgs: [-f chart.yml]", `"chart"`, ""},
			{"helmArgs: [--set-file v=both.yaml]", `"v: mine\n"`, ""},
			{"helmArgs: [--set-file v=./chart.yml]", `"v: chart\n"`, ""},
		} {
			t.Run(kind+" "+test.field, func(t *testing.T) {
				options, warnings := warned()
				dir := local(t, deckOf("{name: s, type: helm, "+chart+", "+test.field+"}")+valueFilesBeside+chartWithValueFiles("c/"))
				contains(t, summary(t, dir, options), test.want)
				testenv.Equal(t, warnings(), test.warning)
			})
		}
	}
}

func TestFilesOutsideTheChartsFolder(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Commit(t, "r.git", chartWithValueFiles("charts/c/")+"-- env/dev.yaml --\nv: top\n")
	for _, test := range []struct {
		source, want string
		warns        bool
	}{
		{source: "ref: c, valueFiles: [../values.yaml]", want: "mine", warns: true},
		{source: "ref: c, valueFiles: [../mine.yaml]", want: "mine"},
		{source: "ref: c, valueFiles: [./../values.yaml]", want: "above"},
		{source: "ref: c, helmArgs: [-f ../values.yaml]", want: "above"},
		{source: "ref: c, helmArgs: [-f ../mine.yaml]", want: "mine"},
		{source: "ref: c, valueFiles: [../c/both.yaml]", want: "chart"},
		{source: "ref: ., valueFiles: [values.yaml]", want: "mine"},
		{source: "ref: " + server.URL + "/r.git, path: charts/c, helmArgs: [-f env/dev.yaml]", want: "top"},
	} {
		options, warnings := warned()
		dir := local(t, "-- values.yaml --\nv: above\n") + "/project"
		testenv.Write(t, dir, deckOf("{type: helm, "+test.source+"}")+valueFilesBeside+chartWithValueFiles("c/")+chartOf("", "c", "1.0.0", ""))
		got := summary(t, dir, options)
		if warning := warnings(); got != `c@1.0.0 {"v":"`+test.want+`"}` || (warning != "") != test.warns {
			t.Errorf("%s: got %s, and the warning %q", test.source, got, warning)
		}
	}
}

func TestFilesBesideADeckfileOnAServer(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	server := testenv.Serve(t, valueFilesBeside)
	server.Publish(t, chartWithValueFiles(""))
	source := "{type: helm, ref: " + server.URL + "/charts, chart: c, valueFiles: "
	testenv.Write(t, server.Dir, deckOf(source+"[./both.yaml]}", source+"[./chart.yml]}", source+"[values.yaml]}"))
	const want = `c@1.0.0 {"v":"mine"} c@1.0.0 {"v":"chart"} c@1.0.0 {"v":"chart"}`
	options, warnings := warned()
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden} {
		server.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/chart.yml" {
				w.WriteHeader(status)
			}
			return r.URL.Path == "/chart.yml"
		}
		testenv.Equal(t, summary(t, server.URL+"/deck.yaml", options), want)
		contains(t, warnings(), "takes values.yaml from its chart")
	}
	testenv.Equal(t, summary(t, server.URL+"/deck.yaml", Options{Offline: true}), want)

	path, text := writeBundle(t, server.URL+"/deck.yaml", false)
	lacks(t, text, "url: "+server.URL+"/values.yaml", "url: "+server.URL+"/chart.yml")
	testenv.Equal(t, summary(t, path, options), want)
	testenv.Equal(t, warnings(), "")
}

func TestABundleTellsApartTwoFilesOfOneName(t *testing.T) {
	dir := local(t, deckOf("{type: helm, ref: c, valueFiles: [both.yaml]}", "{type: helm, ref: c, helmArgs: [-f both.yaml]}")+
		valueFilesBeside+chartWithValueFiles("c/"))
	path, _ := writeBundle(t, dir, false)
	testenv.Equal(t, summary(t, path, Options{}), `c@1.0.0 {"v":"chart"} c@1.0.0 {"v":"mine"}`)
}
