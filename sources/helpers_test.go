package sources

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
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

// summary returns the names of a deck's objects, and each chart's version with its dependencies and values, or the error.
func summary(t *testing.T, location string, options Options) string {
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

func requirePassword(w http.ResponseWriter, r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	if password != "hunter2" {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	return password != "hunter2"
}

// remoteDeck returns a deck with a source of each remote kind. publish moves them all to a version.
func remoteDeck(t *testing.T) (server *testenv.Server, dir string, publish func(version string)) {
	t.Setenv("DECK_HOME", t.TempDir())
	server = testenv.Serve(t, "")
	latest := ""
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

// writeBundle returns the path of a new bundle, and the text of all its files.
func writeBundle(t *testing.T, dir string, report bool) (path, text string) {
	t.Helper()
	p, file := open(t, dir, Options{})
	return bundleOf(t, p, file, report)
}

func bundleOf(t *testing.T, p *Project, file *deckfile.Deckfile, report bool) (path, text string) {
	t.Helper()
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
