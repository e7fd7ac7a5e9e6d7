package k3d

import (
	"testing"

	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
)

func TestK3dSeesThreePartsOnlyInAMountWithADriveLetter(t *testing.T) {
	for mount, want := range map[string]string{
		"data:/data:ro":                   "data:/data",
		"/var/run/docker.sock:/sock:ro,z": "/var/run/docker.sock:/sock",
		"data:/data":                      "data:/data",
		`C:\src:/src`:                     `C:\src:/src`,
		"c:/src:/src:ro":                  "c:/src:/src:ro",
	} {
		node := &k3dtypes.Node{Volumes: []string{mount}}
		restore := hideMountOptions([]*k3dtypes.Node{node})
		seen := node.Volumes[0]
		restore()
		if seen != want || node.Volumes[0] != mount {
			t.Errorf("%s: k3d sees %s, and Docker %s", mount, seen, node.Volumes[0])
		}
	}
}
