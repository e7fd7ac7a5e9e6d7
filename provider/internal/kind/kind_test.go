package kind

import (
	"path/filepath"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnInstanceGetsPortsOfItsOwnAndMountsFromTheDeckfile(t *testing.T) {
	var document yaml.Node
	must(t, yaml.Unmarshal([]byte("{nodes: [{extraPortMappings: [{hostPort: 8080, containerPort: 80}], extraMounts: [{hostPath: data}]}]}"), &document))
	checker := &driver.Checker{Root: document.Content[0]}
	spec := driver.Spec{Name: "c", Instance: "a", Dir: "/env", Config: ReadConfig(checker, driver.Log{})}
	if len(checker.Errors) > 0 {
		t.Fatal(checker.Errors)
	}
	picker := &driver.PortPicker{}
	defer picker.Release()
	moved, err := docker.ReservePorts(t.Context(), spec, picker)
	must(t, err)
	config, _, err := New(spec).(*Driver).adaptedConfig(moved)
	must(t, err)
	node := config.Nodes[0]
	if node.ExtraPortMappings[0].HostPort < driver.FirstFreePort || node.ExtraMounts[0].HostPath != filepath.FromSlash("/env/data") {
		t.Errorf("got %+v", node)
	}
}
