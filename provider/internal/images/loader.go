package images

import (
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// Loader is the driver.ImageLoader of a cluster whose nodes are containers that have containerd's ctr.
type Loader struct {
	spec    driver.Spec
	cluster docker.Cluster
}

// NewLoader returns the loader for a cluster.
func NewLoader(spec driver.Spec, cluster docker.Cluster) Loader { return Loader{spec, cluster} }
