package sources

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/fetch"
)

// noCommit is in no repository.
var noCommit = strings.Repeat("1", 40)

// addSubmodule commits a submodule to a repository of the server. Each setting is a line of its section in .gitmodules.
func addSubmodule(t *testing.T, server *testenv.Server, repository, path, commit string, settings ...string) string {
	t.Helper()
	dir := filepath.Join(server.Dir, repository)
	must(t, os.MkdirAll(filepath.Join(dir, path), 0o755))
	testenv.Git(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
	old, _ := os.ReadFile(filepath.Join(dir, ".gitmodules"))
	return server.Commit(t, repository, fmt.Sprintf("-- .gitmodules --\n%s[submodule \"a.%s\"]\npath = %[2]s\n%s\n", old, path, strings.Join(settings, "\n")))
}

// serveSubmodules serves outer.git, which has inner.git at vendor, which has deep.git at k/deep. Both have moved on since.
func serveSubmodules(t *testing.T, outerFiles string) (server *testenv.Server, url string) {
	t.Setenv("DECK_HOME", t.TempDir())
	server = testenv.Serve(t, "")
	deep := server.Commit(t, "deep.git", configMap("d.yaml", "deep"))
	server.Commit(t, "inner.git", configMap("k/i.yaml", "inner")+chartOf("c/", "sub", "1.0.0", "")+"-- v.yaml --\nfrom: inner\n"+
		"-- base/kustomization.yaml --\nresources: [../k/deep/d.yaml]\n-- part/kustomization.yaml --\n{kind: Component, namePrefix: p-}\n"+
		"-- env/deck.yaml --\n"+deckOf("{type: directory, ref: ../k, recursive: true}"))
	inner := addSubmodule(t, server, "inner.git", "k/deep", deep, "url = "+server.URL+"/deep.git")
	server.Commit(t, "deep.git", configMap("d.yaml", "later"))
	server.Commit(t, "inner.git", configMap("k/i.yaml", "later"))
	server.Commit(t, "outer.git", outerFiles+configMap("k/o.yaml", "outer"))
	addSubmodule(t, server, "outer.git", "vendor", inner, "url = ../inner.git")
	return server, server.URL + "/outer.git"
}

func TestEveryTypeOfSourceReadsSubmodules(t *testing.T) {
	server, url := serveSubmodules(t, deckOf("{type: file, ref: vendor/k/deep/d.yaml}")+chartOf("c/", "top", "1.0.0", "dependencies: [{name: sub, repository: 'file://../vendor/c'}]")+
		"-- overlay/kustomization.yaml --\n{resources: [../k/o.yaml], components: [../vendor/part]}\n"+configMap("links/a.yaml", "a"))
	must(t, os.Symlink("../vendor/k", filepath.Join(server.Dir, "outer.git", "links", "folder")))
	must(t, os.Symlink("../vendor/k/i.yaml", filepath.Join(server.Dir, "outer.git", "k", "z.yaml")))
	server.Commit(t, "outer.git", "")
	for source, want := range map[string]string{
		"type: file, path: vendor/k/i.yaml":                   "inner",
		"type: directory, path: vendor/k, recursive: true":    "deep inner",
		"type: directory, path: links, recursive: true":       "a deep inner",
		"type: directory, path: k":                            "outer inner",
		"type: helm, path: vendor/c":                          "sub@1.0.0",
		"type: helm, path: c, valueFiles: [../vendor/v.yaml]": `sub@1.0.0 top@1.0.0 {"from":"inner"}`,
		"type: kustomize, path: vendor/base":                  "deep",
		"type: kustomize, path: overlay":                      "p-outer",
	} {
		testenv.Equal(t, summary(t, local(t, deckOf("{ref: "+url+", "+source+"}")), Options{}), want)
	}
	dir := local(t, deckOf("{type: kustomize, ref: k}")+"-- k/kustomization.yaml --\nresources: ['"+url+"//vendor/base?ref=main']\n")
	testenv.Equal(t, summary(t, dir, Options{}), "deep")
	testenv.Equal(t, summary(t, url, Options{}), "deep")
	testenv.Equal(t, summary(t, url+"//vendor/env", Options{}), "deep inner")
}

func TestTheLockTheCacheAndABundleCoverSubmodules(t *testing.T) {
	server, url := serveSubmodules(t, "")
	source := "{type: directory, ref: " + url + ", path: vendor/k, recursive: true, name: %s}"
	dir := local(t, deckOf(fmt.Sprintf(source, "a"), fmt.Sprintf(source, "b")))
	const want = "deep inner deep inner"
	contains(t, writeLock(t, dir, false), "inner.git", "deep.git")
	testenv.Equal(t, server.Clones.Load(), 3)
	addSubmodule(t, server, "outer.git", "vendor", testenv.Git(t, filepath.Join(server.Dir, "inner.git"), "rev-parse", "HEAD"))

	quiet := Options{Warn: func(message string) { t.Error(message) }}
	testenv.Equal(t, summary(t, dir, quiet), want)
	testenv.Equal(t, summary(t, dir, Options{Offline: true, IgnoreLock: true}), want)
	bundle, _ := writeBundle(t, dir, false)
	testenv.Equal(t, server.Clones.Load(), 3)

	// Git's first protocol serves no commit by name unless it is a branch's tip.
	must(t, ClearCache())
	testenv.Equal(t, summary(t, bundle, Options{Offline: true}), want)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(local(t, "-- config --\n[protocol]\nversion = 0\n"), "config"))
	testenv.Equal(t, summary(t, dir, quiet), want)
	contains(t, summary(t, dir, Options{IgnoreLock: true}), "deep later")
}

