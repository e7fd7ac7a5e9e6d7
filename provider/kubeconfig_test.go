package provider

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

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
	other, _ := os.ReadFile(second)
	if len(merged.Contexts) != 8 || string(other) != untouched || info.Mode().Perm() != 0o600 {
		t.Errorf("got %d contexts, mode %v, and %q", len(merged.Contexts), info.Mode(), other)
	}
}
