package fetch

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestAPackageByItsAddress(t *testing.T) {
	isolate(t)
	for _, name := range []string{"all labelled gzip", "only for Helm", "a package only if accepted", "a password", "a password in the address"} {
		c := repositories[name]
		address, err := url.Parse(c.start(t, "") + "/web-1.0.0.tgz")
		testenv.Must(t, err)
		data, err := new(Fetcher).Package(t.Context(), address, c.access)
		if !bytes.Equal(data, packageOf("1.0.0")) {
			t.Errorf("%s: got %d bytes and the error %v", name, len(data), err)
		}
	}
}

func TestStoredCredentialsGoToTheirRepository(t *testing.T) {
	isolate(t)
	ref := repositories["no password"].start(t, "")
	for stored, works := range map[string]bool{ref: true, ref + "//": true, ref + "x": false, strings.Replace(ref, "http:", "https:", 1): false} {
		text := "repositories: [{name: r, url: '" + stored + "', username: me, password: hunter2}]"
		testenv.Must(t, os.WriteFile(filepath.Join(os.Getenv("HELM_CONFIG_HOME"), "repositories.yaml"), []byte(text), 0o600))
		address, err := url.Parse(ref + "/web-1.0.0.tgz")
		testenv.Must(t, err)
		_, byName := new(Fetcher).Chart(t.Context(), ref, "web", "", Access{})
		_, byAddress := new(Fetcher).Package(t.Context(), address, Access{})
		if (byName == nil) != works || (byAddress == nil) != works {
			t.Errorf("%s: got %v and %v", stored, byName, byAddress)
		}
	}
}

func TestWhereCredentialsMayGo(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://a.test/r https://A.test:443/x": true, "http://a.test:80 http://a.test": true, "http://a.test https://a.test": true,
		"https://a.test oci://a.test/x": true, "https://a.test http://a.test": false, "https://a.test https://a.test:8443": false,
		"https://a.test https://b.a.test": false, "http://a.test https://b.test": false, "https://a.test oci://b.test": false,
	} {
		from, to, _ := strings.Cut(pair, " ")
		owner, _ := url.Parse(from)
		other, _ := url.Parse(to)
		if mayShare(owner, other) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestARedirectThatNeedsTheCredentialsSaysHowToPassThem(t *testing.T) {
	isolate(t)
	_, err := new(Fetcher).Chart(t.Context(), repositories["a redirect, passed on"].start(t, ""), "web", "", login)
	testenv.Contains(t, err, "403", "only with --pass-credentials")
}
