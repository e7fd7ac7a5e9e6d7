package readiness

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

const (
	// steadyTime is how long a new container has to stay ready. The kubelet looks at its containers once a second, so
	// one that was about to die when it was called ready is reported dead a second later. The rest is for delays.
	steadyTime = 1500 * time.Millisecond
	// provenAge is an age that no container reaches if it dies at once. Timestamps have whole seconds.
	provenAge = 3 * time.Second
)

// containerRun is one run of a container, between two restarts.
type containerRun struct {
	pod      types.UID
	name     string
	restarts int64
}

// workloadStatus judges a workload by its status and by its pods, which that status lags behind.
func (f *Facts) workloadStatus(o *object.Object, changed bool) Verdict {
	kind := object.KeyOf(o).GroupKind
	verdict := Verdict{Status: object.StatusOf(o)}
	if !object.KeepsRunning(o) && kind != object.Pod {
		return verdict
	}
	pods, listed := f.podsOf(o)
	if !listed {
		return unseen
	}
	if kind == object.StatefulSet {
		verdict.Stuck = stuckPod(o, pods)
		// Until its controller has acted on a change, a stuck pod doesn't show.
		verdict.Unseen = o.GetGeneration() > 1 && !object.Observed(o)
	}
	pods = slices.DeleteFunc(slices.Clone(pods), hasEnded)
	for _, pod := range pods {
		verdict.SteadyAt = later(verdict.SteadyAt, f.timeContainers(pod, changed))
	}
	if countsUnseenPods(o, pods) {
		verdict.SteadyAt = later(verdict.SteadyAt, f.Now) // they may be new, so the end of the run has to look again
	}
	switch {
	case slices.ContainsFunc(pods, f.predatesNodeStart):
		verdict.Status = object.Status{Reason: "hasn't come up since its node was restarted"}
		verdict.Outdated = true
	case verdict.Ready && slices.ContainsFunc(pods, isDown):
		verdict.Status = object.Status{Reason: "has a pod that isn't ready"}
		verdict.Outdated = true
	}
	return verdict
}

// countsUnseenPods reports whether a workload's status has more ready pods than their own watch has shown so far.
func countsUnseenPods(workload *object.Object, pods []*object.Object) bool {
	counted := max(object.Number(workload.Object, "status", "readyReplicas"), object.Number(workload.Object, "status", "numberReady"))
	for _, pod := range pods {
		if object.FindCondition(pod, "Ready").Status == "True" {
			counted--
		}
	}
	return counted > 0
}

func isDown(pod *object.Object) bool { return object.FindCondition(pod, "Ready").Status == "False" }

// podsOf returns a workload's pods, and whether they are known yet.
func (f *Facts) podsOf(workload *object.Object) (pods []*object.Object, listed bool) {
	in := func(kind schema.GroupKind) kube.Query {
		return kube.Query{Kind: kind, Namespace: workload.GetNamespace()}
	}
	owners, ownersListed := []*object.Object{workload}, true
	switch object.KeyOf(workload).GroupKind {
	case object.Pod:
		return owners, true
	case object.Deployment:
		owners = f.view.Owned(in(object.ReplicaSet), workload)
		ownersListed = f.view.Listed(in(object.ReplicaSet))
	}
	for _, owner := range owners {
		pods = append(pods, f.view.Owned(in(object.Pod), owner)...)
	}
	return pods, f.view.Listed(in(object.Pod)) && ownersListed
}

func hasEnded(pod *object.Object) bool {
	phase := object.Text(pod.Object, "status", "phase")
	return pod.GetDeletionTimestamp() != nil || phase == "Succeeded" || phase == "Failed"
}

func containersOf(pod *object.Object) []map[string]any {
	return object.Maps(pod.Object, "status", "containerStatuses")
}

func runningSince(container map[string]any) time.Time {
	return object.Time(container, "state", "running", "startedAt")
}

// predatesNodeStart reports whether a pod claims a container that has run since before its node was started. A pod
// keeps the status that it had when the node went down until the kubelet is back.
func (f *Facts) predatesNodeStart(pod *object.Object) bool {
	nodeStart := f.NodeStarts[object.Text(pod.Object, "spec", "nodeName")].Truncate(time.Second)
	for _, container := range containersOf(pod) {
		if since := runningSince(container); !since.IsZero() && since.Before(nodeStart) {
			return true
		}
	}
	return false
}

// timeContainers starts the clock of each of a pod's young containers that is ready for the first time. It returns
// when they will have shown that they don't die at once, or zero if there is none.
func (f *Facts) timeContainers(pod *object.Object, changed bool) (at time.Time) {
	readySince := object.FindCondition(pod, "Ready").Since
	for _, container := range containersOf(pod) {
		since := runningSince(container)
		// For what this run has changed, only the node's clock is compared with itself, since it may differ from ours.
		proven := readySince.Sub(since) >= provenAge || !changed && f.Now.Sub(since) >= provenAge
		if since.IsZero() || container["ready"] != true || proven {
			continue
		}
		run := containerRun{pod.GetUID(), object.Text(container, "name"), object.Number(container, "restartCount")}
		if f.firstSeenReady == nil {
			f.firstSeenReady = map[containerRun]time.Time{}
		}
		if f.firstSeenReady[run].IsZero() {
			f.firstSeenReady[run] = f.Now
		}
		at = later(at, f.firstSeenReady[run].Add(steadyTime))
	}
	return at
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// stuckPod returns a pod that keeps a StatefulSet from rolling out: the controller waits for it to be ready before it
// replaces any, although only its replacement can be. There is none while the new revision has yet to prove itself.
func stuckPod(set *object.Object, pods []*object.Object) (stuck *object.Object) {
	if object.UpdatesOnDelete(set) || !object.Observed(set) {
		return nil
	}
	revision := object.Text(set.Object, "status", "updateRevision")
	for _, pod := range pods {
		updated := pod.GetLabels()[appsv1.StatefulSetRevisionLabel] == revision
		ready := object.FindCondition(pod, "Ready").Status == "True"
		switch {
		case pod.GetDeletionTimestamp() != nil, updated && !ready:
			return nil
		case !updated && !ready && ordinal(set, pod) >= object.Partition(set):
			stuck = pod
		}
	}
	return stuck
}

// ordinal counts from the StatefulSet's first pod, as its partition does.
func ordinal(set, pod *object.Object) int64 {
	number, _ := strconv.ParseInt(strings.TrimPrefix(pod.GetName(), set.GetName()+"-"), 10, 64)
	return number - object.Number(set.Object, "spec", "ordinals", "start")
}

// HasPods reports whether a workload has all of its pods, ready or not.
func (f *Facts) HasPods(workload *object.Object) bool {
	pods, seen := f.view.List(kube.Query{Kind: object.Pod, Namespace: workload.GetNamespace(), Labels: object.PodSelector(workload)})
	return seen.Denied || int64(len(pods)) >= object.Replicas(workload)
}
