//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// addresses returns those of some containers, a line for each.
func (u *user) addresses(containers ...string) string {
	u.t.Helper()
	return u.run("docker", append([]string{"inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"}, containers...)...)
}

const restartDeck = `cluster:
  name: e2e-again
  nativeConfig: {agents: 2, hostAliases: [{ip: 192.0.2.7, hostnames: [alias.test]}]}
decks:
  - name: d
    sources:
      - type: inline
        content:
          apiVersion: v1
          kind: Pod
          metadata: {name: bare}
          spec:
            nodeSelector: {kubernetes.io/hostname: k3d-e2e-again-server-0}
            terminationGracePeriodSeconds: 1
            containers: [{name: c, image: "busybox:1.37", command: [sleep, "3600"]}]
`

func TestAClusterSurvivesItsLaterStarts(t *testing.T) {
	const server, agent = "k3d-e2e-again-server-0", "k3d-e2e-again-agent-0"
	all := []string{"k3d-e2e-again-agent-1", agent, server, "k3d-e2e-again-serverlb"}
	nodes := all[:3]
	u := newUser(t)
	dir := u.files(restartDeck)
	u.deck("get", dir, "--wait")
	first, kube := u.addresses(all...), u.kube("", "default")
	pod := kube.Get("pod/bare", "{.metadata.uid}")

	// A stop drains the server. Meanwhile, another container joins the network.
	u.deck("stop", dir)
	u.run("docker", "run", "--detach", "--name", "e2e-again-guest", "--network", "k3d-e2e-again", "busybox:1.37", "sleep", "600")
	t.Cleanup(func() { u.run("docker", "rm", "--force", "e2e-again-guest") })
	lacks(t, u.deck("get", dir, "--wait"), "one after another")
	testenv.Equal(t, u.addresses(all...), first)
	testenv.Equal(t, kube.Get("pod/bare", "{.status.phase}"), "Running")
	lacks(t, kube.Get("pod/bare", "{.metadata.uid}"), pod)

	// After a reboot it is Docker that starts the containers, in any order, and at times without the load balancer.
	u.run("docker", append([]string{"kill"}, all...)...)
	u.run("docker", append([]string{"start"}, nodes...)...)
	starts := func() string {
		return u.run("docker", append([]string{"inspect", "--format", "{{.State.StartedAt}}"}, nodes...)...)
	}
	rebooted := starts()
	contains(t, u.deck("get", dir), "restoring host.k3d.internal")
	testenv.Equal(t, u.addresses(all...), first)
	testenv.Equal(t, starts(), rebooted)
	for _, node := range nodes {
		contains(t, u.run("docker", "exec", node, "cat", "/etc/hosts"), "host.k3d.internal", "192.0.2.7 alias.test")
	}
	testenv.Eventually(t, "CoreDNS has the hosts", func() bool {
		hosts := kube.In("kube-system").Get("configmap/coredns", "{.data.NodeHosts}")
		return strings.Contains(hosts, "host.k3d.internal") && strings.Contains(hosts, "alias.test") && strings.Contains(hosts, "serverlb")
	})
	lacks(t, u.deck("get", dir), "restoring")

	u.run("docker", "exec", server, "sh", "-c", `rm /bin/k3s && printf '#!/bin/sh\necho out of luck\n' > /bin/k3s && chmod +x /bin/k3s`)
	u.run("docker", "kill", server)
	u.run("docker", "start", server)
	contains(t, u.get(dir).Error, "k3s has died in node "+server, "out of luck")
}

func TestNodesKeepAddressesThatWereNeverFixed(t *testing.T) {
	const server, agent = "k3d-e2e-loose-server-0", "k3d-e2e-loose-agent-0"
	u := newUser(t)
	dir := u.files("{cluster: {name: e2e-loose}, decks: [{name: d}]}")
	u.run(binary("k3d"), "cluster", "create", "e2e-loose", "--agents", "1", "--no-lb", "--image", "rancher/k3s:v1.34.3-k3s1")
	first := u.addresses(server, agent)

	// While another container uses the network, that stays as it is.
	u.run("docker", "run", "--detach", "--name", "e2e-loose-guest", "--network", "k3d-e2e-loose", "busybox:1.37", "sleep", "600")
	t.Cleanup(func() { _, _, _ = u.try("docker", "rm", "--force", "e2e-loose-guest") })
	u.deck("stop", dir)
	u.deck("get", dir)
	testenv.Equal(t, u.addresses(server, agent), first)

	u.run("docker", "rm", "--force", "e2e-loose-guest")
	u.run(binary("k3d"), "cluster", "stop", "e2e-loose")
	u.deck("get", dir)
	testenv.Equal(t, u.addresses(server, agent), first)
	testenv.Equal(t, u.run("docker", "inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAMConfig.IPv4Address}}{{end}}", server, agent), first)
}
