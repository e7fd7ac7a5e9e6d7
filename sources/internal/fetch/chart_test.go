package fetch

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	ociserver "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/sources/internal/archive"
)

// packageOf returns the chart web at a version.
func packageOf(version string) []byte {
	var out bytes.Buffer
	w := archive.NewWriter(&out)
	_ = w.Add(archive.File{Name: "web/Chart.yaml", Data: []byte("{apiVersion: v2, name: web, version: '" + version + "'}")}) // a buffer takes all
	_ = w.Close()
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a buffer takes all
	_ = w.Close()
	return out.Bytes()
}

// indexOf lists versions of web, each at web-VERSION.tgz.
func indexOf(versions ...string) string {
	var entries []string
	for _, version := range versions {
		entries = append(entries, fmt.Sprintf("{name: web, version: '%s', urls: [web-%[1]s.tgz]}", version))
	}
	return indexWith(entries...)
}

func indexWith(entries ...string) string {
	return "apiVersion: v1\nentries: {web: [" + strings.Join(entries, ", ") + "]}\n"
}

func indexAt(urls string) string {
	return indexWith("{name: web, version: 1.0.0, urls: [" + urls + "]}")
}

// repository is a server's behaviour, and what a user asks of it. In its texts, $OWN is its address, $OTHER is that of
// a second server on another port, and $OCI is that of a registry.
type repository struct {
	// path is where the index is, and defaults to /r. files is where the packages are, and defaults to path.
	path, files string
	// ref defaults to $OWN and path, and index to one of version 1.0.0.
	ref, index, version string
	access              Access
	// answer, if set, is given each request with the file that it names, and returns what to send, or nil once it has answered.
	answer answer
	// want is the version that deck gets, and defaults to 1.0.0. helm is Helm's, where that is another.
	want, helm string
}

type answer func(w http.ResponseWriter, r *http.Request, file []byte, other string) []byte

const nothing = "nothing"

func isPackage(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, ".tgz") }

func only(allowed func(*http.Request) bool) answer {
	return func(w http.ResponseWriter, r *http.Request, file []byte, _ string) []byte {
		if allowed(r) {
			return file
		}
		w.WriteHeader(http.StatusForbidden)
		return nil
	}
}

func encoded(change func(r *http.Request, file []byte) []byte) answer {
	return func(w http.ResponseWriter, r *http.Request, file []byte, _ string) []byte {
		if changed := change(r, file); changed != nil {
			w.Header().Set("Content-Encoding", "gzip")
			return changed
		}
		return file
	}
}

// moved redirects each package to the other server, and then answers as next does.
func moved(next answer) answer {
	return func(w http.ResponseWriter, r *http.Request, file []byte, other string) []byte {
		if isPackage(r) && "http://"+r.Host != other {
			http.Redirect(w, r, other+r.URL.Path, http.StatusFound)
			return nil
		}
		return next(w, r, file, other)
	}
}

func hasPassword(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	return password == "hunter2"
}

var (
	login     = Access{Username: "me", Password: "hunter2"}
	passLogin = Access{Username: "me", Password: "hunter2", PassCredentials: true}
	// passwordStays demands the password for the index, and refuses it for a package.
	passwordStays = only(func(r *http.Request) bool { return hasPassword(r) != isPackage(r) })
)

