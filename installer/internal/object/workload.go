package object

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// templatePaths says where each kind of workload keeps its pod's metadata and spec.
var templatePaths = map[schema.GroupKind][]string{
	Pod:                             {},
	Job:                             {"spec", "template"},
	CronJob:                         {"spec", "jobTemplate", "spec", "template"},
	StatefulSet:                     {"spec", "template"},
	Deployment:                      {"spec", "template"},
	DaemonSet:                       {"spec", "template"},
	ReplicaSet:                      {"spec", "template"},
	{Kind: "ReplicationController"}: {"spec", "template"},
}

// IsWorkload reports whether objects of a kind are pods or make them.
func IsWorkload(kind schema.GroupKind) bool { return templatePaths[kind] != nil }

// MayRunPods reports whether objects of a kind are workloads, or custom ones for which an operator may start pods.
func MayRunPods(kind schema.GroupKind) bool { return IsWorkload(kind) || !BuiltIn(kind.Group) }

// TemplateFields returns a workload's pod template without copying it, or nil.
func TemplateFields(o *Object) map[string]any {
	if path := templatePaths[KeyOf(o).GroupKind]; path != nil {
		return Map(o.Object, path...)
	}
	return nil
}

// Template returns a workload's pod template, or nil for any other object.
func Template(o *Object) *corev1.PodTemplateSpec {
	if fields := TemplateFields(o); fields != nil {
		return new(As[corev1.PodTemplateSpec](fields))
	}
	return nil
}

// PodSelector returns a selector for the pods of a workload or a Service, or "".
func PodSelector(o *Object) string {
	fields := Map(o.Object, "spec", "selector")
	if o.GroupVersionKind().Group == "" {
		return labels.Set(As[metav1.LabelSelector](map[string]any{"matchLabels": fields}).MatchLabels).String()
	}
	if selector, err := metav1.LabelSelectorAsSelector(new(As[metav1.LabelSelector](fields))); err == nil && !selector.Empty() {
		return selector.String()
	}
	if template := Template(o); template != nil {
		return labels.Set(template.Labels).String()
	}
	return ""
}

// Account returns the ServiceAccount that a pod runs as.
func Account(namespace string, pod *corev1.PodSpec) Key {
	return Key{ServiceAccount, namespace, cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default")}
}
