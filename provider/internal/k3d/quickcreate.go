package k3d

import (
	"context"
	"slices"

	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
)

// createAtOnce makes the containers of a cluster with one server. ClusterCreate sleeps for a second before each server
// but the one that initializes a cluster of several. So it is told that this is such a server, and notInitializing
// takes back what it does to one.
func createAtOnce(ctx context.Context, cluster *k3dtypes.Cluster, opts *k3dtypes.ClusterCreateOpts) error {
	if needsPlainRuntime(cluster) {
		return k3dclient.ClusterCreate(ctx, runtimes.Docker, cluster, opts)
	}
	cluster.InitNode = cluster.Nodes[slices.IndexFunc(cluster.Nodes, isServer)]
	cluster.InitNode.ServerOpts.IsInit = true
	defer func() { cluster.InitNode = nil }()
	return k3dclient.ClusterCreate(ctx, notInitializing{runtimes.Docker}, cluster, opts)
}

// needsPlainRuntime reports whether a cluster has a setting that k3d honours only if it is given its very own runtime:
// a limit on memory, or an API server on every interface of a remote Docker.
func needsPlainRuntime(cluster *k3dtypes.Cluster) bool {
	limited := slices.ContainsFunc(cluster.Nodes, func(node *k3dtypes.Node) bool { return node.Memory != "" })
	return limited || cluster.KubeAPI.Host == k3dtypes.DefaultAPIHost && runtimes.Docker.GetHost() != ""
}

// notInitializing creates a server as an ordinary one, which keeps its data in SQLite and not in etcd.
type notInitializing struct{ runtimes.Runtime }

func (r notInitializing) CreateNode(ctx context.Context, node *k3dtypes.Node) error {
	if node.ServerOpts.IsInit {
		node.ServerOpts.IsInit = false
		delete(node.RuntimeLabels, k3dtypes.LabelServerIsInit)
		// One copy only, since the user may have asked for another.
		if at := slices.Index(node.Args, "--cluster-init"); at >= 0 {
			node.Args = slices.Delete(node.Args, at, at+1)
		}
	}
	return r.Runtime.CreateNode(ctx, node)
}
