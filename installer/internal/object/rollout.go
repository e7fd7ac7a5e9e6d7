package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RollsOut reports whether workloads of a kind replace their pods when their template changes.
func RollsOut(kind schema.GroupKind) bool {
	return kind == Deployment || kind == StatefulSet || kind == DaemonSet
}

// KeepsRunning reports whether an object is a workload whose pods aren't meant to end.
func KeepsRunning(o *Object) bool {
	template := TemplateFields(o)
	policy := Text(template, "spec", "restartPolicy")
	return template != nil && KeyOf(o).Group != Job.Group && (policy == "" || policy == "Always")
}

// Replicas returns how many pods a workload asks for.
func Replicas(o *Object) int64 {
	if wanted, stated, _ := unstructured.NestedInt64(o.Object, "spec", "replicas"); stated {
		return wanted
	}
	return 1
}

// Partition returns the ordinal from which a StatefulSet's pods are updated.
func Partition(o *Object) int64 {
	return Number(o.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
}

// UpdatesOnDelete reports whether a workload leaves its old pods until someone deletes them.
func UpdatesOnDelete(o *Object) bool {
	return Text(o.Object, "spec", "updateStrategy", "type") == "OnDelete"
}

func isPaused(o *Object) bool { return Map(o.Object, "spec")["paused"] == true }

// HoldsRollout reports whether a change of a workload's template leaves its pods as they are.
func HoldsRollout(o *Object) bool { return UpdatesOnDelete(o) || isPaused(o) }

// Observed reports whether a workload's controller has acted on its latest generation.
func Observed(o *Object) bool {
	return Number(o.Object, "status", "observedGeneration") >= o.GetGeneration()
}

// HasOldPods reports whether a workload may still run pods that its rollout is going to replace.
func HasOldPods(o *Object) bool {
	kind, status := KeyOf(o).GroupKind, Map(o.Object, "status")
	switch {
	case !RollsOut(kind) || HoldsRollout(o):
		return false
	case !Observed(o):
		return true
	case kind == DaemonSet:
		return Number(status, "currentNumberScheduled") > Number(status, "updatedNumberScheduled")
	}
	return Number(status, "replicas")-Number(status, "updatedReplicas") > Partition(o)
}

// IsLoadBalancer reports whether an object is a Service that asks for an outside address.
func IsLoadBalancer(o *Object) bool {
	return KeyOf(o).GroupKind == Service && Text(o.Object, "spec", "type") == "LoadBalancer"
}
