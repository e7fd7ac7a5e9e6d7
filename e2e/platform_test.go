//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestTeamsShareThePlatformOfTheExample(t *testing.T) {
	u := sharedUser(t)
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("../examples/platform")))
	team := func(name string) string {
		path := filepath.Join(dir, "teams", name, "deck.yaml")
		text, err := os.ReadFile(path)
		testenv.Must(t, err)
		testenv.Must(t, os.WriteFile(path, []byte(strings.Replace(string(text), "cluster:\n  name: company", "cluster: "+sharedCluster(), 1)), 0o600))
		return path
	}
	shop, search := team("shop"), team("search")
	result := u.get(shop, "--wait", "--timeout", "90s")
	if result.Error != "" {
		t.Fatal(result.progress)
	}
	platform := u.kube(result.Cluster.Context, "platform")
	pods := platform.Get("pods", "{.items[*].metadata.uid}")

	contains(t, u.deck("diff", search), "Changes: 2 to create.")
	u.deck("get", search, "--wait")
	contains(t, u.deck("logs", search), "store.platform")
	lacks(t, u.deck("logs", search, "--only", "platform"), "store.platform", "there are no pods")
	contains(t, u.deck("diff", search, "--var", "env=ci"), "update Deployment platform/store", "Deck shop in namespace shop has it too")
	u.deck("remove", shop, "-y")
	contains(t, u.deck("diff", search, "--exit-code"), "No changes.")
	testenv.Equal(t, platform.Get("pods", "{.items[*].metadata.uid}"), pods)
	u.deck("remove", search, "-y")
	testenv.Equal(t, platform.Has("deployment/store"), false)
}
