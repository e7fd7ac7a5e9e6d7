package sources

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// withWarnings is summary, followed by a line for each warning.
func withWarnings(t *testing.T, location string, options Options) string {
	t.Helper()
	collecting, warnings := warned()
	options.Warn = collecting.Warn
	result := summary(t, location, options)
	return strings.TrimSpace(result + "\n" + warnings())
}

func recursing(t *testing.T, url string) string {
	return local(t, deckOf("{type: directory, recursive: true, ref: "+url+"}"))
}

func TestAWalkLeavesOutASubmoduleThatItHasNeverHad(t *testing.T) {
	server, url := serveVendored(t)
	addSubmodule(t, server, "outer.git", "private", noCommit, "url = ../private.git")
	addSubmodule(t, server, "outer.git", "nameless", noCommit)
	must(t, os.Symlink("private/folder", filepath.Join(server.Dir, "outer.git", "link")))
	addSubmodule(t, server, "outer.git", "local", noCommit, "url = "+server.Dir)
	dir := recursing(t, url)

	got := withWarnings(t, dir, Options{})
	contains(t, got, "outer inner\n", "//private is left out, with any manifests in it: can't fetch "+server.URL+"/private.git",
		"//nameless is left out", "//local is left out", "pass --trust")
	testenv.Equal(t, strings.Count(got, "\n"), 3)
	contains(t, withWarnings(t, dir, Options{Offline: true}), "outer inner\n", "//private is left out")

	lacks(t, writeLock(t, dir, false), "private.git")
	requests := server.Requests.Load()
	contains(t, withWarnings(t, dir, Options{}), "outer inner\n", "//private is left out, with any manifests in it: deck.lock pins its repository without it")
	testenv.Equal(t, server.Requests.Load(), requests)
}

// serveVendored serves outer.git, which has inner.git at vendor. Both hold one manifest.
func serveVendored(t *testing.T) (server *testenv.Server, url string) {
	t.Setenv("DECK_HOME", t.TempDir())
	server = testenv.Serve(t, "")
	server.Commit(t, "outer.git", configMap("o.yaml", "outer"))
	addSubmodule(t, server, "outer.git", "vendor", server.Commit(t, "inner.git", configMap("i.yaml", "inner")), "url = ../inner.git")
	return server, server.URL + "/outer.git"
}

// Going on without it would prune its objects.
func TestASubmoduleThatWasThereBeforeMustBeFetched(t *testing.T) {
	server, url := serveVendored(t)
	locked, unlocked := recursing(t, url), recursing(t, url)
	writeLock(t, locked, false)
	addSubmodule(t, server, "outer.git", "vendor", server.Commit(t, "inner.git", configMap("i.yaml", "later")))
	server.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/inner.git") && requirePassword(w, r)
	}
	contains(t, summary(t, unlocked, Options{}), "//vendor: can't fetch")
	must(t, ClearCache())
	contains(t, summary(t, locked, Options{}), "//vendor: can't fetch")
}

func TestALockWithoutSubmodulesGivesWhatItAlwaysDid(t *testing.T) {
	server, url := serveVendored(t)
	dir := local(t, deckOf("{type: directory, ref: "+url+"}"))
	writeLock(t, dir, false)
	testenv.Write(t, dir, "-- deck.yaml --\n"+deckOf("{type: directory, recursive: true, ref: "+url+"}"))
	dropSubmoduleRecords(t)
	contains(t, withWarnings(t, dir, Options{}), "outer\n", "//vendor is left out", "Run deck lock to add it")
	contains(t, withWarnings(t, dir, Options{Offline: true, IgnoreLock: true}), "outer\n", "//vendor is left out")
	testenv.Equal(t, server.Clones.Load(), 1)
	must(t, ClearCache())
	contains(t, withWarnings(t, dir, Options{}), "outer\n", "//vendor is left out")

	contains(t, writeLock(t, dir, false), "inner.git")
	testenv.Equal(t, withWarnings(t, dir, Options{Offline: true}), "outer inner")
}
