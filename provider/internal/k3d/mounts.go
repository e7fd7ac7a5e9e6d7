package k3d

import (
	"regexp"

	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
)

// mountWithOptions matches SOURCE:DESTINATION:OPTIONS, unless it begins with a drive letter.
var mountWithOptions = regexp.MustCompile(`^([^:]{2,}:[^:]+)(:[^:]+)$`)

// hideMountOptions takes options such as :ro off the nodes' mounts until restore is called. On Windows, k3d reads any
// mount of three parts as beginning with a drive letter, and so takes the options for the destination.
func hideMountOptions(nodes []*k3dtypes.Node) (restore func()) {
	hidden := map[*string]string{}
	for _, node := range nodes {
		for i, mount := range node.Volumes {
			if parts := mountWithOptions.FindStringSubmatch(mount); parts != nil {
				node.Volumes[i] = parts[1]
				hidden[&node.Volumes[i]] = parts[2]
			}
		}
	}
	return func() {
		for mount, options := range hidden {
			*mount += options
		}
	}
}
