//go:build e2e

package e2e

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/getdeck/deck/internal/testenv"
)

const lifeCycleDeck = `cluster:
  provider: k3d
  minVersion: 4.0.0
  name: E2E Life
  nativeConfig:
    apiVersion: k3d.io/v1alpha2
    kind: Simple
    agents: 1
    image: rancher/k3s:v1.22.9-k3s1
    ports:
      - {port: "18080:80", nodeFilters: [loadbalancer]}
      - {port: "18053:30053/UDP", nodeFilters: ["agent[0]"]}
decks:
  - name: d
    namespace: shop
    sources:
      - {name: store, type: file, ref: DEMO/store.yaml, waitFor: deployment/store, sleep: 3s}
      - {type: inline, dependsOn: [], content: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {greeting: from a pod}}}
      - {name: web, type: helm, ref: DEMO/web, dependsOn: store}
`

func TestTheLifeOfACluster(t *testing.T) {
	other := sharedUser(t)
	u := newUser(t)
	volumes := u.run("docker", "volume", "ls", "-q")
	dir := u.files(strings.ReplaceAll(lifeCycleDeck, "DEMO", binary("../examples/demo")))

	taken, err := net.Listen("tcp", ":18080")
	must(t, err)
	contains(t, u.get(dir).Error, "host port 18080/tcp is taken")
	must(t, taken.Close())

	contains(t, u.deck("get", dir, "--wait"), "k3d-e2e-life", "18080 -> 80", "18053 -> 30053/udp", "http://localhost:18080/")
	contains(t, page("http://localhost:18080"), "from a pod")
	kube := u.kube("", "shop")
	testenv.Equal(t, kube.Get("nodes", "{.items[*].metadata.name}"), "k3d-e2e-life-agent-0 k3d-e2e-life-server-0")
	moment := func(ref, path string) time.Time {
		at, err := time.Parse(time.RFC3339, kube.Get(ref, path))
		must(t, err)
		return at
	}
	storeReady := moment("deployment/store", `{.status.conditions[?(@.type=="Available")].lastTransitionTime}`)
	if web := moment("service/web", "{.metadata.creationTimestamp}"); web.Sub(storeReady) < 3*time.Second || moment("configmap/settings", "{.metadata.creationTimestamp}").After(storeReady) {
		t.Errorf("the store was ready at %s, and its dependent made at %s", storeReady, web)
	}
	if _, err := exec.LookPath("helm"); err == nil {
		contains(t, u.run("helm", "list", "-n", "shop"), "web", "deployed")
		u.run("helm", "upgrade", "-n", "shop", "web", binary("../examples/demo/web"), "--set", "unused=1")
	}

	// From here on, each run finds the current context pointing at another cluster.
	pointAway := func() {
		config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: []string{other.kubeconfig, u.kubeconfig}}).Load()
		must(t, err)
		must(t, clientcmd.WriteToFile(*config, u.kubeconfig))
	}
	pointAway()
	contains(t, u.deck("get", dir, "--wait"), "using k3d cluster")
	u.deck("stop", dir)
	contains(t, u.deck("ps"), "stopped")
	pointAway()
	contains(t, u.deck("get", dir, "--wait"), "starting k3d cluster")
	awaitPage(t, "http://localhost:18080", "from a pod")
	testenv.Equal(t, other.kube("", "shop").Has("namespace/shop"), false)

	testenv.Write(t, dir, strings.NewReplacer("DEMO", binary("../examples/demo"), "agents: 1", "agents: 2").Replace(lifeCycleDeck))
	contains(t, u.deck("get", dir, "--only", "inline"), "--recreate")
	contains(t, u.get(dir, "--recreate").Error, "nothing was done")

	u.deck("remove", "--cluster", dir)
	testenv.Equal(t, len(u.traces("e2e-life")), 0)
	testenv.Equal(t, u.run("docker", "volume", "ls", "-q"), volumes)
}

const fullConfig = `cluster:
  name: e2e-same
  nativeConfig:
    apiVersion: k3d.io/v1alpha5
    kind: Simple
    agents: 1
    hostAliases: [{ip: 192.0.2.7, hostnames: [alias.test]}]
    files: [{source: note.txt, destination: /etc/note.txt}]
    volumes: [{volume: "./shared:/shared", nodeFilters: [all]}]
    registries:
      create: {name: e2e-same-registry, host: 127.0.0.1}
      config: registries.yaml
decks: [{name: d}]
-- note.txt --
a note
-- shared/file --
mounted
-- registries.yaml --
mirrors: {mine.test: {endpoint: ["http://mirror.test"]}}
`

