//go:build e2e

package e2e

import (
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestAClusterThatHasLostContainersIsKept(t *testing.T) {
	u := newUser(t)
	dir := u.files(`cluster:
  name: e2e-lost
  nativeConfig: {apiVersion: k3d.io/v1alpha5, kind: Simple, agents: 2, volumes: [{volume: "k3d-e2e-lost-data:/data", nodeFilters: ["agent:0"]}]}
decks: [{name: d}]
`)
	lose := func(container string) { u.run("docker", "rm", "--force", "--volumes", "k3d-e2e-lost-"+container) }
	u.deck("get", dir)
	lacks(t, u.traces("e2e-lost"), "creating")

	lose("agent-1")
	contains(t, u.deck("get", dir), "has lost k3d-e2e-lost-agent-1, and goes on")
	lose("serverlb")
	contains(t, u.get(dir).Error, "has lost its load balancer", "k3d-e2e-lost-server-0 and k3d-e2e-lost-agent-0", "--recreate")
	contains(t, u.deck("stop", dir), "Stopped what is left of cluster e2e-lost", "--recreate")
	lose("server-0")
	contains(t, u.get(dir).Error, "has lost its server", "k3d-e2e-lost-agent-0")
	contains(t, u.deck("ps"), "incomplete", dir)
	lose("agent-0")
	contains(t, u.get(dir).Error, "has lost all of its nodes", "the volume k3d-e2e-lost-data")

	contains(t, u.get(dir, "--recreate").Error, "nothing was done")
	u.deck("remove", "--cluster", "-y", dir)
	testenv.Equal(t, len(u.traces("e2e-lost")), 0)
}
