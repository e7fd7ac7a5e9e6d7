package provider

import (
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
)

const (
	gatewayCRD = "{kind: CustomResourceDefinition, spec: {group: gateway.networking.k8s.io}}"
	webService = "{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: LoadBalancer, ports: [{port: 443}]}}"
)

// collisionsOf returns the warnings about one object in a cluster, given the lines of its block.
func collisionsOf(t *testing.T, block, manifest string) string {
	t.Helper()
	file, err := deckfile.Parse("deck.yaml", []byte("decks: [{name: d}]\ncluster:\n  name: c\n  "+block+"\n"), deckfile.Options{})
	must(t, err)
	p, err := New(file.Cluster, Options{})
	must(t, err)
	var o unstructured.Unstructured
	must(t, yaml.Unmarshal([]byte(manifest), &o.Object))
	return strings.Join(p.Collisions([]*unstructured.Unstructured{&o}), "\n")
}

func TestWhatCollidesWithK3s(t *testing.T) {
	const crds, ports = "CRDs, and so does k3s's Traefik", "needs port 80 or 443"
	args := func(list string) string {
		return "nativeConfig: {agents: 1, options: {k3s: {extraArgs: [" + list + "]}}}"
	}
	onServers := func(arg string) string { return "{arg: '" + arg + "', nodeFilters: ['server:*']}," }
	for _, c := range []struct{ name, block, object, want string }{
		{"the Gateway API", "", gatewayCRD, crds},
		{"another CRD", "", "{kind: CustomResourceDefinition, spec: {group: example.test}}", ""},
		{"before k3s had it", "nativeConfig: {image: 'rancher/k3s:v1.31.5-k3s1'}", gatewayCRD, ""},
		{"a channel", "nativeConfig: {image: +v1.31}", gatewayCRD, ""},
		{"no version", "nativeConfig: {image: 'rancher/k3s:latest'}", gatewayCRD, crds},
		{"apart from Traefik", "nativeConfig: {image: 'rancher/k3s:v1.37.0-k3s1'}", gatewayCRD, "--disable=gateway-api-crd"},
		{"a LoadBalancer", "", webService, "Service edge " + ports},
		{"on another port", "", strings.Replace(webService, "443", "8443", 1), ""},
		{"over UDP", "", strings.Replace(webService, "443", "443, protocol: UDP", 1), ""},
		{"of another class", "", strings.Replace(webService, "type:", "loadBalancerClass: other, type:", 1), ""},
		{"a NodePort", "", strings.Replace(webService, "LoadBalancer", "NodePort", 1), ""},
		{"a host port", "", "{kind: DaemonSet, spec: {template: {spec: {containers: [{ports: [{hostPort: 80}]}]}}}}", ports},
		{"the host's network", "", "{kind: Pod, spec: {hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]}}", ports},
		{"a pod's own port", "", "{kind: Pod, spec: {containers: [{ports: [{containerPort: 80}]}]}}", ""},
		{"nonsense", "", "{kind: Pod, spec: {containers: [1, {ports: x}]}}", ""},
		{"kind", "provider: kind", webService, ""},
		{"disabled in a list", args(onServers("--disable=metrics-server,traefik")), gatewayCRD, ""},
		{"disabled in two words", args(onServers("--disable") + onServers("traefik")), webService, ""},
		{"disabled on agents only", args("{arg: --disable=traefik, nodeFilters: ['agent:*']}"), webService, ports},
		{"no load balancer of k3s's", args(onServers("--disable=servicelb")), webService, ""},
		{"a mounted config", "nativeConfig: {volumes: [{volume: '/k3s.yaml:/etc/rancher/k3s/config.yaml', nodeFilters: [all]}]}", webService, ""},
		{"a config that disables it", `nativeConfig: {files: [{source: "disable: traefik\n", destination: /etc/rancher/k3s/config.yaml}]}`, webService, ""},
		{"a config that doesn't", `nativeConfig: {files: [{source: "debug: true\n", destination: /etc/rancher/k3s/config.yaml}]}`, webService, ports},
	} {
		if got := collisionsOf(t, c.block, c.object); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}

func TestTheAdvisedLineDisablesTraefik(t *testing.T) {
	const native = "nativeConfig:\n    kind: Simple\n    apiVersion: k3d.io/"
	const options = "\n    options:\n      k3s:\n        "
	for _, c := range []struct{ block, place string }{
		{"provider: k3d", "cluster"},
		{native + "v1alpha2", "nativeConfig"},
		{native + "v1alpha3", "nativeConfig"},
		{native + "v1alpha4", "nativeConfig"},
		{native + "v1alpha5\n    options:\n      k3d: {wait: true}", "nativeConfig.options"},
		{native + "v1alpha2" + options + "extraServerArgs:\n          - --debug", "nativeConfig.options.k3s.extraServerArgs"},
		{native + "v1alpha5" + options + "extraArgs:\n          - {arg: --debug, nodeFilters: [all]}", "nativeConfig.options.k3s.extraArgs"},
	} {
		warning := collisionsOf(t, c.block, webService)
		_, line, found := strings.Cut(warning, "add this line under "+c.place+":\n")
		if !found {
			t.Fatalf("%s: got %q", c.block, warning)
		}
		depth := 0
		if c.place != "cluster" {
			depth = len(strings.Split(c.place, "."))
		}
		if left := collisionsOf(t, c.block+"\n"+strings.Repeat("  ", depth)+line, webService); left != "" {
			t.Errorf("after adding %q: %s", line, left)
		}
	}
}
