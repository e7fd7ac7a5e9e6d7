package testenv

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"
)

// Server serves a folder over HTTP, and the git repositories in it with git's own server.
type Server struct {
	*httptest.Server
	Dir      string
	Requests atomic.Int64
	// Clones counts the packs that git has sent.
	Clones atomic.Int64
	// Intercept, if set, sees each request first, and reports whether it has answered.
	Intercept func(http.ResponseWriter, *http.Request) bool
}

// Serve starts a server on the files of a txtar archive.
func Serve(t testing.TB, archive string) *Server {
	t.Helper()
	s := &Server{Dir: Write(t, t.TempDir(), archive)}
	git, err := exec.LookPath("git")
	Must(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		switch {
		case s.Intercept != nil && s.Intercept(w, r):
		case strings.Contains(r.URL.Path, ".git/"):
			if strings.HasSuffix(r.URL.Path, "/info/refs") {
				s.Clones.Add(1)
			}
			backend.ServeHTTP(w, r)
		default:
			http.FileServer(http.Dir(s.Dir)).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// Git runs git in a folder and returns what it prints.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes an archive into one of the server's repositories, which it makes if needed, and returns the commit.
func (s *Server) Commit(t testing.TB, repository, archive string) string {
	t.Helper()
	dir := filepath.Join(s.Dir, repository)
	Must(t, os.MkdirAll(dir, 0o755))
	Write(t, dir, archive)
	Git(t, dir, "init", "--quiet", "--initial-branch=main")
	Git(t, dir, "add", "--all")
	Git(t, dir, "commit", "--quiet", "--message=change")
	return Git(t, dir, "rev-parse", "HEAD")
}

// Publish packages a chart into the server's chart repository at /charts, and returns the package's path.
func (s *Server) Publish(t testing.TB, archive string) string {
	t.Helper()
	loaded, err := loader.LoadDir(Write(t, t.TempDir(), archive))
	Must(t, err)
	dir := filepath.Join(s.Dir, "charts")
	path, err := chartutil.Save(loaded, dir)
	Must(t, err)
	index, err := repo.IndexDirectory(dir, "")
	Must(t, err)
	Must(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o644))
	return path
}