func TestAQuickStartMakesTheClusterThatK3dMakes(t *testing.T) {
	u := newUser(t)
	dir := u.files(fullConfig)
	check := func() {
		t.Helper()
		for _, node := range []string{"k3d-e2e-same-server-0", "k3d-e2e-same-agent-0"} {
			contains(t, u.run("docker", "exec", node, "cat", "/etc/hosts", "/etc/note.txt", "/shared/file", "/etc/rancher/k3s/registries.yaml"),
				"192.0.2.7 alias.test", "host.k3d.internal", "a note", "mounted", "mine.test", "e2e-same-registry:5000")
		}
		kube := u.kube("", "kube-system")
		testenv.Eventually(t, "CoreDNS has the hosts", func() bool {
			hosts := kube.Get("configmap/coredns", "{.data.NodeHosts}")
			return strings.Contains(hosts, "host.k3d.internal") && strings.Contains(hosts, "alias.test") && strings.Contains(hosts, "e2e-same-registry") && strings.Contains(hosts, "serverlb")
		})
		testenv.Equal(t, kube.In("kube-public").Has("configmap/local-registry-hosting"), true)
	}
	lacks(t, u.deck("get", dir), "one after another")
	check()
	server := u.run("docker", "inspect", "--format", "{{.Config.Cmd}} {{.Config.Env}} {{.Config.Labels}}", "k3d-e2e-same-server-0")
	for _, ofSeveralServers := range []string{"--cluster-init", "K3S_URL", "k3d.server.init"} {
		lacks(t, server, ofSeveralServers)
	}
	u.run(binary("k3d"), "cluster", "stop", "e2e-same")
	u.run(binary("k3d"), "cluster", "start", "e2e-same")
	check()

	u.environment = append(u.environment, "DECK_K3D_SEQUENTIAL=1")
	contains(t, u.deck("get", dir, "--recreate", "-y", "--debug"), "k3d: Starting agents")
	check()
	u.run(binary("k3d"), "cluster", "delete", "e2e-same")
	testenv.Equal(t, len(u.traces("e2e-same")), 0)
}

func TestCreationCanBeCutShortAnywhere(t *testing.T) {
	u := newUser(t)
	dir := u.files("{cluster: {name: e2e-killed}, decks: [{name: d, sources: [{type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}]}]}")
	cutAt := func(text string, signal os.Signal) int {
		command := u.command(t.Context(), binary("deck"), "get", dir, "--debug")
		stderr, err := command.StderrPipe()
		must(t, err)
		must(t, command.Start())
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if signal != nil && strings.Contains(lines.Text(), text) {
				must(t, command.Process.Signal(signal))
				signal = nil
			}
		}
		_ = command.Wait()
		return command.ProcessState.ExitCode()
	}
	for _, text := range []string{"Created network", "Starting cluster"} {
		testenv.Equal(t, cutAt(text, os.Interrupt), 130)
		testenv.Equal(t, len(u.traces("e2e-killed")), 0)
	}
	for _, text := range []string{"Created network", "Creating node", "Creating LoadBalancer", "Starting node", "Injecting records"} {
		testenv.Equal(t, cutAt(text, syscall.SIGKILL), -1)
	}
	u.deck("get", dir)
	u.deck("stop", dir)
	testenv.Equal(t, cutAt("Starting cluster", syscall.SIGKILL), -1)
	contains(t, u.deck("get", dir), "starting k3d cluster")
	testenv.Equal(t, u.kube("", "default").Has("configmap/c"), true)
	u.deck("remove", "--cluster", dir)
	testenv.Equal(t, len(u.traces("e2e-killed")), 0)
}

func TestAClusterThatDeckDidNotMakeIsUsedButNotDeletedUnasked(t *testing.T) {
	u := newUser(t)
	dir := u.files("{cluster: {name: e2e-theirs}, decks: [{name: d}]}")
	u.run(binary("k3d"), "cluster", "create", "e2e-theirs", "--no-lb", "--image", "rancher/k3s:v1.34.3-k3s1")
	contains(t, u.deck("get", dir, "--ttl", "1ms"), "using k3d cluster", "--ttl is ignored")
	lacks(t, u.deck("ps")+u.deck("gc"), "e2e-theirs")
	_, said, err := u.try(binary("deck"), "remove", "--cluster", dir)
	contains(t, said, "deck didn't make cluster e2e-theirs")
	contains(t, err, "exit status 2")
}

func TestKindGetsAsFarAsItsImage(t *testing.T) {
	u := newUser(t)
	dir := u.files("{cluster: {provider: kind, name: e2e-kind, nativeConfig: {nodes: [{role: control-plane, image: 'localhost:1/node:v1'}]}}, decks: [{name: d}]}")
	contains(t, u.get(dir).Error, "can't pull the image localhost:1/node:v1")
	testenv.Equal(t, len(u.traces("e2e-kind")), 0)
}
