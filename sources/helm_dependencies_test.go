package sources

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/getdeck/deck/internal/testenv"
)

// saying returns a chart that renders its name and a word.
func saying(folder, name, version, word string, dependencies ...string) string {
	return "-- " + folder + "/Chart.yaml --\n# A package loses this comment.\napiVersion: v2\nname: " + name + "\nversion: " + version +
		"\ndependencies: [" + strings.Join(dependencies, ", ") + "]\n-- " + folder + "/templates/a.yaml --\n{{ .Chart.Name }}:" + word + "\n"
}

// pack saves the chart in one folder of dir as a package in the charts/ of another, as helm dependency update does.
func pack(t *testing.T, dir, from, into string) {
	loaded, err := loader.LoadDir(filepath.Join(dir, from))
	must(t, err)
	_, err = chartutil.Save(loaded, filepath.Join(dir, into, "charts"))
	must(t, err)
}

// said returns what the chart of a deck's first source and its dependencies render, and its digest.
func said(t *testing.T, location string, options Options) (words, digest string) {
	t.Helper()
	p, file := open(t, location, options)
	loaded, err := p.Load(t.Context(), file.Decks[0].Sources)
	if err != nil {
		return err.Error(), ""
	}
	c, err := loaded[0].Release.Chart()
	must(t, err)
	must(t, chartutil.ProcessDependenciesWithMerge(c, nil))
	values, err := chartutil.ToRenderValues(c, nil, chartutil.ReleaseOptions{}, nil)
	must(t, err)
	rendered, err := engine.Render(c, values)
	must(t, err)
	var list []string
	for _, text := range rendered {
		list = append(list, strings.TrimSpace(text))
	}
	slices.Sort(list)
	testenv.Equal(t, len(list), len(slices.Compact(slices.Clone(list))))
	return strings.Join(list, " "), loaded[0].Release.Digest
}

const (
	appDeck  = "decks: [{name: d, sources: [{type: helm, ref: app}]}]\n"
	localLib = "{name: lib, version: ^1, repository: 'file://../lib'}"
)

