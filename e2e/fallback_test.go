//go:build e2e

package e2e

import (
	"bufio"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestAFailedQuickStartGetsASecondTry(t *testing.T) {
	u := newUser(t)
	dir := u.files("{cluster: {name: e2e-fallback}, decks: [{name: d, sources: [{type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}]}]}")
	// In a quick start, the server is running by the time k3d first logs that it starts the cluster.
	getKillingTheServerOnce := func() string {
		command := u.command(t.Context(), binary("deck"), "get", dir, "--debug")
		stderr, err := command.StderrPipe()
		must(t, err)
		must(t, command.Start())
		var progress strings.Builder
		killed := false
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			progress.WriteString(lines.Text() + "\n")
			if !killed && strings.Contains(lines.Text(), "Starting cluster") {
				u.run("docker", "kill", "k3d-e2e-fallback-server-0")
				killed = true
			}
		}
		if err := command.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &progress)
		}
		return progress.String()
	}
	contains(t, getKillingTheServerOnce(), "creating k3d cluster", "one after another")
	u.deck("stop", dir)
	contains(t, getKillingTheServerOnce(), "starting k3d cluster", "one after another")
	testenv.Equal(t, u.kube("", "default").Has("configmap/c"), true)
	u.deck("remove", "--cluster", dir)
	testenv.Equal(t, len(u.traces("e2e-fallback")), 0)
}
