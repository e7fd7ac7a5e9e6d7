package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Pod is a pod of the deck, which nobody may change.
type Pod struct {
	*corev1.Pod
	// Workload names the object of the deck that is the pod or owns it, and Source is that object's.
	Source, Workload string
	// Kind is that object's.
	Kind string
}

// IsRunningJob reports whether the pod is at work for one of the deck's own Jobs.
func (p Pod) IsRunningJob() bool {
	runs := func(c Container) bool { return c.Status.State.Running != nil }
	return p.Kind == "Job" && !hasEnded(p.Pod) && slices.ContainsFunc(p.Containers(), runs)
}

// hasEnded reports whether a pod will start no more containers.
func hasEnded(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// KeepsRunning reports whether a pod is one that isn't meant to end, and hasn't.
func KeepsRunning(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && !hasEnded(pod)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Container is a container of one of the deck's pods.
type Container struct {
	Pod    Pod
	Status corev1.ContainerStatus
}

// Containers returns those that have a status, init containers first.
func (p Pod) Containers() (containers []Container) {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		containers = append(containers, Container{p, status})
	}
	return containers
}

// Image returns the image as the pod's spec names it.
func (c Container) Image() string {
	for _, spec := range slices.Concat(c.Pod.Spec.InitContainers, c.Pod.Spec.Containers) {
		if spec.Name == c.Status.Name {
			return spec.Image
		}
	}
	return ""
}

// String names the pod, and the container too if the pod has several.
func (c Container) String() string {
	if len(c.Pod.Spec.InitContainers)+len(c.Pod.Spec.Containers) > 1 {
		return c.Pod.Name + "/" + c.Status.Name
	}
	return c.Pod.Name
}

func (c Container) hasStarted() bool {
	return c.Status.State.Running != nil || c.Status.State.Terminated != nil
}

// Failure returns how a container that is to keep running has failed, unless it runs again. It is nil otherwise.
func (c Container) Failure() *corev1.ContainerStateTerminated {
	ended := c.Status.State.Terminated
	if c.Status.State.Waiting != nil {
		ended = c.Status.LastTerminationState.Terminated
	}
	if ended == nil || ended.ExitCode == 0 || hasEnded(c.Pod.Pod) {
		return nil
	}
	return ended
}
