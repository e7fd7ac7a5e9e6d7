// Package podsecrets has a run's mask learn the secrets that a pod can see, before anything that it printed is shown.
package podsecrets

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/getdeck/deck/internal/redact"
)

// notReleases leaves out the Secrets in which Helm keeps its records, which are large and hold no bare password.
const notReleases = "owner!=helm"

// Namespace is one namespace whose Secrets a mask has learned.
type Namespace struct {
	secrets coreclient.SecretInterface
	mask    *redact.Redactor
	learned map[string]bool
}

// LearnNamespace has a mask learn the Secrets of a namespace. A pod may read any through the API.
func LearnNamespace(ctx context.Context, secrets coreclient.SecretInterface, mask *redact.Redactor) Namespace {
	n := Namespace{secrets, mask, map[string]bool{}}
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: notReleases})
	if err != nil {
		return n // a user who may not list them may still get those that matter
	}
	for _, secret := range list.Items {
		n.learn("Secret", &secret)
		n.learned[secret.Name] = true
	}
	return n
}

func (n Namespace) learn(kind string, typed runtime.Object) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // a built-in object always converts
	o := &unstructured.Unstructured{Object: fields}
	o.SetAPIVersion("v1")
	o.SetKind(kind)
	n.mask.LearnObject(o)
}

// LearnPod has the mask learn what a pod of the namespace is given. It returns why the pod's log mustn't be shown, or "".
func (n Namespace) LearnPod(ctx context.Context, pod *corev1.Pod) (withheld string) {
	n.learn("Pod", pod)
	optional := secretsOf(pod.Spec)
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		if n.learned[name] {
			continue
		}
		secret, err := n.secrets.Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			n.learn("Secret", secret)
		case apierrors.IsNotFound(err) && optional[name]:
		case apierrors.IsNotFound(err):
			withheld = fmt.Sprintf("it may show the values of Secret %s/%s, which no longer exists", pod.Namespace, name)
		default:
			withheld = fmt.Sprintf("it may show the values of Secret %s/%s, which deck can't read", pod.Namespace, name)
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