func TestASubmoduleMattersOnlyIfItIsRead(t *testing.T) {
	server, url := serveSubmodules(t, configMap("a/a.yaml", "a")+configMap("b/b.yaml", "b")+configMap("c/c.yaml", "c"))
	addSubmodule(t, server, "outer.git", "a/private", noCommit, "url = ../private.git")
	addSubmodule(t, server, "outer.git", "b/optional", noCommit, "url = ../private.git", "update = none")
	addSubmodule(t, server, "outer.git", "c/nameless", noCommit)
	addSubmodule(t, server, "outer.git", "unpushed", noCommit, "url = ../inner.git")
	source := func(fields string, options Options) string {
		return summary(t, local(t, deckOf("{type: directory, ref: "+url+", "+fields+"}")), options)
	}
	testenv.Equal(t, source("path: a", Options{}), "a")
	testenv.Equal(t, source("path: b, recursive: true", Options{}), "b")
	testenv.Equal(t, server.Clones.Load(), 2)

	contains(t, source("path: a/private", Options{}), "the submodule "+url+"//a/private: can't fetch "+server.URL+"/private.git")
	contains(t, source("path: b/optional", Options{}), "//b/optional is empty, since .gitmodules gives it update = none")
	contains(t, source("path: c/nameless", Options{}), "//c/nameless: .gitmodules gives it no url")
	contains(t, source("path: unpushed", Options{}), "//unpushed: can't fetch", "has no such commit")
	contains(t, source("path: vendor/k", Options{Offline: true}), "//vendor: "+server.URL+"/inner.git at ", "isn't in the cache")
}

func TestAChartReadsOnlyTheSubmodulesThatItCanSee(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	server := testenv.Serve(t, "")
	server.Commit(t, "c.git", chartOf("", "top", "1.0.0", "")+"-- templates/b.yaml --\n"+`{{ .Files.Glob "boards/*.json" }}`)
	addSubmodule(t, server, "c.git", "charts/sub", server.Commit(t, "sub.git", chartOf("", "sub", "1.0.0", "")), "url = ../sub.git")
	addSubmodule(t, server, "c.git", "boards", server.Commit(t, "boards.git", "-- a.json --\n{}"), "url = ../boards.git")
	addSubmodule(t, server, "c.git", "docs/theme", noCommit, "url = ../private.git")
	dir := local(t, deckOf("{type: helm, ref: "+server.URL+"/c.git}"))
	testenv.Equal(t, summary(t, dir, Options{}), "sub@1.0.0 top@1.0.0")
	_, bundled := writeBundle(t, dir, false)
	contains(t, bundled, "chart/boards/a.json")

	server.Commit(t, "c.git", "-- templates/b.yaml --\n{{ .Files.Get .Values.anything }}")
	contains(t, withWarnings(t, dir, Options{}), "sub@1.0.0 top@1.0.0", "//docs/theme is left out")
}

