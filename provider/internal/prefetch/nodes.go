package prefetch

import (
	"context"
	"slices"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/provider/internal/images"
)

// Cluster is where the images go.
type Cluster struct {
	// Nodes returns those that run pods, and their platform.
	Nodes func(context.Context) ([]images.Node, oci.Platform, error)
	// CanCopy says that a node keeps the layers that it has pulled, and so can pass an image on.
	CanCopy bool
}

// Host is a driver whose nodes can pull ahead.
type Host interface {
	PrefetchCluster() Cluster
}

// nodes is the cluster's, as one pass through the queue finds them.
type nodes struct {
	names    []string
	byName   map[string]images.Node
	platform oci.Platform
	// had holds the images that some node had at the start.
	had map[string]bool
	// wereUp says that the cluster was up by then. Otherwise its nodes may yet be made anew.
	wereUp bool
}

// findNodes waits only for the first node's containerd. An agent's starts later, and has nothing until then.
func (r *Run) findNodes(ctx context.Context) (*nodes, error) {
	all, platform, err := r.cluster.Nodes(ctx)
	if err == nil && len(all) > 0 {
		err = all[0].Await(ctx)
	}
	if err != nil {
		return nil, err
	}
	found := &nodes{byName: map[string]images.Node{}, platform: platform, had: map[string]bool{}}
	r.read(func() { found.wereUp = r.isUp })
	for i, node := range all {
		found.names = append(found.names, node.Name())
		found.byName[node.Name()] = node
		if i > 0 && !found.wereUp {
			continue
		}
		present, _ := node.Images(ctx) // a pull of what it has costs little
		for name := range present {
			found.had[name] = true
		}
	}
	return found, nil
}

// objects returns the Node of each. One that hasn't registered has the labels that every kubelet gives itself.
func (n *nodes) objects(described []corev1.Node) (objects []*corev1.Node) {
	for _, name := range n.names {
		if at := slices.IndexFunc(described, func(node corev1.Node) bool { return node.Name == name }); at >= 0 {
			objects = append(objects, &described[at])
			continue
		}
		labels := map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: n.platform.OS, corev1.LabelArchStable: n.platform.Architecture}
		objects = append(objects, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	return objects
}
