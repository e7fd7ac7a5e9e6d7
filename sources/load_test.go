package sources

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestLocalRefs(t *testing.T) {
	t.Setenv("HOME", local(t, configMap("h.yaml", "home")))
	dir := local(t, deckOf("{type: file, ref: é x/a.yaml}", "{type: directory, ref: ./k/}", "{type: directory, ref: k, recursive: true}",
		"{type: file, ref: ~/h.yaml}", `{type: file, ref: 'k\b.yml'}`, "{type: directory, ref: .}")+
		configMap("é x/a.yaml", "a")+configMap("k/b.yml", "b")+configMap("k/in/c.json", "c")+configMap("k/.hidden.yaml", "no")+configMap("k/notes.txt", "no")+configMap("z.yaml", "z"))
	testenv.Equal(t, summary(t, dir, Options{}), "a b b c home b z")

	dir = local(t, deckOf("{type: file, ref: db.yml}", "{type: file, ref: empty.yaml}")+configMap("db.yaml", "a")+"-- empty.yaml --\n# nothing\n")
	contains(t, summary(t, dir, Options{}), `deck.yaml:4:5: source "db": `, "db.yml doesn't exist (but db.yaml does)", "empty.yaml is empty")
}

func TestADeckfileByURLResolvesRefsBesideItself(t *testing.T) {
	server := testenv.Serve(t, "-- env/deckfile.yaml --\n"+deckOf("{type: file, ref: a.yaml}", "{type: file, ref: ../b c.yaml}")+configMap("env/a.yaml", "a")+configMap("b c.yaml", "b"))
	for _, location := range []string{"/env/deckfile.yaml", "/env/"} {
		testenv.Equal(t, summary(t, server.URL+location, Options{}), "a b")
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
	testenv.Equal(t, summary(t, dir, Options{})+" "+summary(t, bundle, Options{}), "alpha beta alpha beta")
}

func TestGit(t *testing.T) {
	server := testenv.Serve(t, "")
	first := server.Commit(t, "r.git", deckOf("{type: file, ref: k/a.yaml}")+configMap("k/a.yaml", "old"))
	testenv.Git(t, filepath.Join(server.Dir, "r.git"), "tag", "-a", "-m", "v1", "v1")
	server.Commit(t, "r.git", configMap("k/a.yaml", "new")+chartOf("c/", "c", "1.0.0", ""))
	url := server.URL + "/r.git"

	dir := local(t, deckOf("{type: file, ref: "+url+", path: k/a.yaml}", "{type: directory, ref: "+url+", path: k, targetRevision: HEAD}", "{type: helm, ref: "+url+", path: c}"))
	testenv.Equal(t, summary(t, dir, Options{}), "new new c@1.0.0")
	testenv.Equal(t, server.Clones.Load(), 1)
	for _, revision := range []string{"v1", first, first[:8]} {
		testenv.Equal(t, summary(t, url+"#"+revision, Options{}), "old")
	}
	contains(t, summary(t, local(t, deckOf("{type: file, ref: "+url+", targetRevision: nope}")), Options{}), "can't fetch "+url+" at nope")

	// The user's own ssh command and credential helper are used.
	t.Setenv("GIT_SSH_COMMAND", `sh -c 'cd "`+server.Dir+`" && exec sh -c "$2"' ssh`)
	t.Setenv("GIT_SSH_VARIANT", "simple")
	testenv.Equal(t, summary(t, "git@example.test:r.git#main", Options{}), "new")
	server.Intercept = requirePassword
	_, err := Open(t.Context(), url, Options{})
	contains(t, err, "can't fetch")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(local(t, "-- config --\n[credential]\nhelper = \"!f() { echo username=me; echo password=hunter2; }; f\"\n"), "config"))
	testenv.Equal(t, summary(t, url, Options{}), "new")
}

func TestKustomizeKeepsTheAuthorsOrderAndFetchesRemoteBases(t *testing.T) {
	server := testenv.Serve(t, configMap("u.yaml", "url"))
	server.Commit(t, "r.git", "-- base/kustomization.yaml --\nresources: [g.yaml]\n"+configMap("base/g.yaml", "git"))
	dir := local(t, deckOf("{type: kustomize, ref: k}", "{type: kustomize, ref: '"+server.URL+"/r.git//base?ref=main'}")+configMap("k/z.yaml", "z")+
		"-- k/n.yaml --\n{apiVersion: v1, kind: Namespace, metadata: {name: ns}}\n"+
		"-- k/kustomization.yaml --\nnamePrefix: p-\nresources: [z.yaml, n.yaml, '"+server.URL+"/u.yaml', '"+server.URL+"/r.git//base?ref=main']\n")
	testenv.Equal(t, summary(t, dir, Options{}), "p-z ns p-url p-git git")
	server.Close()
	testenv.Equal(t, summary(t, dir, Options{Offline: true}), "p-z ns p-url p-git git")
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
	testenv.Equal(t, summary(t, dir, Options{}), `c@1.0.0 {"password":"in-the-clear"} decrypted`)
	contains(t, summary(t, filepath.Join(dir, "other.yaml"), Options{}), "Add helmPlugins: [secrets]")

	path, text := writeBundle(t, dir, true)
	contains(t, text, "ENC[AES256_GCM")
	lacks(t, text, "in-the-clear")
	contains(t, summary(t, path, Options{}), "pass --trust")
	contains(t, summary(t, path, Options{Trust: true}), "in-the-clear")
	t.Setenv("SOPS_AGE_KEY_FILE", os.DevNull)
	contains(t, summary(t, dir, Options{}), "sops can't decrypt")
}

func TestAStrangersDeckfileStaysInItsTree(t *testing.T) {
	outside := local(t, configMap("private.yaml", "private")+chartOf("c/", "private", "1.0.0", ""))
	private := filepath.Join(outside, "private.yaml")
	server := testenv.Serve(t, "")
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
		contains(t, summary(t, location, Options{}), "outside the files that were fetched")
		lacks(t, summary(t, location, Options{Trust: true}), "source ")

		p, file := open(t, location, Options{})
		list := p.Reaches(file.Decks, nil)
		p.Agree()
		if _, err := p.Load(t.Context(), file.Decks[0].Sources); (len(list) == 1) != test.listed || (err == nil) != test.listed {
			t.Errorf("%s: listed %v, and after agreeing got %v", test.source, list, err)
		}
	}
	testenv.Write(t, server.Dir, deckOf("{type: file, ref: 'file://"+private+"'}", "{type: file, ref: "+server.Dir+"/r0.git}"))
	testenv.Equal(t, strings.Count(summary(t, server.URL+"/deck.yaml", Options{}), "outside the files"), 2)
}
