package sources

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

// countingDeck opens a deck whose first source warns each time that it is gathered.
func countingDeck(t *testing.T) (p *Project, file *deckfile.Deckfile, gathers *atomic.Int64) {
	dir := local(t, deckOf("{type: directory, ref: k}", "{type: helm, ref: c, valueFiles: v.yaml}", "{type: file, ref: s.yaml, when: false}",
		"{type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: inline}}}")+
		configMap("k/a.yaml", "first")+configMap("s.yaml", "skipped")+chartOf("c/", "c", "1.0.0", "")+
		"-- k/kustomization.yaml --\n-- k/s.yaml --\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: very-secret-word}}\n"+
		"-- c/values.yaml --\nadminPassword: chart-default\n-- v.yaml --\npassword: from-values\n")
	gathers = &atomic.Int64{}
	p, file = open(t, dir, Options{Warn: func(string) { gathers.Add(1) }})
	return p, file, gathers
}

func loadAll(t *testing.T, p *Project, file *deckfile.Deckfile) []Source {
	t.Helper()
	loaded, err := p.Load(t.Context(), file.Decks[0].Sources)
	must(t, err)
	return loaded
}

func TestABundleAfterLoadGathersNothingAgain(t *testing.T) {
	p, file, gathers := countingDeck(t)
	_, alone := bundleOf(t, p, file, false)
	gathers.Store(0)

	loadAll(t, p, file)
	testenv.Write(t, p.Dir, configMap("k/a.yaml", "edited"))
	_, afterLoad := bundleOf(t, p, file, false)
	testenv.Equal(t, gathers.Load(), 1)
	testenv.Equal(t, afterLoad, alone)
	contains(t, afterLoad, "name: skipped")

	_, second := bundleOf(t, p, file, false)
	contains(t, second, "name: edited")
}

func TestEachLoadSeesEditsAndABundleTakesTheLatest(t *testing.T) {
	p, file, _ := countingDeck(t)
	loadAll(t, p, file)
	testenv.Write(t, p.Dir, configMap("k/a.yaml", "edited"))
	testenv.Equal(t, loadAll(t, p, file)[0].Objects[0].GetName(), "edited")
	_, text := bundleOf(t, p, file, false)
	contains(t, text, "name: edited")
}

func TestABundleTakesNothingFromAnotherSourceOfTheSameName(t *testing.T) {
	p, file, _ := countingDeck(t)
	other := file.Decks[0].Sources[0]
	other.Ref = "s.yaml"
	_, err := p.Load(t.Context(), []deckfile.Source{other})
	must(t, err)
	_, text := bundleOf(t, p, file, false)
	contains(t, text, "name: first")
}

func TestAReportLeavesWhatLoadReturnsAlone(t *testing.T) {
	p, file, gathers := countingDeck(t)
	before := loadAll(t, p, file)
	_, text := bundleOf(t, p, file, true)
	testenv.Equal(t, gathers.Load(), 1)
	lacks(t, text, "very-secret-word", "chart-default", "from-values")
	for _, loaded := range [][]Source{before, loadAll(t, p, file)} {
		c, err := loaded[1].Release.Chart()
		must(t, err)
		contains(t, fmt.Sprint(loaded[0].Objects[1].Object, c.Values, loaded[1].Release.Values), "very-secret-word", "chart-default", "from-values")
	}
}

func TestCloseLetsGoOfWhatLoadGathered(t *testing.T) {
	p, file, _ := countingDeck(t)
	loadAll(t, p, file)
	p.Close()
	testenv.Equal(t, len(p.lastLoad.take()), 0)
}
