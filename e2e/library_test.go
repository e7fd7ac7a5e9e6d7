//go:build e2e

package e2e

import (
	"testing"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/decktest"
	"github.com/getdeck/deck/internal/testenv"
)

const sleeper = `decks:
  - name: d
    namespace: app
    sources:
      - type: inline
        content:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: app}
          spec:
            selector: {matchLabels: {app: app}}
            template:
              metadata: {labels: {app: app}}
              spec:
                terminationGracePeriodSeconds: 0
                containers: [{name: c, image: "busybox:1.37", command: [sleep, "3600"]}]
`

func TestParallelTestsEachGetAClusterWithPods(t *testing.T) {
	dir := testenv.Write(t, t.TempDir(), "cluster: {provider: "+providerUnderTest+", name: e2e-go}\n"+sleeper)
	t.Run("all", func(t *testing.T) {
		for _, name := range []string{"one", "two"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				env := decktest.Get(t, deck.Options{Location: dir, Instance: name})
				contains(t, env.Cluster.Name, "e2e-go-"+name)
				testenv.Equal(t, testenv.NewKube(t, env.Config, env.Namespace).Get("pods", "{.items[*].status.phase}"), "Running")
			})
		}
	})
	testenv.Equal(t, len(newUser(t).traces("e2e-go")), 0)
}

// TestTheLifeOfACluster covers k3d, and more of it.
func TestTheLifeOfAKindCluster(t *testing.T) {
	if providerUnderTest != "kind" {
		t.Skip("DECK_TEST_PROVIDER isn't kind")
	}
	u := newUser(t)
	dir := u.files("cluster: {provider: kind, name: e2e-kind-life}\n" + sleeper)
	contains(t, u.deck("get", dir, "--wait"), "creating kind cluster", "kind-e2e-kind-life")
	uid := u.kube("", "app").Get("deployment/app", "{.metadata.uid}")
	u.deck("stop", dir)
	contains(t, u.deck("ps"), "stopped")
	contains(t, u.deck("get", dir, "--wait"), "starting kind cluster")
	testenv.Equal(t, u.kube("", "app").Get("deployment/app", "{.metadata.uid}"), uid)
	u.deck("remove", "--cluster", dir)
	testenv.Equal(t, len(u.traces("e2e-kind-life")), 0)
}
