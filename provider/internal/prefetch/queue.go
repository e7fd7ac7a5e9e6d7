package prefetch

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/getdeck/deck/internal/imageuse"
)

// item is one image, with all the uses that an install has for it.
type item struct {
	// name is its full name, as a node knows it.
	name string
	uses []imageuse.Use
}

// queueOf returns each image that an install pulls once, at its first need.
func queueOf(uses []imageuse.Use) (queue []*item) {
	byName := map[string]*item{}
	for _, use := range uses {
		if use.Later || use.NeverPulled {
			continue
		}
		name := use.Name()
		if byName[name] == nil {
			byName[name] = &item{name: name}
			queue = append(queue, byName[name])
		}
		byName[name].uses = append(byName[name].uses, use)
	}
	return queue
}

// needsPod reports whether only a pod's own pull has the credentials for it.
func (it *item) needsPod() bool {
	return !slices.ContainsFunc(it.uses, func(use imageuse.Use) bool { return !use.HasPullSecret })
}

// mayRunOn reports whether the scheduler may put one of its pods on a node.
func (it *item) mayRunOn(node *corev1.Node) bool {
	return slices.ContainsFunc(it.uses, func(use imageuse.Use) bool { return fits(use, node) })
}

// willRunOn reports whether it is sure to be needed on one of some nodes.
func (it *item) willRunOn(node *corev1.Node, all []*corev1.Node) bool {
	return slices.ContainsFunc(it.uses, func(use imageuse.Use) bool {
		hasChoice := slices.ContainsFunc(all, func(other *corev1.Node) bool { return other != node && fits(use, other) })
		return fits(use, node) && (use.OnEveryNode || !hasChoice)
	})
}

// placement returns the nodes that are sure to run it, and the others that may.
func (it *item) placement(all []*corev1.Node) (sure, possible []string) {
	for _, node := range all {
		if it.willRunOn(node, all) {
			sure = append(sure, node.Name)
		} else if it.mayRunOn(node) {
			possible = append(possible, node.Name)
		}
	}
	return sure, possible
}

// fits takes an operator's pod for one that asks nothing of its node.
func fits(use imageuse.Use, node *corev1.Node) bool {
	pod := &corev1.Pod{}
	if use.Pod != nil {
		pod.Spec = *use.Pod
	}
	if selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !selected { // a bad selector selects none
		return false
	}
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == node.Name
	}
	_, isRepelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, keepsPodsOut, true)
	return !isRepelled
}

// keepsPodsOut passes over the taints that a node has only while it starts.
func keepsPodsOut(taint *corev1.Taint) bool {
	isPassing := taint.Key == corev1.TaintNodeNotReady || taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !isPassing
}