func TestASubmoduleReachesThisMachineOnlyWithTrust(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(local(t, "-- config --\n[protocol \"file\"]\nallow = always\n"), "config"))
	server := testenv.Serve(t, "")
	private := filepath.Join(server.Dir, "private.git")
	commit := server.Commit(t, "private.git", configMap("p.yaml", "private"))
	must(t, os.MkdirAll(filepath.Join(server.Dir, "links.git"), 0o755))
	must(t, os.Symlink(filepath.Join(private, "p.yaml"), filepath.Join(server.Dir, "links.git", "l.yaml")))
	links := server.Commit(t, "links.git", "")
	server.Commit(t, "r.git", deckOf("{type: directory, ref: path}"))
	addSubmodule(t, server, "r.git", "path", commit, "url = "+private)
	addSubmodule(t, server, "r.git", "url", commit, "url = file://"+private)
	addSubmodule(t, server, "r.git", "link", links, "url = "+server.URL+"/links.git")
	addSubmodule(t, server, "r.git", "helper", commit, "url = ext::true")
	remote := addSubmodule(t, server, "r.git", "beside", commit, "url = ../private.git")
	server.Commit(t, "own.git", configMap("a.yaml", "a"))
	addSubmodule(t, server, "own.git", "remote", remote, "url = "+server.URL+"/r.git")
	onDisk := filepath.Join(server.Dir, "r.git")
	deck := func(ref, path string) string {
		return local(t, deckOf("{type: directory, ref: "+ref+", path: "+path+"}"))
	}

	// Once it is cached, it is refused all the same.
	for _, location := range []string{
		server.URL + "/r.git", onDisk, deck(server.URL+"/r.git", "url"), deck(server.URL+"/r.git", "link"), deck(filepath.Join(server.Dir, "own.git"), "remote/path"),
	} {
		testenv.Equal(t, summary(t, location, Options{Trust: true}), "private")
		contains(t, summary(t, location, Options{}), "outside the files that were fetched", "--trust")
	}
	contains(t, summary(t, deck(onDisk, "helper"), Options{Trust: true}), "isn't the address of a git repository")

	// A repository on this machine that the user's own Deckfile names is the user's own.
	for _, path := range []string{"path", "url", "beside"} {
		testenv.Equal(t, summary(t, deck(onDisk, path), Options{}), "private")
	}
}

func TestSubmodulesNestOnlySoDeep(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	server := testenv.Serve(t, "")
	commit := server.Commit(t, "r.git", configMap("a.yaml", "a"))
	for range 11 {
		commit = addSubmodule(t, server, "r.git", "in", commit, "url = ../r.git")
	}
	dir := local(t, deckOf("{type: directory, recursive: true, ref: "+filepath.Join(server.Dir, "r.git")+"}"))
	contains(t, summary(t, dir, Options{}), "//in/in/in/in/in/in/in/in/in/in/in: submodules are nested over the limit of 10 deep")
}

// dropSubmoduleRecords makes the cached checkouts what dd28af1 stored: their files and no more.
func dropSubmoduleRecords(t *testing.T) {
	cache := filepath.Join(fetch.CacheDir(), "v1")
	entries, _ := filepath.Glob(filepath.Join(cache, "index", "*"))
	for _, entry := range entries {
		text, err := os.ReadFile(entry)
		must(t, err)
		about, digest, _ := strings.Cut(strings.TrimSpace(string(text)), "content: sha256:")
		packed, err := os.ReadFile(filepath.Join(cache, "content", digest))
		must(t, err)
		dir := t.TempDir()
		var plain bytes.Buffer
		must(t, archive.Extract(bytes.NewReader(packed), dir, archive.OnDisk()))
		must(t, archive.Pack(&plain, dir))
		digest = fetch.Digest(plain.Bytes())
		must(t, os.WriteFile(filepath.Join(cache, "content", strings.TrimPrefix(digest, "sha256:")), plain.Bytes(), 0o600))
		must(t, os.WriteFile(entry, []byte(about+"content: "+digest), 0o600))
	}
}

func TestACheckoutCachedWithoutItsSubmodulesIsFetchedAgainWhenOneIsRead(t *testing.T) {
	server, url := serveSubmodules(t, "")
	dir := local(t, deckOf("{type: directory, ref: "+url+", path: k}")+"-- more.yaml --\n"+deckOf("{type: directory, ref: "+url+", path: vendor/k}"))
	more := filepath.Join(dir, "more.yaml")
	writeLock(t, dir, false)
	dropSubmoduleRecords(t)
	testenv.Equal(t, summary(t, dir, Options{}), "outer")
	contains(t, summary(t, more, Options{Offline: true}), "//vendor: the cached copy of its repository doesn't say", "Run deck lock once")
	testenv.Equal(t, server.Clones.Load(), 1)

	testenv.Equal(t, summary(t, more, Options{}), "inner")
	testenv.Equal(t, summary(t, more, Options{Offline: true}), "inner")
}

func TestOnlySoManySubmodulesAreRead(t *testing.T) {
	server, url := serveVendored(t)
	commit := testenv.Git(t, filepath.Join(server.Dir, "inner.git"), "rev-parse", "HEAD")
	outer := filepath.Join(server.Dir, "outer.git")
	add := []string{"update-index", "--add"}
	declared := "-- .gitmodules --\n"
	for i := range 1000 {
		path := fmt.Sprint("many/", i)
		must(t, os.MkdirAll(filepath.Join(outer, path), 0o755))
		add = append(add, "--cacheinfo", "160000,"+commit+","+path)
		declared += fmt.Sprintf("[submodule %q]\npath = %[1]s\nurl = ../inner.git\n", path)
	}
	testenv.Git(t, outer, add...)
	server.Commit(t, "outer.git", declared)
	testenv.Equal(t, strings.Count(summary(t, recursing(t, url+"//many"), Options{}), "inner"), 1000)
	contains(t, summary(t, recursing(t, url), Options{}), "//vendor: more than the limit of 1000 submodules")
}
