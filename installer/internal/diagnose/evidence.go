package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/podsecrets"
	"github.com/getdeck/deck/internal/redact"
)

// These keep a report small enough to attach. Pods that are ready and pods that aren't count apart.
const (
	evidenceEvents = 500
	evidencePods   = 20
	evidenceLines  = 200
)

// Evidence returns the events of some namespaces and the logs of their pods, by file name.
// The run's mask learns the Secrets of those namespaces, and the caller hides them.
func Evidence(ctx context.Context, client *kube.Client, namespaces []string) map[string]string {
	files := map[string]string{}
	var events []corev1.Event
	var failing, ready []*object.Object
	learned := map[string]podsecrets.Namespace{}
	mask := redact.From(ctx)
	for _, namespace := range namespaces {
		learned[namespace] = podsecrets.LearnNamespace(ctx, client.Secrets(namespace), mask)
		list, _ := client.List(ctx, kube.Query{Kind: object.Event, Namespace: namespace})
		for _, o := range list {
			events = append(events, object.As[corev1.Event](o.Object))
		}
		list, _ = client.List(ctx, kube.Query{Kind: object.Pod, Namespace: namespace})
		for _, o := range list {
			if object.StatusOf(o).Ready {
				ready = append(ready, o)
			} else {
				failing = append(failing, o)
			}
		}
	}
	for _, o := range slices.Concat(failing[:min(len(failing), evidencePods)], ready[:min(len(ready), evidencePods)]) {
		if withheld := learned[o.GetNamespace()].LearnPod(ctx, new(object.As[corev1.Pod](o.Object))); withheld != "" {
			files[fmt.Sprintf("logs/%s/%s/left-out.txt", o.GetNamespace(), o.GetName())] = "This pod's log is left out, since " + withheld + ".\n"
		} else {
			addLogs(ctx, client, o, files)
		}
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return eventTime(a).Compare(eventTime(b)) })
	var text strings.Builder
	for _, e := range events[max(0, len(events)-evidenceEvents):] {
		fmt.Fprintf(&text, "%s %s %s %s/%s %s: %s\n", eventTime(e).UTC().Format(time.RFC3339), e.Type,
			e.InvolvedObject.Kind, e.Namespace, e.InvolvedObject.Name, e.Reason, e.Message)
	}
	files["events.txt"] = text.String()
	return files
}

func addLogs(ctx context.Context, client *kube.Client, o *object.Object, files map[string]string) {
	status := object.As[corev1.Pod](o.Object).Status
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		for suffix, previous := range map[string]bool{".log": false, ".previous.log": true} {
			if log, err := client.Logs(ctx, object.KeyOf(o), c.Name, previous, evidenceLines); err == nil && log != "" {
				files[fmt.Sprintf("logs/%s/%s/%s%s", o.GetNamespace(), o.GetName(), c.Name, suffix)] = log
			}
		}
	}
}
