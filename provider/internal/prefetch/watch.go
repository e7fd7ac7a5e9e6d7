package prefetch

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

const (
	podEvents      = "involvedObject.kind=Pod"
	requestTimeout = 30 * time.Second
)

// watch follows the events of all pods until ctx ends. In a cluster that isn't new, earlier ones may tell of pulls that
// a stop has cut short, so those are left out.
func (r *Run) watch(ctx context.Context, config *rest.Config, isNew bool) error {
	config = rest.CopyConfig(config)
	config.QPS = -1
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	version, err := r.readCluster(ctx, client, isNew)
	if err != nil {
		return err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = podEvents
			return client.Events("").Watch(ctx, options)
		},
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	defer r.change(func() { clear(r.pulls.active) })
	checks := time.NewTicker(reminderInterval / 2)
	defer checks.Stop()
	for {
		select {
		case change, isOpen := <-watcher.ResultChan():
			if !isOpen {
				return errors.New("the watch has ended")
			}
			if event, isEvent := change.Object.(*corev1.Event); isEvent && change.Type != watch.Deleted {
				r.tell(func() string { return r.pulls.take(event, time.Now()) })
			}
		case <-checks.C:
			r.forgetEndedPulls(ctx, client)
		}
	}
}

// forgetEndedPulls is for those whose last event is lost, as when their namespace is being deleted.
func (r *Run) forgetEndedPulls(ctx context.Context, client corev1client.CoreV1Interface) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var active map[string]pull
	r.read(func() { active = maps.Clone(r.pulls.active) })
	for container, p := range active {
		if time.Since(p.began) < reminderInterval/2 {
			continue
		}
		pod, err := client.Pods(p.pod.Namespace).Get(ctx, p.pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && pod.Status.Phase != corev1.PodPending {
			r.change(func() { delete(r.pulls.active, container) })
		}
	}
}

// readCluster returns the resource version from which to watch the events.
func (r *Run) readCluster(ctx context.Context, client corev1client.CoreV1Interface, isNew bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.ListOptions{Limit: 1}
	if isNew {
		options = metav1.ListOptions{FieldSelector: podEvents}
	}
	events, err := client.Events("").List(ctx, options)
	if err != nil {
		return "", err
	}
	nodes, err := client.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	r.change(func() {
		// A list is in the order of names, and those of one pod's events end in their times.
		for i := 0; isNew && i < len(events.Items); i++ {
			r.pulls.take(&events.Items[i], events.Items[i].LastTimestamp.Time)
		}
		r.described = nodes.Items
		r.isUp = true
	})
	return events.ResourceVersion, nil
}
