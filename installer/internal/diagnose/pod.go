package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/podsecrets"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

// logLines is how much of a log goes into a diagnosis.
const logLines = 8

// pod says what is wrong with one pod, in a sentence that begins with subject. Its log, its events and its runtime's
// messages may all quote what it was given, which the deck needn't hold, so the run's mask learns that first.
func pod(ctx context.Context, client *kube.Client, p corev1.Pod, subject string) Cause {
	cause := podCause(ctx, client, p, subject)
	if len(cause.Lines) == 0 {
		return cause
	}
	mask := redact.From(ctx)
	withheld := podsecrets.LearnNamespace(ctx, client.Secrets(p.Namespace), mask).LearnPod(ctx, &p)
	if withheld != "" && len(cause.Log) > 0 {
		cause.Log = nil
		cause.Lines = append(cause.Lines, "whose log is left out, since "+withheld)
	}
	// A caller of the installer alone has no mask in its context, and nobody else knows these secrets.
	cause.Lines = mask.Lines(cause.Lines)
	cause.Log = mask.Lines(cause.Log)
	return cause
}

func podCause(ctx context.Context, client *kube.Client, p corev1.Pod, subject string) Cause {
	key := object.Named(object.Pod, p.Namespace, p.Name)
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			reason, _, _ := strings.Cut(condition.Message, " preemption:")
			reason, _, _ = strings.Cut(reason, " no new claims")
			cause := because("%s can't be scheduled: %s", subject, strings.TrimSuffix(cmp.Or(reason, condition.Reason), "."))
			cause.Lines = append(cause.Lines, pressure(ctx, client, "")...)
			return cause
		}
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return Cause{}
		}
	}
	if p.Status.Reason == "Evicted" {
		cause := because("%s was evicted: %s", subject, p.Status.Message)
		cause.Lines = append(cause.Lines, pressure(ctx, client, p.Spec.NodeName)...)
		return cause
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
		switch ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
		case c.Ready:
		case c.State.Terminated != nil && ended.ExitCode == 0 && p.Spec.RestartPolicy != corev1.RestartPolicyAlways: // its last try has succeeded
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason):
			cause := because("%s can't pull %q: %s", subject, c.Image, pullError(waiting))
			// The kubelet may not yet have noticed a build that has just been loaded.
			cause.Fatal = waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull" && !imagename.IsBuild(c.Image)
			return cause
		case strings.HasPrefix(waiting.Reason, "CreateContainer"), waiting.Reason == "RunContainerError":
			return because("%s can't start container %s: %s", subject, c.Name, waiting.Message)
		case ended != nil && (ended.ExitCode != 0 || c.RestartCount > 0):
			cause := because("%s %s", subject, crash(c.Name, ended))
			log, _ := client.Logs(ctx, key, c.Name, c.State.Running != nil, logLines)
			log = strings.TrimSpace(log)
			if log != "" && !strings.HasPrefix(log, "unable to retrieve container logs") {
				cause.Log = strings.Split(log, "\n")
			}
			return cause
		}
	}
	if lines := pressure(ctx, client, p.Spec.NodeName); p.Spec.NodeName != "" && len(lines) > 0 {
		return Cause{Lines: append([]string{subject + " isn't ready"}, lines...)}
	}
	if pulling := pullUnderWay(ctx, client, p); pulling != "" {
		return because("%s %s", subject, pulling)
	}
	if event := lastEvent(ctx, client, p.Namespace, string(p.UID), true); event != nil && event.Reason != "FailedScheduling" && p.Status.Phase != corev1.PodSucceeded {
		return because("%s reports %s: %s", subject, event.Reason, event.Message)
	}
	return Cause{}
}

// pullUnderWay returns "" unless the last that a pod has done is to begin a pull. It gives the time in coarse steps,
// since each change of a source's line is one more line in a log.
func pullUnderWay(ctx context.Context, client *kube.Client, p corev1.Pod) string {
	if p.Status.Phase != corev1.PodPending {
		return ""
	}
	event := lastEvent(ctx, client, p.Namespace, string(p.UID), false)
	if event == nil || event.Reason != "Pulling" {
		return ""
	}
	image := "its image"
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+c.Name+"}") {
			image = imagename.Short(c.Image)
		}
	}
	const step = 10 * time.Second
	if took := time.Since(eventTime(*event)).Truncate(step); took > 0 {
		return fmt.Sprintf("has been pulling %s for %s", image, words.Duration(took))
	}
	return "is pulling " + image
}

// pullError drops the layers that the kubelet and containerd wrap around what the registry said.
func pullError(waiting *corev1.ContainerStateWaiting) string {
	text := cmp.Or(waiting.Message, waiting.Reason)
	if at := strings.LastIndex(text, "failed to resolve reference "); at >= 0 {
		_, text, _ = strings.Cut(text[at:], `": `)
	}
	if strings.HasSuffix(text, ": not found") {
		return "not found"
	}
	return text
}

func crash(container string, ended *corev1.ContainerStateTerminated) string {
	switch ended.Reason {
	case "OOMKilled":
		return fmt.Sprintf("ran out of memory in container %s", container)
	case "StartError":
		return fmt.Sprintf("can't start container %s: %s", container, ended.Message)
	}
	return fmt.Sprintf("crashed: container %s exited with code %d", container, ended.ExitCode)
}

// pressure names the nodes, or the one node, that are short of something or down.
func pressure(ctx context.Context, client *kube.Client, name string) (lines []string) {
	nodes, _ := client.List(ctx, kube.Query{Kind: object.Node, Name: name})
	for _, o := range nodes {
		for _, condition := range object.As[corev1.Node](o.Object).Status.Conditions {
			switch {
			case condition.Type == corev1.NodeDiskPressure && condition.Status == corev1.ConditionTrue:
				lines = append(lines, fmt.Sprintf("and Node %s has DiskPressure: free some space on the disk that it uses", o.GetName()))
			case strings.HasSuffix(string(condition.Type), "Pressure") && condition.Status == corev1.ConditionTrue:
				lines = append(lines, fmt.Sprintf("and Node %s has %s: %s", o.GetName(), condition.Type, condition.Message))
			case condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue:
				lines = append(lines, fmt.Sprintf("and Node %s isn't ready: %s", o.GetName(), condition.Message))
			}
		}
	}
	return lines[:min(len(lines), 3)]
}
