package sources

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// remoteDeck returns a deck with a source of each remote kind. publish moves them all to a version.
func remoteDeck(t *testing.T) (server *testenv.Server, dir string, publish func(version string)) {
	t.Setenv("DECK_HOME", t.TempDir())
	server, latest := testenv.Serve(t, ""), ""
	server.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/latest/") {
			http.Redirect(w, r, "/releases/download/"+latest+"/m.yaml", http.StatusFound)
		} else if version, ok := strings.CutPrefix(r.URL.Path, "/releases/download/"); ok {
			http.Redirect(w, r, "/signed/"+version+"?sig=expires", http.StatusFound)
		}
		return strings.HasPrefix(r.URL.Path, "/releases/")
	}
	publish = func(version string) {
		latest = version
		testenv.Write(t, server.Dir, configMap("signed/"+version+"/m.yaml", "release"+version))
		server.Commit(t, "r.git", configMap("m.yaml", "git"+version))
		server.Publish(t, chartOf("", "web", version+".0.0", ""))
	}
	publish("1")
	return server, local(t, deckOf("{type: file, ref: "+server.URL+"/releases/latest/download/m.yaml}",
		"{type: file, ref: "+server.URL+"/r.git, path: m.yaml}", "{type: helm, ref: "+server.URL+"/charts, chart: web}")), publish
}

func writeLock(t *testing.T, dir string, update bool) string {
	t.Helper()
	p, file := open(t, dir, Options{IgnoreLock: update})
	result, err := p.WriteLock(t.Context(), file)
	must(t, err)
	text, err := os.ReadFile(result.Path)
	must(t, err)
	return string(text)
}

func TestALockHoldsUntilItIsUpdated(t *testing.T) {
	const first = "release1 git1 web@1.0.0"
	server, dir, publish := remoteDeck(t)
	lock := writeLock(t, dir, false)
	contains(t, lock, "formatVersion: 1", "resolved: "+server.URL+"/releases/download/1/m.yaml", "version: 1.0.0", "commit: ")
	lacks(t, lock, "sig=")

	publish("2")
	server.Requests.Store(0)
	testenv.Equal(t, load(t, dir, Options{}), first)
	testenv.Equal(t, writeLock(t, dir, false), lock)
	testenv.Equal(t, server.Requests.Load(), 0)

	must(t, ClearCache())
	testenv.Equal(t, strings.Count(load(t, dir, Options{Offline: true}), "isn't in the cache"), 3)
	testenv.Equal(t, server.Requests.Load(), 0)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { testenv.Equal(t, load(t, dir, Options{}), first) })
	}
	group.Wait()

	// A damaged cache is fetched again, and content that has changed is refused.
	cached, _ := filepath.Glob(filepath.Join(fetch.CacheDir(), "v1", "content", "*"))
	for _, path := range cached {
		must(t, os.WriteFile(path, []byte("damaged"), 0o600))
	}
	testenv.Equal(t, load(t, dir, Options{}), first)
	must(t, ClearCache())
	testenv.Write(t, server.Dir, configMap("signed/1/m.yaml", "swapped"))
	contains(t, load(t, dir, Options{}), "/releases/latest/download/m.yaml no longer matches deck.lock", "--update")

	writeLock(t, dir, true)
	testenv.Equal(t, load(t, dir, Options{}), "release2 git2 web@2.0.0")
}

func TestALockHoldsForTheDeckfilesOwnRepository(t *testing.T) {
	server := testenv.Serve(t, "")
	url := server.URL + "/r.git"
	server.Commit(t, "r.git", deckOf("{type: file, ref: "+url+", path: m.yaml}")+configMap("m.yaml", "pinned"))
	writeLock(t, filepath.Join(server.Dir, "r.git", "deck.yaml"), false)
	server.Commit(t, "r.git", configMap("m.yaml", "later"))
	testenv.Equal(t, load(t, url, Options{}), "pinned")
}

// writeBundle returns the path of a new bundle, and the text of all its files.
func writeBundle(t *testing.T, dir string, report bool) (path, text string) {
	t.Helper()
	p, file := open(t, dir, Options{})
	options := BundleOptions{File: file, Deck: &file.Decks[0]}
	if report {
		options.Report = func(replaced []string) map[string]string {
			return map[string]string{"report.md": "log: connecting with very-secret-word\n" + strings.Join(replaced, "\n")}
		}
	}
	var out bytes.Buffer
	must(t, p.WriteBundle(t.Context(), &out, options))
	files, err := archive.Read(out.Bytes(), archive.InMemory())
	must(t, err)
	for _, f := range files {
		text += f.Name + "\n" + string(f.Data)
	}
	path = filepath.Join(t.TempDir(), "bundle.tgz")
	must(t, os.WriteFile(path, out.Bytes(), 0o600))
	return path, text
}

func TestABundleNeedsNothingElse(t *testing.T) {
	server, dir, _ := remoteDeck(t)
	deck, err := os.ReadFile(filepath.Join(dir, "deck.yaml"))
	must(t, err)
	testenv.Write(t, dir, string(deck)+"  - {type: kustomize, ref: k}\n  - {type: helm, ref: app, valueFiles: v.yaml}\n-- v.yaml --\na: 1\n"+
		"-- k/kustomization.yaml --\nresources: ['"+server.URL+"/signed/1/m.yaml']\n"+
		chartOf("app/", "app", "1.0.0", "dependencies: [{name: web, repository: '"+server.URL+"/charts'}]"))
	want := load(t, dir, Options{})
	path, text := writeBundle(t, dir, false)
	contains(t, text, "deck.lock", "commit: ")
	server.Close()
	must(t, os.RemoveAll(dir))
	t.Setenv("DECK_HOME", t.TempDir())
	testenv.Equal(t, load(t, path, Options{}), want)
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
	got := load(t, path, Options{})
	contains(t, got, "missing.yaml doesn't exist")
	testenv.Equal(t, strings.Count(got, "source "), 1)
}

// What a release has written must open in every later one.
func TestStoredFormatsStillOpen(t *testing.T) {
	testenv.Equal(t, load(t, "testdata/bundle-v1.tgz", Options{}), `a c@1.0.0 {"k":"v"}`)
	text, err := os.ReadFile("testdata/lock-v1.yaml")
	must(t, err)
	pins, err := fetch.ParseLock("deck.lock", text)
	must(t, err)
	again, _ := fetch.FormatLock(pins)
	testenv.Equal(t, string(again), string(text))
	_, err = fetch.ParseLock("deck.lock", []byte("formatVersion: 2\nnew: 1"))
	contains(t, err, "Upgrade deck")
}

func FuzzBundle(f *testing.F) {
	stored, err := os.ReadFile("testdata/bundle-v1.tgz")
	must(f, err)
	files, err := archive.Read(stored, archive.InMemory())
	must(f, err)
	index := files[len(files)-1].Data
	f.Add(stored, index)
	f.Fuzz(func(t *testing.T, raw, index []byte) {
		// Random bytes seldom get past gzip's checksum, so the index is also tried within a sound archive.
		var sound bytes.Buffer
		w := archive.NewWriter(&sound)
		for _, file := range append(files[:len(files)-1:len(files)-1], archive.File{Name: indexName, Data: index}) {
			must(t, w.Add(file))
		}
		must(t, w.Close())
		for _, data := range [][]byte{raw, sound.Bytes()} {
			if b, err := readBundle(data); err == nil && fetch.Digest(b.files[b.Deckfile.Path]) != b.Deckfile.Digest {
				t.Error("a Deckfile that doesn't match its digest was accepted")
			}
		}
	})
}
