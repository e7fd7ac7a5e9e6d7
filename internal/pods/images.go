package pods

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/internal/imagename"
)

// ImagesInUse returns the full names of the images that a pod of the cluster needs, or that a workload would start one with.
func (c *Cluster) ImagesInUse(ctx context.Context) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var all metav1.ListOptions
	pods, podsErr := c.client.CoreV1().Pods("").List(ctx, all)
	deployments, deploymentsErr := c.client.AppsV1().Deployments("").List(ctx, all)
	sets, setsErr := c.client.AppsV1().StatefulSets("").List(ctx, all)
	daemons, daemonsErr := c.client.AppsV1().DaemonSets("").List(ctx, all)
	cronJobs, cronJobsErr := c.client.BatchV1().CronJobs("").List(ctx, all)
	if err := errors.Join(podsErr, deploymentsErr, setsErr, daemonsErr, cronJobsErr); err != nil {
		return nil, err
	}

	used := map[string]bool{}
	add := func(spec corev1.PodSpec) {
		for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
			used[imagename.Full(container.Image)] = true
			for _, variable := range container.Env {
				used[imagename.Full(variable.Value)] = true
			}
		}
		for _, volume := range spec.Volumes {
			if volume.Image != nil {
				used[imagename.Full(volume.Image.Reference)] = true
			}
		}
	}
	for _, pod := range pods.Items {
		if !hasEnded(&pod) {
			add(pod.Spec)
		}
	}
	for _, deployment := range deployments.Items {
		add(deployment.Spec.Template.Spec)
	}
	for _, set := range sets.Items {
		add(set.Spec.Template.Spec)
	}
	for _, daemon := range daemons.Items {
		add(daemon.Spec.Template.Spec)
	}
	for _, cronJob := range cronJobs.Items {
		add(cronJob.Spec.JobTemplate.Spec.Template.Spec)
	}
	return used, nil
}