var repositories = map[string]repository{
	"plain": {},

	"all labelled gzip": {answer: encoded(func(_ *http.Request, file []byte) []byte { return file })},
	"compressed on request": {answer: encoded(func(r *http.Request, file []byte) []byte {
		if r.Header.Get("Accept-Encoding") != "gzip" {
			return nil
		}
		return zipped(file)
	})},
	"always compressed": {answer: encoded(func(_ *http.Request, file []byte) []byte { return zipped(file) }), helm: nothing},
	"only for Helm":     {answer: only(func(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "Helm/3.") })},
	"a package only if accepted": {
		answer: only(func(r *http.Request) bool {
			return strings.Contains(r.Header.Get("Accept"), "application/octet-stream") == isPackage(r)
		}),
	},
	"a package of another type": {helm: nothing, answer: func(w http.ResponseWriter, r *http.Request, file []byte, _ string) []byte {
		if r.Header.Get("Accept") != "" {
			w.WriteHeader(http.StatusNotAcceptable)
			return nil
		}
		return file
	}},

	"at the top":           {path: "/", ref: "$OWN"},
	"a trailing slash":     {ref: "$OWN/r/"},
	"an escaped slash":     {path: "/projects/a%2Fb/r"},
	"a double slash":       {path: "//r"},
	"a stray slash":        {ref: "$OWN//r", helm: nothing},
	"a query":              {ref: "$OWN/r?sig=a%3D/", answer: only(func(r *http.Request) bool { return r.URL.RawQuery == "sig=a%3D/" })},
	"two queries":          {ref: "$OWN/r/?sig=a", index: indexAt("'web-1.0.0.tgz?v=1'"), answer: only(func(r *http.Request) bool { return r.URL.RawQuery == "sig=a" })},
	"the package's query":  {index: indexAt("'web-1.0.0.tgz?v=1'"), answer: only(func(r *http.Request) bool { return isPackage(r) == r.URL.Query().Has("v") }), helm: nothing},
	"a folder above":       {index: indexAt("../files/web-1.0.0.tgz"), files: "/files"},
	"from the top":         {index: indexAt("/files/web-1.0.0.tgz"), files: "/files"},
	"from the top, joined": {index: indexAt("/web-1.0.0.tgz"), helm: nothing}, // helm dependency update reads it
	"an escaped folder":    {index: indexAt("a%2Fb/web-1.0.0.tgz"), files: "/r/a%2Fb"},
	"a space":              {index: indexAt("a b/web-1.0.0.tgz"), files: "/r/a%20b"},
	"several addresses":    {index: indexAt("$OTHER/r/web-1.0.0.tgz, gone.tgz")},
	"a mirror":             {index: indexAt("gone.tgz, $OTHER/r/web-1.0.0.tgz"), helm: nothing},
	"no address":           {index: indexAt(""), want: nothing},

	"a password":                      {access: login, answer: only(hasPassword)},
	"a password in the address":       {ref: "http://me:hunter2@$HOST/r", answer: only(hasPassword)},
	"no password":                     {answer: only(hasPassword), want: nothing},
	"a package elsewhere":             {index: indexAt("$OTHER/r/web-1.0.0.tgz"), access: login, answer: passwordStays},
	"a package elsewhere, passed on":  {index: indexAt("$OTHER/r/web-1.0.0.tgz"), access: passLogin, answer: only(hasPassword)},
	"a redirect":                      {answer: moved(only(func(*http.Request) bool { return true }))},
	"a redirect, passed on":           {access: passLogin, answer: moved(only(hasPassword))},
	"a redirect that gets no secrets": {access: login, answer: moved(passwordStays), helm: nothing},
	"a query that stays": {
		ref: "$OWN/r?sig=a", index: indexAt("//$OTHERHOST/r/web-1.0.0.tgz"), helm: nothing,
		answer: only(func(r *http.Request) bool { return r.URL.Query().Has("sig") != isPackage(r) }),
	},

	"JSON": {index: `{"apiVersion": "v1", "entries": {"web": [` + "\n\t" +
		`{"Name": "web", "description": "\ud83d\ude00", "version": "0.1.0", "version": "1.0.0", "URLs": [".\/web-1.0.0.tgz"]}]}}`},
	"capitals":           {index: "apiVersion: v1\nEntries: {web: [{Name: web, Version: 1.0.0, URLs: [web-1.0.0.tgz]}], Web: []}"},
	"a byte order mark":  {index: "\ufeff" + indexOf("1.0.0")},
	"an unknown field":   {index: indexOf("1.0.0") + "more: 1\n", helm: nothing},
	"a wrong digest":     {index: indexWith("{name: web, version: 1.0.0, digest: abc, urls: [web-1.0.0.tgz]}")},
	"twin dependencies":  {index: indexWith("{name: web, version: 1.0.0, dependencies: [{name: a}, {name: a}], urls: [web-1.0.0.tgz]}")},
	"only invalid":       {index: indexWith("{version: 1.0.0, urls: [web-1.0.0.tgz]}"), helm: nothing},
	"the newest is lost": {index: indexWith("{name: web, version: 2.0.0}", "{name: web, version: 1.0.0, urls: [web-1.0.0.tgz]}"), helm: nothing},
	"invalid entries": {index: indexWith("null", "{}", "{name: web, version: latest, urls: [a]}", "{version: 5.0.0, urls: [a]}",
		"{name: web, version: 4.0.0, type: other, urls: [a]}", "{name: web, version: 3.0.0, maintainers: [null], urls: [a]}",
		"{name: web, version: 2.0.0, dependencies: [{name: a, alias: a.b}], urls: [a]}", "{name: web, version: 1.0.0, urls: [web-1.0.0.tgz]}")},
	"empty":   {index: "\n", want: nothing},
	"no YAML": {index: "<html>", want: nothing},

	"the highest release":  {index: indexOf("1.9.0", "2.0.0-rc.1", "1.10.0"), want: "1.10.0"},
	"a prerelease":         {index: indexOf("1.0.0", "2.0.0-rc.1"), version: ">0.0.0-0", want: "2.0.0-rc.1"},
	"only prereleases":     {index: indexOf("2.0.0-rc.1"), want: nothing},
	"a v in the index":     {index: indexOf("v1.0.0", "v1.1.0"), version: "1.0.0", want: "v1.0.0"},
	"a v in the request":   {version: "v1.0.0"},
	"two numbers":          {index: indexOf("1.2.0", "1.2.5", "1.3.0"), version: "1.2", want: "1.2.5"},
	"a build":              {index: indexOf("1.0.0+a", "1.0.0+b"), version: "1.0.0+b", want: "1.0.0+b"},
	"any build":            {index: indexOf("1.0.0+a", "1.0.0+b"), version: "1.0.0", want: "1.0.0+a"},
	"a range with a space": {index: indexOf("1.0.0", "2.0.0"), version: ">=1.0 <2.0"},

	"a registry in the index":     {index: indexAt("'oci://$OCI/web:1.0.0'")},
	"one without a tag":           {index: indexAt("'oci://$OCI/web'"), version: "1.0.0"},
	"a registry":                  {ref: "oci://$OCI", want: "1.2.5+b"},
	"a tag with a build":          {ref: "oci://$OCI", version: "1.2.5+b", want: "1.2.5+b"},
	"a tag with a v":              {ref: "oci://$OCI", version: "v0.9.0", want: "v0.9.0"},
	"a tag of two numbers":        {ref: "oci://$OCI", version: "1.2", want: "1.2"},
	"two numbers that are no tag": {ref: "oci://$OCI", version: "1.0", helm: nothing},
	"no such tag":                 {ref: "oci://$OCI", version: "3.0.0", want: nothing},
}

