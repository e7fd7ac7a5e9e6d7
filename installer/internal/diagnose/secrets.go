package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/redact"
)

// notReleases leaves out the Secrets in which Helm keeps its records, which are large and hold no bare password.
const notReleases = "owner!=helm"

// learnNamespace has a mask learn the Secrets of a namespace, and returns their names. A pod may read any through the API.
func learnNamespace(ctx context.Context, client *kube.Client, mask *redact.Redactor, namespace string) map[string]bool {
	learned := map[string]bool{}
	// A user who may not list them may still get those that matter.
	secrets, _ := client.List(ctx, kube.Query{Kind: object.Secret, Namespace: namespace, Labels: notReleases})
	for _, secret := range secrets {
		mask.LearnObject(secret)
		learned[secret.GetName()] = true
	}
	return learned
}

// learnPod has a mask learn what a pod is given, apart from the Secrets that it has learned. It returns why the pod's log
// mustn't be shown, or "".
func learnPod(ctx context.Context, client *kube.Client, mask *redact.Redactor, p corev1.Pod, learned map[string]bool) (withheld string) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&p) // a pod always converts
	mask.LearnObject(&object.Object{Object: fields})
	optional := secretsOf(p.Spec)
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		if learned[name] {
			continue
		}
		key := object.Named(object.Secret, p.Namespace, name)
		secret, err := client.Get(ctx, key)
		switch {
		case err == nil:
			mask.LearnObject(secret)
		case apierrors.IsNotFound(err) && optional[name]:
		case apierrors.IsNotFound(err):
			withheld = fmt.Sprintf("it may show the values of %s, which no longer exists", key)
		default:
			withheld = fmt.Sprintf("it may show the values of %s, which deck can't read", key)
		}
	}
	return withheld
}

// secretsOf returns the Secrets that a pod's containers can see, and whether each is optional.
func secretsOf(pod corev1.PodSpec) map[string]bool {
	secrets := map[string]bool{}
	add := func(name string, optional *bool) {
		wasOptional, seen := secrets[name]
		secrets[name] = optional != nil && *optional && (wasOptional || !seen)
	}
	for _, v := range pod.Volumes {
		if v.Secret != nil {
			add(v.Secret.SecretName, v.Secret.Optional)
		}
		if v.Projected == nil {
			continue
		}
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				add(source.Secret.Name, source.Secret.Optional)
			}
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				add(from.SecretRef.Name, from.SecretRef.Optional)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				add(from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			}
		}
	}
	return secrets
}
