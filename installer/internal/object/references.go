package object

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// References returns what a workload's pods can't start without. Optional references are left out.
func References(o *Object, pod *corev1.PodSpec) []Key {
	keys := []Key{Account(o.GetNamespace(), pod)}
	add := func(kind schema.GroupKind, name string, optional *bool) {
		if optional == nil || !*optional {
			keys = withKey(keys, Key{kind, o.GetNamespace(), name})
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
		if v.PersistentVolumeClaim != nil {
			add(Claim, v.PersistentVolumeClaim.ClaimName, nil)
		}
	}
	eachConfig(pod, add)
	return keys
}

// Config returns the ConfigMaps and Secrets that a pod's containers read, optional ones too.
func Config(namespace string, pod *corev1.PodSpec) (keys []Key) {
	eachConfig(pod, func(kind schema.GroupKind, name string, _ *bool) { keys = withKey(keys, Key{kind, namespace, name}) })
	return keys
}

func withKey(keys []Key, key Key) []Key {
	if ClusterScoped(key.GroupKind) {
		key.Namespace = ""
	}
	if key.Name == "" || slices.Contains(keys, key) {
		return keys
	}
	return append(keys, key)
}

// eachConfig visits each ConfigMap and Secret in a pod's volumes and environment.
func eachConfig(pod *corev1.PodSpec, visit func(kind schema.GroupKind, name string, optional *bool)) {
	for _, v := range pod.Volumes {
		switch {
		case v.Secret != nil:
			visit(Secret, v.Secret.SecretName, v.Secret.Optional)
		case v.ConfigMap != nil:
			visit(ConfigMap, v.ConfigMap.Name, v.ConfigMap.Optional)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.Secret != nil {
					visit(Secret, source.Secret.Name, source.Secret.Optional)
				}
				if source.ConfigMap != nil {
					visit(ConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional)
				}
			}
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				visit(Secret, from.SecretRef.Name, from.SecretRef.Optional)
			}
			if from.ConfigMapRef != nil {
				visit(ConfigMap, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				visit(Secret, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				visit(ConfigMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
}
