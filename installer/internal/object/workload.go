package object

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// templatePaths says where each kind of workload keeps its pod's metadata and spec.
var templatePaths = map[schema.GroupKind][]string{
	Pod:                                 {},
	Job:                                 {"spec", "template"},
	CronJob:                             {"spec", "jobTemplate", "spec", "template"},
	StatefulSet:                         {"spec", "template"},
	{Group: "apps", Kind: "Deployment"}: {"spec", "template"},
	{Group: "apps", Kind: "DaemonSet"}:  {"spec", "template"},
	{Group: "apps", Kind: "ReplicaSet"}: {"spec", "template"},
	{Kind: "ReplicationController"}:     {"spec", "template"},
}

// IsWorkload reports whether objects of a kind are pods or make them.
func IsWorkload(kind schema.GroupKind) bool { return templatePaths[kind] != nil }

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

// References returns what a workload's pods can't start without. Optional references are left out.
func References(o *Object, pod *corev1.PodSpec) []Key {
	namespace := o.GetNamespace()
	keys := []Key{Account(namespace, pod)}
	add := func(kind schema.GroupKind, name string, optional *bool) {
		key := Key{kind, namespace, name}
		if ClusterScoped(kind) {
			key.Namespace = ""
		}
		if name != "" && (optional == nil || !*optional) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	add(PriorityClass, pod.PriorityClassName, nil)
	if pod.RuntimeClassName != nil {
		add(RuntimeClass, *pod.RuntimeClassName, nil)
	}
	for _, claim := range Maps(o.Object, "spec", "volumeClaimTemplates") {
		add(StorageClass, Text(claim, "spec", "storageClassName"), nil)
	}
	for _, secret := range pod.ImagePullSecrets {
		add(Secret, secret.Name, nil)
	}
	for _, v := range pod.Volumes {
		switch {
		case v.Secret != nil:
			add(Secret, v.Secret.SecretName, v.Secret.Optional)
		case v.ConfigMap != nil:
			add(ConfigMap, v.ConfigMap.Name, v.ConfigMap.Optional)
		case v.PersistentVolumeClaim != nil:
			add(Claim, v.PersistentVolumeClaim.ClaimName, nil)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.Secret != nil {
					add(Secret, source.Secret.Name, source.Secret.Optional)
				}
				if source.ConfigMap != nil {
					add(ConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional)
				}
			}
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				add(Secret, from.SecretRef.Name, from.SecretRef.Optional)
			}
			if from.ConfigMapRef != nil {
				add(ConfigMap, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				add(Secret, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				add(ConfigMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
	return keys
}

// producers says where each kind whose controller makes a Secret names it. Without that field, it has the object's name.
var producers = map[schema.GroupKind][]string{
	{Group: "cert-manager.io", Kind: "Certificate"}:        {"spec", "secretName"},
	{Group: "external-secrets.io", Kind: "ExternalSecret"}: {"spec", "target", "name"},
	{Group: "bitnami.com", Kind: "SealedSecret"}:           {"metadata", "name"},
}

// Produces returns the Secret that an object's controller will make, if it is of a kind known to make one.
func Produces(o *Object) (Key, bool) {
	path, ok := producers[KeyOf(o).GroupKind]
	if !ok {
		return Key{}, false
	}
	return Key{Secret, o.GetNamespace(), cmp.Or(Text(o.Object, path...), o.GetName())}, true
}
