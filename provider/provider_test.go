package provider

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/deckfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fromBlock(t *testing.T, block string, options Options) *Provider {
	t.Helper()
	file, err := deckfile.Parse("deck.yaml", []byte("decks: [{name: d}]\ncluster: "+block), deckfile.Options{})
	must(t, err)
	p, err := New(file.Cluster, options)
	must(t, err)
	return p
}

func TestBuiltInVersionsAreTheModules(t *testing.T) {
	modules, err := os.ReadFile("../go.mod")
	must(t, err)
	for _, line := range []string{"k3d/v5 v" + k3dVersion + "\n", "sigs.k8s.io/kind v" + kindVersion + "\n"} {
		if !strings.Contains(string(modules), line) {
			t.Errorf("go.mod lacks %s", line)
		}
	}
}

func TestK3dConfigOfEachVersion(t *testing.T) {
	t.Setenv("AGENTS", "2")
	for _, version := range k3dAPIVersions {
		p := fromBlock(t, "\n  nativeConfig:\n    apiVersion: "+version+"\n    kind: Simple\n    agents: $AGENTS\n    token: t\n    ports: [{port: '8080-8081:80-81', nodeFilters: [loadbalancer]}]", Options{DefaultName: "My Deck"})
		simple := p.driver.(*k3dDriver).simple
		if got := fmt.Sprint(p.Name, simple.Servers, simple.Agents, simple.ClusterToken, simple.Image, p.native.ports); got != "my-deck1 2trancher/k3s:v1.34.3-k3s1[{ 8080 tcp} { 8081 tcp}]" {
			t.Errorf("%s: %s", version, got)
		}
	}
}

func TestInstancesGetNamesAndPortsOfTheirOwn(t *testing.T) {
	long := strings.Repeat("a", 30)
	one, two := fromBlock(t, "{name: "+long+"}", Options{Instance: "pr-1"}), fromBlock(t, "{name: "+long+"}", Options{Instance: "pr-2"})
	if one.Name == two.Name || len(one.Name) > maxName {
		t.Errorf("got %s and %s", one.Name, two.Name)
	}
	p := fromBlock(t, "{provider: kind, nativeConfig: {nodes: [{extraPortMappings: [{hostPort: 8080, containerPort: 80}], extraMounts: [{hostPath: data}]}]}}", Options{Instance: "a", Dir: "/env"})
	picker := &portPicker{}
	defer picker.release()
	moved, err := p.moveForInstance(t.Context(), picker)
	must(t, err)
	config, _, err := p.driver.(*kindDriver).placed(moved)
	must(t, err)
	if node := config.Nodes[0]; node.ExtraPortMappings[0].HostPort < firstFreePort || node.ExtraMounts[0].HostPath != filepath.FromSlash("/env/data") {
		t.Errorf("got %+v", node)
	}
}

func TestConcurrentMergesIntoSeveralKubeconfigs(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "link"), filepath.Join(dir, "second")
	must(t, os.WriteFile(filepath.Join(dir, "real"), nil, 0o644))
	must(t, os.Symlink("real", first))
	const untouched = "# mine\napiVersion: v1\nkind: Config\ncurrent-context: production\n"
	must(t, os.WriteFile(second, []byte(untouched), 0o644))
	t.Setenv("KUBECONFIG", first+string(filepath.ListSeparator)+second)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint("k3d-", i)
			must(t, mergeKubeconfig(t.Context(), &clientcmdapi.Config{CurrentContext: name, Contexts: map[string]*clientcmdapi.Context{name: {Cluster: name}}}, true))
		})
	}
	group.Wait()
	merged, err := clientcmd.LoadFromFile(filepath.Join(dir, "real"))
	must(t, err)
	info, _ := os.Stat(first)
	if other, _ := os.ReadFile(second); len(merged.Contexts) != 8 || string(other) != untouched || info.Mode().Perm() != 0o600 {
		t.Errorf("got %d contexts, mode %v, and %q", len(merged.Contexts), info.Mode(), other)
	}
}

func TestBareLetsNobodyInWithoutACertificate(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "config"))
	p := fromBlock(t, "{provider: bare}", Options{})
	_, err := p.Up(t.Context())
	must(t, err)
	defer func() { must(t, p.Delete(t.Context())) }()
	ports := p.driver.(*bareDriver).ports()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, url := range []string{address(ports.Etcd) + "/version", address(ports.EtcdPeer) + "/version", address(ports.API) + "/api/v1/secrets"} {
		if response, err := client.Get(url); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				t.Errorf("%s answers anyone", url)
			}
		}
	}
}

// What a release has stored must open in every later one.
func TestARecordOfFormat1StillOpens(t *testing.T) {
	const stored = `{"formatVersion":1,"made":true,"origin":"o","instance":"i","created":"2026-01-02T03:04:05Z","expires":"2026-01-03T03:04:05Z","config":"c","movedPorts":{"8080":20001},"images":{"a":"b"}}`
	r, err := decodeRecord("c", []byte(stored))
	must(t, err)
	if string(r.encode()) != stored {
		t.Errorf("got %s", r.encode())
	}
	if _, err := decodeRecord("c", []byte(`{"formatVersion":2}`)); err == nil {
		t.Error("a later format was accepted")
	}
}
