package sources

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestABundleNeedsNothingElse(t *testing.T) {
	server, dir, _ := remoteDeck(t)
	deck, err := os.ReadFile(filepath.Join(dir, "deck.yaml"))
	must(t, err)
	testenv.Write(t, dir, string(deck)+"  - {type: kustomize, ref: k}\n  - {type: helm, ref: app, valueFiles: v.yaml}\n-- v.yaml --\na: 1\n"+
		"-- k/kustomization.yaml --\nresources: ['"+server.URL+"/signed/1/m.yaml']\n"+
		chartOf("app/", "app", "1.0.0", "dependencies: [{name: web, repository: '"+server.URL+"/charts'}]"))
	want := summary(t, dir, Options{})
	path, text := writeBundle(t, dir, false)
	contains(t, text, "deck.lock", "commit: ")
	server.Close()
	must(t, os.RemoveAll(dir))
	t.Setenv("DECK_HOME", t.TempDir())
	testenv.Equal(t, summary(t, path, Options{}), want)
	contains(t, want, `release1 web@1.0.0 app@1.0.0 {"a":1}`)
}

func TestAReportHoldsNoSecretAndStillLoads(t *testing.T) {
	dir := local(t, "vars: {apiToken: from-a-variable}\n"+deckOf(
		`{type: helm, ref: c, values: {url: "x://very-secret-word"}, parameters: [{name: db.password, value: pw}, {name: t, value: "${{ vars.apiToken }}"}]}`,
		"{type: kustomize, ref: k}", "{type: file, ref: missing.yaml}")+chartOf("c/", "c", "1.0.0", "")+"-- c/values.yaml --\nadminPassword: chart-default\n"+
		"-- k/kustomization.yaml --\nsecretGenerator: [{name: s, literals: [a=very-secret-word]}]\n")
	path, text := writeBundle(t, dir, true)
	lacks(t, text, "very-secret-word", "dmVyeS1zZWNyZXQtd29yZA", "from-a-variable", "chart-default", "value: pw")
	contains(t, text, "variables: apiToken", "db.password", "key a")
	got := summary(t, path, Options{})
	contains(t, got, "missing.yaml doesn't exist")
	testenv.Equal(t, strings.Count(got, "source "), 1)
}
