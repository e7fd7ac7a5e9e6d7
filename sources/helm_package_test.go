package sources

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
)

func TestPackagesThatHelmDidNotMakeButReads(t *testing.T) {
	chartfile := []byte("{apiVersion: v2, name: web, version: 1.0.0}")
	for name, test := range map[string]struct {
		files   []archive.File
		padding int
	}{
		"a dot for a folder": {files: []archive.File{{Name: "./Chart.yaml", Data: chartfile}}},
		"litter in charts":   {files: []archive.File{{Name: "web/Chart.yaml", Data: chartfile}, {Name: "web/charts/._db-1.0.0.tgz", Data: []byte("x")}}},
		"zeros at the end":   {files: []archive.File{{Name: "web/Chart.yaml", Data: chartfile}}, padding: 512},
	} {
		t.Run(name, func(t *testing.T) {
			var out bytes.Buffer
			w := archive.NewWriter(&out)
			for _, file := range test.files {
				must(t, w.Add(file))
			}
			must(t, w.Close())
			dir := local(t, deckOf("{type: helm, ref: web.tgz}"))
			path := filepath.Join(dir, "web.tgz")
			must(t, os.WriteFile(path, append(out.Bytes(), make([]byte, test.padding)...), 0o600))
			_, err := loader.Load(path)
			must(t, err)
			testenv.Equal(t, summary(t, dir, Options{}), "web@1.0.0")
		})
	}
}

func TestAPackagesAddressTakesTheFlagsOfARepository(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Publish(t, chartOf("", "web", "1.0.0", ""))
	server.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Encoding", "gzip")
		return requirePassword(w, r)
	}
	dir := local(t, deckOf("{type: helm, ref: "+server.URL+"/charts/web-1.0.0.tgz, helmArgs: [--username me --password hunter2]}"))
	lock := writeLock(t, dir, false)
	contains(t, lock, "url: "+server.URL+"/charts/web-1.0.0.tgz")
	lacks(t, lock, "hunter2")
	testenv.Equal(t, summary(t, dir, Options{Offline: true}), "web@1.0.0")
}
