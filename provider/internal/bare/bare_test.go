package bare

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/getdeck/deck/provider/internal/driver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBareLetsNobodyInWithoutACertificate(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	d := &Driver{driver.Spec{Name: "c"}}
	defer func() { must(t, d.Remove(t.Context())) }()
	_, err := d.Create(t.Context())
	must(t, err)
	ports := d.ports()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, url := range []string{address(ports.Etcd) + "/version", address(ports.EtcdPeer) + "/version", address(ports.API) + "/api/v1/secrets"} {
		response, err := client.Get(url)
		if err != nil {
			continue
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK {
			t.Errorf("%s answers anyone", url)
		}
	}
}

func TestThePortsThatAReleaseStoredStillOpen(t *testing.T) {
	t.Setenv("DECK_HOME", "../../testdata/dd28af1")
	d := &Driver{driver.Spec{Name: "shop-pr-1"}}
	ports := d.ports()
	if ports != (portSet{FormatVersion: 1, API: 20107, Etcd: 25973, EtcdPeer: 28387}) {
		t.Errorf("got %+v", ports)
	}
	stored, err := os.ReadFile(d.path("ports.json"))
	must(t, err)
	if encoded, _ := json.Marshal(ports); !bytes.Equal(encoded, stored) {
		t.Errorf("got %s", encoded)
	}
}
