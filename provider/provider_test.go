package provider

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/k3d"
	"github.com/getdeck/deck/provider/internal/kind"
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

// isolate gives a test a home and a kubeconfig of its own, and returns the path of that kubeconfig.
func isolate(t *testing.T) string {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	t.Setenv("DECK_HOME", t.TempDir())
	t.Setenv("KUBECONFIG", kubeconfig)
	return kubeconfig
}

func TestBuiltInVersionsAreTheModules(t *testing.T) {
	modules, err := os.ReadFile("../go.mod")
	must(t, err)
	for _, line := range []string{"k3d/v5 v" + k3d.Version + "\n", "sigs.k8s.io/kind v" + kind.Version + "\n"} {
		if !strings.Contains(string(modules), line) {
			t.Errorf("go.mod lacks %s", line)
		}
	}
}

func TestAClusterIsNamedAfterItsDeck(t *testing.T) {
	p := fromBlock(t, "{nativeConfig: {agents: 2}}", Options{DefaultName: "My Deck"})
	if p.Name != "my-deck" {
		t.Errorf("got %s", p.Name)
	}
}

func TestInstancesGetNamesOfTheirOwn(t *testing.T) {
	block := "{name: " + strings.Repeat("a", 30) + "}"
	one := fromBlock(t, block, Options{Instance: "pr-1"})
	two := fromBlock(t, block, Options{Instance: "pr-2"})
	if one.Name == two.Name || len(one.Name) > driver.MaxName {
		t.Errorf("got %s and %s", one.Name, two.Name)
	}
}

func TestAConfigForAnotherProviderOnlyNamesTheClusterAndItsPorts(t *testing.T) {
	const block = "{nativeConfig: {metadata: {name: shop}, ports: [{port: '8080:80', nodeFilters: [loadbalancer]}], network: mine}}"
	p := fromBlock(t, block, Options{Provider: "kind"})
	got := fmt.Sprint(p.Name, p.Reaches(), p.config.Ports, p.describe(driver.Status{}).HostPorts)
	if got != "shop[] [] map[8080:0]" {
		t.Errorf("got %s", got)
	}
}

func TestAnUnregisteredProviderIsRefused(t *testing.T) {
	_, fromOptions := New(nil, Options{Provider: "k3s"})
	_, fromDeckfile := New(&deckfile.Cluster{Provider: "k3s"}, Options{})
	for _, err := range []error{fromOptions, fromDeckfile} {
		text := fmt.Sprint(err)
		if !strings.HasPrefix(text, `there is no provider "k3s". Use k3d, kind, bare`) || !strings.HasSuffix(text, " or kubectlctx") {
			t.Errorf("got %s", text)
		}
	}
}

func TestADeckfileCanNameEveryRegisteredProvider(t *testing.T) {
	for _, d := range registry {
		fromBlock(t, "{provider: "+d.name+"}", Options{})
		if (d.newDriver == nil) != (d.list == nil) {
			t.Errorf("%s needs both newDriver and list, or neither", d.name)
		}
	}
}

func TestProvidersCanBeMadeAtOnce(t *testing.T) {
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			debug := func(message string) { t.Log(message) } // panics if it is called after the test
			fromBlock(t, "{nativeConfig: {apiVersion: k3d.io/v1alpha2, agents: 1}}", Options{Debug: debug})
		})
	}
}