// start serves the repository on two ports, and returns its ref.
func (c repository) start(t *testing.T, oci string) string {
	var expand *strings.Replacer
	handler := func(w http.ResponseWriter, r *http.Request) {
		folder := strings.TrimSuffix(cmp.Or(c.path, "/r"), "/")
		asked, _, _ := strings.Cut(r.RequestURI, "?")
		var file []byte
		if version, ok := strings.CutPrefix(asked, cmp.Or(c.files, folder)+"/web-"); ok {
			file = packageOf(strings.TrimSuffix(version, ".tgz"))
		} else if asked == folder+"/index.yaml" {
			file = []byte(expand.Replace(cmp.Or(c.index, indexOf("1.0.0"))))
		} else {
			http.NotFound(w, r)
			return
		}
		if c.answer != nil {
			file = c.answer(w, r, file, expand.Replace("$OTHER"))
		}
		_, _ = w.Write(file) // the client's result shows a failure
	}
	own, other := serve(t, handler), serve(t, handler)
	host := func(address string) string { return strings.TrimPrefix(address, "http://") }
	expand = strings.NewReplacer("$OWN", own, "$HOST", host(own), "$OTHERHOST", host(other), "$OTHER", other, "$OCI", oci)
	return expand.Replace(cmp.Or(c.ref, "$OWN"+cmp.Or(c.path, "/r")))
}

// withHelm gets the chart as helm install does.
func (c repository) withHelm(ref string, client *registry.Client) ([]byte, error) {
	install := action.NewInstall(&action.Configuration{})
	install.SetRegistryClient(client)
	install.Version = c.version
	install.PlainHTTP = true
	install.Username, install.Password, install.PassCredentialsAll = c.access.Username, c.access.Password, c.access.PassCredentials
	name := ref + "/web"
	if !registry.IsOCI(ref) {
		install.RepoURL, name = ref, "web"
	}
	path, err := install.LocateChart(name, cli.New())
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// serveRegistry returns the address of a registry that holds a few versions of web, and a client for it.
func serveRegistry(t *testing.T) (string, *registry.Client) {
	server := httptest.NewServer(ociserver.New(ociserver.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String() + "/charts"
	client, err := registry.NewClient(registry.ClientOptPlainHTTP())
	testenv.Must(t, err)
	for _, version := range []string{"v0.9.0", "1.0.0", "1.2", "1.2.5+b"} {
		_, err = client.Push(packageOf(version), address+"/web:"+version)
		testenv.Must(t, err)
	}
	return address, client
}

func isolate(t *testing.T) {
	for _, name := range []string{"DECK_HOME", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, t.TempDir())
	}
}

func TestARepositoryGivesWhatItGivesHelm(t *testing.T) {
	isolate(t)
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard) // Helm logs each invalid entry
	oci, client := serveRegistry(t)
	for name, c := range repositories {
		t.Run(name, func(t *testing.T) {
			check := func(who, want string, data []byte, err error) {
				if (err != nil) != (want == nothing) || err == nil && !bytes.Equal(data, packageOf(want)) {
					t.Errorf("%s got %d bytes and the error %v, want %s", who, len(data), err, want)
				}
			}
			ref, want := c.start(t, oci), cmp.Or(c.want, "1.0.0")
			data, err := c.withHelm(ref, client)
			check("Helm", cmp.Or(c.helm, want), data, err)

			fetcher := &Fetcher{}
			data, err = fetcher.Chart(t.Context(), ref, "web", c.version, c.access)
			check("deck", want, data, err)

			t.Setenv("DECK_HOME", t.TempDir())
			data, err = (&Fetcher{Lock: fetcher.Used()}).Chart(t.Context(), ref, "web", c.version, c.access)
			check("deck, with a lock and no cache,", want, data, err)
		})
	}
}
