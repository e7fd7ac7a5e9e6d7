package sources

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// What a release has written must open in every later one.
func TestStoredFormatsStillOpen(t *testing.T) {
	testenv.Equal(t, summary(t, "testdata/bundle-v1.tgz", Options{}), `a c@1.0.0 {"k":"v"}`)
	withImages, err := Open(t.Context(), "testdata/bundle-v2.tgz", Options{})
	must(t, err)
	defer withImages.Close()
	testenv.Equal(t, len(withImages.Carried().Images), 2)
	must(t, withImages.Carried().Check(t.Context()))
	for _, name := range []string{"testdata/lock-v1.yaml", "testdata/lock-v2.yaml"} {
		text, err := os.ReadFile(name)
		must(t, err)
		lock, err := fetch.ParseLock("deck.lock", text)
		must(t, err)
		again, _ := fetch.FormatLock(lock)
		testenv.Equal(t, string(again), string(text))
	}
	_, err = fetch.ParseLock("deck.lock", []byte("formatVersion: 3\nnew: 1"))
	contains(t, err, "Upgrade deck")
}

// What the deck in testdata/dd28af1 installs. A chart's digest is stored in the cluster, and must not change either.
const (
	storedDeck        = `from-url from-git web@1.0.0 {"motd":"hello\n","password":"from-values","token":"from-a-variable"} local inline`
	storedChartDigest = "sha256:0e8078c3b6cd193b8256f5843df3a4abca022e712a4296856ea44f273c464253"
)

// enterStoredDeck works in a copy of testdata/dd28af1, with its cache.
func enterStoredDeck(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/dd28af1")))
	t.Setenv("DECK_HOME", filepath.Join(dir, "home"))
	t.Chdir(filepath.Join(dir, "deck"))
}

func TestAStoredLockOpensWithItsCache(t *testing.T) {
	enterStoredDeck(t)
	offline := Options{Offline: true, Warn: func(message string) { t.Error(message) }}
	testenv.Equal(t, summary(t, ".", offline), storedDeck)

	p, file := open(t, ".", offline)
	testenv.Equal(t, loadAll(t, p, file)[2].Release.Digest, storedChartDigest)
	result, err := p.WriteLock(t.Context(), file)
	must(t, err)
	testenv.Equal(t, result, LockResult{Path: "deck.lock", Pins: 3, Changed: false})

	// Without the lock, the cache's index says what each request last gave.
	testenv.Equal(t, summary(t, ".", Options{Offline: true, IgnoreLock: true}), storedDeck)
}

func TestAStoredBundleAndReportOpen(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	redacted := strings.NewReplacer("from-a-variable", "redacted2x", "from-values", "redacted3x").Replace(storedDeck)
	for name, want := range map[string]string{DefaultBundleName: storedDeck, DefaultReportName: redacted} {
		path := filepath.Join("testdata", "dd28af1", name)
		testenv.Equal(t, summary(t, path, Options{Offline: true}), want)
		p, file := open(t, path, Options{Offline: true})
		testenv.Equal(t, p.Deck, "shop")
		testenv.Equal(t, p.IsReport, name == DefaultReportName)
		testenv.Equal(t, loadAll(t, p, file)[2].Release.Digest, storedChartDigest)
	}
}

func TestAStoredBundleKeepsEachEntryOfHelmArgsWhole(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	const path = "testdata/dd28af1/helm-args-bundle.tgz"
	const several = `c@1.0.0 {"a":"1 -f x.yaml","b":"'one two'","c":"1 --version 2.0.0","d":"1 --set-file e=x.yaml"} `
	const want = several + several + `c@1.0.0 {"b":"'one two'","cmd":"echo -n hi"} c@1.0.0 {"from":"c-chart","text":"--set b='one two'"} ` +
		`c@1.0.0 {"from":"c-chart","x":1} lib@1.0.0 top@1.0.0 outer`
	contains(t, withWarnings(t, path, Options{Offline: true}), want+"\n", "took each entry of helmArgs for one flag")
	again, _ := writeBundle(t, path, false)
	testenv.Equal(t, withWarnings(t, again, Options{Offline: true}), want)
}

// The files within are compared, since gzip's output may change with the version of Go.
func TestBundlesAndReportsAreStillWrittenAlike(t *testing.T) {
	enterStoredDeck(t)
	for _, name := range []string{DefaultBundleName, DefaultReportName} {
		stored, err := os.ReadFile(filepath.Join("..", name))
		must(t, err)
		want, err := archive.Read(stored, archive.InMemory())
		must(t, err)

		p, file := open(t, ".", Options{Offline: true})
		options := BundleOptions{File: file, Deck: &file.Decks[0], Rendered: loadAll(t, p, file)[3].Objects}
		if name == DefaultReportName {
			options.Report = func([]string) map[string]string { return map[string]string{want[0].Name: string(want[0].Data)} }
		}
		var out bytes.Buffer
		must(t, p.WriteBundle(t.Context(), &out, options))
		got, err := archive.Read(out.Bytes(), archive.InMemory())
		must(t, err)
		// The one field that has been added, which a released deck ignores.
		index := &got[slices.IndexFunc(got, archive.Named("bundle.json"))]
		before, after, found := bytes.Cut(index.Data, []byte(",\n  \"defaults\": [\n    \"apiToken\"\n  ]"))
		testenv.Equal(t, found, true)
		index.Data = slices.Concat(before, after)
		testenv.Equal(t, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}