func TestAnEditedDependencyWinsOverItsCopy(t *testing.T) {
	app := func(dependencies ...string) string { return saying("app", "app", "1.0.0", "x", dependencies...) }
	edited := saying("lib", "lib", "1.0.0", "new")
	const aliased = "{name: lib, version: 1.0.0, repository: 'file://../lib', alias: "
	for name, test := range map[string]struct{ files, want, warning string }{
		"an edit":          {files: edited, want: "app:x lib:new"},
		"a version within": {files: saying("lib", "lib", "1.1.0", "new") + "-- app/Chart.lock --\ndependencies: [{name: lib, version: 1.0.0}]\n", want: "app:x lib:new"},
		"a version beyond": {files: saying("lib", "lib", "2.0.0", "new"), want: "app:x lib:old", warning: "holds lib 2.0.0, so the copy in charts/ is used"},
		"both moved on": {
			files: saying("lib", "lib", "2.0.0", "new") + app("{name: lib, version: 2.0.0, repository: 'file://../lib', alias: two}"), want: "app:x two:new",
		},
		"aliases":          {files: edited + app(aliased+"one}", aliased+"two}"), want: "app:x one:new two:new"},
		"an unpacked copy": {files: edited + saying("app/charts/lib", "lib", "1.0.0", "copy"), want: "app:x lib:new", warning: "app/charts/lib is left out"},
		"a path to a copy": {
			files: saying("app/charts/lib", "lib", "1.0.0", "copy") + app("{name: lib, version: ^1, repository: 'file://charts/lib'}"), want: "app:x lib:copy",
		},
		"no such path":  {files: edited + app("{name: lib, version: ^1, repository: 'file://../gone'}"), want: "app:x lib:old"},
		"no repository": {files: edited + app("{name: lib, version: ^1}"), want: "app:x lib:old"},
		"two versions": {
			files: saying("next", "lib", "2.0.0", "next") + app("{name: lib, version: ^1, repository: '@charts', alias: one}",
				"{name: lib, version: ^2, repository: 'file://../next', alias: two}"),
			want: "app:x one:old two:next",
		},
		"a broken edit": {files: "-- lib/values.yaml --\n[", want: "the dependency lib of chart app: the chart in "},
	} {
		t.Run(name, func(t *testing.T) {
			dir := local(t, appDeck+app(localLib)+saying("lib", "lib", "1.0.0", "old"))
			pack(t, dir, "lib", "app")
			options, warnings := warned()
			got, digest := said(t, testenv.Write(t, dir, test.files), options)
			if got != test.want && (digest != "" || !strings.Contains(got, test.want)) {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if got := warnings(); !strings.Contains(got, test.warning) || (got == "") != (test.warning == "") {
				t.Errorf("got the warning %q, want %q", got, test.warning)
			}
		})
	}
}

func TestNestedDependenciesAreCurrentAndAnUneditedChartKeepsItsDigest(t *testing.T) {
	for lib, path := range map[string]string{"lib": "../base", "app/charts/lib": "../../../base"} {
		base := "{name: base, version: 1.0.0, repository: 'file://" + path + "'}"
		dir := local(t, appDeck+saying("app", "app", "1.0.0", "x", localLib)+saying(lib, "lib", "1.0.0", "x", base)+saying("base", "base", "1.0.0", "old"))
		pack(t, dir, "base", lib)
		if lib == "lib" {
			pack(t, dir, "lib", "app")
		}
		_, withFolders := said(t, dir, Options{})
		testenv.Write(t, dir, saying("base", "base", "1.0.0", "new"))
		got, _ := said(t, dir, Options{})
		testenv.Equal(t, got, "app:x base:new lib:x")

		must(t, os.RemoveAll(filepath.Join(dir, "base")))
		must(t, os.RemoveAll(filepath.Join(dir, "lib")))
		got, copiesAlone := said(t, dir, Options{})
		testenv.Equal(t, got, "app:x base:old lib:x")
		testenv.Equal(t, withFolders, copiesAlone)
	}
}

func TestAPackageSparesFetchingWhatItHolds(t *testing.T) {
	db := "{name: db, version: ^1, repository: '@charts'}"
	dir := local(t, appDeck+saying("app", "app", "1.0.0", "x", localLib)+saying("lib", "lib", "1.0.0", "old", db)+saying("lib/charts/db", "db", "1.0.0", "x"))
	pack(t, dir, "lib", "app")
	must(t, os.RemoveAll(filepath.Join(dir, "lib/charts")))
	got, _ := said(t, testenv.Write(t, dir, saying("lib", "lib", "1.0.0", "new", db)), Options{Offline: true})
	testenv.Equal(t, got, "app:x db:x lib:new")
}

func TestANewVersionReplacesTheOldPackageOfARepository(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Publish(t, saying(".", "db", "2.0.0", "new"))
	t.Setenv("HELM_CONFIG_HOME", local(t, "-- repositories.yaml --\nrepositories: [{name: r, url: '"+server.URL+"/charts'}]\n"))
	for _, repository := range []string{server.URL + "/charts", "@r", "alias:r"} {
		dir := local(t, appDeck+saying("app", "app", "1.0.0", "x", "{name: db, version: ^2, alias: store, repository: '"+repository+"'}")+
			saying("db", "db", "1.0.0", "old")+"-- app/Chart.lock --\ndependencies: [{name: db, version: 1.0.0}]\n")
		pack(t, dir, "db", "app")
		got, _ := said(t, dir, Options{})
		testenv.Equal(t, got, "app:x store:new")
	}
}

func TestAFetchedChartTakesItsCopyOfAFolderThatItMayNotRead(t *testing.T) {
	outside := local(t, saying("lib", "lib", "1.0.0", "outside"))
	files := saying("app", "app", "1.0.0", "x", "{name: lib, version: ^1, repository: 'file://"+filepath.ToSlash(outside)+"/lib'}") +
		saying("app/charts/lib", "lib", "1.0.0", "copy")
	server := testenv.Serve(t, "")
	server.Commit(t, "r.git", files)
	server.Publish(t, strings.ReplaceAll(files, "-- app/", "-- "))

	fromGit := local(t, deckOf("{type: helm, ref: "+server.URL+"/r.git, path: app}"))
	options, warnings := warned()
	got, _ := said(t, fromGit, options)
	testenv.Equal(t, got, "app:x lib:copy")
	contains(t, warnings(), "is taken from charts/", "pass --trust")
	got, _ = said(t, fromGit, Options{Trust: true})
	testenv.Equal(t, got, "app:x lib:outside")

	got, _ = said(t, local(t, deckOf("{type: helm, ref: "+server.URL+"/charts, chart: app}")), Options{Trust: true})
	testenv.Equal(t, got, "app:x lib:copy")
}

func TestADependencysFolderInASubmoduleWinsOverItsCopy(t *testing.T) {
	server := testenv.Serve(t, "")
	lib := server.Commit(t, "lib.git", saying(".", "lib", "1.0.0", "new"))
	server.Commit(t, "r.git", saying("app", "app", "1.0.0", "x", localLib)+saying("app/charts/lib", "lib", "1.0.0", "old"))
	addSubmodule(t, server, "r.git", "lib", lib, "url = ../lib.git")
	got, _ := said(t, local(t, deckOf("{type: helm, ref: "+server.URL+"/r.git, path: app}")), Options{})
	testenv.Equal(t, got, "app:x lib:new")
}
