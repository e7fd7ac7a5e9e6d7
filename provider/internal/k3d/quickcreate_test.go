package k3d

import (
	"testing"

	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
)

func TestALimitOnMemoryGetsK3dsOwnRuntime(t *testing.T) {
	for memory, want := range map[string]bool{"": false, "1g": true} {
		cluster := &k3dtypes.Cluster{KubeAPI: &k3dtypes.ExposureOpts{Host: "127.0.0.1"}, Nodes: []*k3dtypes.Node{{}, {Memory: memory}}}
		if got := needsPlainRuntime(cluster); got != want {
			t.Errorf("with memory %q: got %t", memory, got)
		}
	}
}
