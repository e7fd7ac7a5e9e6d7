// Package diagnose takes an object or a webhook that isn't ready, looks at the cluster, and returns why.
package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/suggest"
)

// Cause is why something isn't ready. It is empty if nothing is wrong yet.
type Cause struct {
	// Lines lead from the symptom to the root. Each continues the sentence of the one before.
	Lines []string
	// Log is what a container last wrote.
	Log []string
	// Fatal says that waiting can't help.
	Fatal bool
}

func because(format string, args ...any) Cause {
	return Cause{Lines: []string{strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")}}
}

// Object says why an object that exists isn't ready. What can't be read is passed over.
func Object(ctx context.Context, client *kube.Client, key object.Key) Cause {
	o, err := client.Get(ctx, key)
	if err != nil {
		return Cause{}
	}
	switch {
	case key.GroupKind == object.Pod:
		return pod(ctx, client, object.As[corev1.Pod](o.Object), "which")
	case key.GroupKind == object.APIService:
		for _, service := range object.Services(o) {
			return Service(ctx, client, service)
		}
	case object.IsWorkload(key.GroupKind):
		if cause, found := pods(ctx, client, key.Namespace, object.PodSelector(o), object.Template(o)); found {
			return cause
		}
		if failure := object.FindCondition(o, "ReplicaFailure"); failure.Status == "True" {
			return because("which can't create its pods: %s", failure.Message)
		}
	}
	if event := lastEvent(ctx, client, o.GetNamespace(), string(o.GetUID()), key.GroupKind != object.Claim); event != nil {
		return because("whose last event is %s: %s", event.Reason, event.Message)
	}
	return Cause{}
}

// Service says why a Service has no ready endpoint.
func Service(ctx context.Context, client *kube.Client, key object.Key) Cause {
	service, err := client.Get(ctx, key)
	if apierrors.IsNotFound(err) {
		return because("whose %s doesn't exist", key)
	} else if err != nil || object.PodSelector(service) == "" {
		return Cause{}
	}
	if cause, found := pods(ctx, client, key.Namespace, object.PodSelector(service), nil); found {
		return cause
	}
	return because("whose %s selects no pod (%s)", key, object.PodSelector(service))
}

// Webhook says why calls to a webhook, which needn't be the deck's, fail.
func Webhook(ctx context.Context, client *kube.Client, name string) Cause {
	for _, kind := range []schema.GroupKind{object.MutatingWebhooks, object.ValidatingWebhooks} {
		configurations, _ := client.List(ctx, kube.Query{Kind: kind})
		for _, configuration := range configurations {
			for _, webhook := range object.Webhooks(configuration) {
				if webhook.Name != name || webhook.Service.Name == "" {
					continue
				}
				cause := Service(ctx, client, webhook.Service)
				if len(cause.Lines) == 0 && !webhook.HasCA {
					cause = because("whose %s has no caBundle", object.KeyOf(configuration))
				}
				return cause
			}
		}
	}
	return Cause{}
}

// pods looks at the newest pods first, and reports whether there are any.
func pods(ctx context.Context, client *kube.Client, namespace, selector string, template *corev1.PodTemplateSpec) (Cause, bool) {
	list, _ := client.List(ctx, kube.Query{Kind: object.Pod, Namespace: namespace, Labels: selector})
	list = slices.DeleteFunc(list, func(o *object.Object) bool { return o.GetDeletionTimestamp() != nil })
	slices.SortStableFunc(list, func(a, b *object.Object) int { return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time) })
	for _, o := range list[:min(len(list), 5)] {
		p := object.As[corev1.Pod](o.Object)
		cause := pod(ctx, client, p, "whose "+object.KeyOf(o).String())
		if len(cause.Lines) == 0 {
			continue
		}
		// A pod of the revision before a fix proves nothing about this one.
		current := template != nil && slices.EqualFunc(template.Spec.Containers, p.Spec.Containers[:min(len(p.Spec.Containers), len(template.Spec.Containers))], sameImage) &&
			slices.EqualFunc(template.Spec.InitContainers, p.Spec.InitContainers, sameImage)
		cause.Fatal = cause.Fatal && current
		if owner := metav1.GetControllerOf(o); template != nil && !current && owner != nil && owner.Kind == object.StatefulSet.Kind {
			cause.Lines = append(cause.Lines, "and a StatefulSet doesn't replace a pod that isn't ready: if you have fixed the cause, delete that pod")
		}
		return cause, true
	}
	return Cause{}, len(list) > 0
}

func sameImage(a, b corev1.Container) bool {
	return a.Image == b.Image && (a.ImagePullPolicy == corev1.PullNever) == (b.ImagePullPolicy == corev1.PullNever)
}

// lastEvent returns an object's latest event, or its latest warning.
func lastEvent(ctx context.Context, client *kube.Client, namespace, uid string, warning bool) *corev1.Event {
	query := kube.Query{Kind: object.Event, Namespace: namespace, Fields: "involvedObject.uid=" + uid}
	if warning {
		query.Fields += ",type=Warning"
	}
	list, _ := client.List(ctx, query)
	var last *corev1.Event
	for _, o := range list {
		if event := object.As[corev1.Event](o.Object); last == nil || !eventTime(event).Before(eventTime(*last)) {
			last = &event
		}
	}
	return last
}

func eventTime(event corev1.Event) time.Time {
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

// Unserved says what may be wrong with a kind that the cluster doesn't serve, or "". Defined holds the deck's own kinds.
func Unserved(kinds *kube.Kinds, kind schema.GroupVersionKind, defined []schema.GroupVersionKind) string {
	known := slices.Clone(defined)
	for _, r := range kinds.All() {
		known = append(known, r.GroupVersionKind)
	}
	var inGroup, anywhere, groups []string
	for _, other := range known {
		anywhere = append(anywhere, other.Kind)
		if other.Group == kind.Group {
			inGroup = append(inGroup, other.Kind)
		}
		if other.GroupKind() == kind.GroupKind() {
			return fmt.Sprintf("It has %s in %s only.", kind.Kind, other.GroupVersion())
		} else if other.Kind == kind.Kind {
			groups = append(groups, other.GroupVersion().String())
		}
	}
	if near := suggest.Hint(kind.Kind, inGroup); near != "" {
		return strings.TrimSpace(near)
	} else if len(groups) > 0 {
		return fmt.Sprintf("Did you mean apiVersion %q?", groups[0])
	} else if object.BuiltIn(kind.Group) {
		return strings.TrimSpace(suggest.Hint(kind.Kind, anywhere))
	}
	return ""
}
