package prefetch

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	for change := range watcher.ResultChan() {
		event, isEvent := change.Object.(*corev1.Event)
		if !isEvent || change.Type == watch.Deleted {
			continue
		}
		var line string
		r.change(func() { line = r.kubelets.take(event, time.Now()) })
		if line != "" {
			r.log.Progress(line)
		}
	}
	return errors.New("the watch has ended")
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
			r.kubelets.take(&events.Items[i], events.Items[i].LastTimestamp.Time)
		}
		r.described = nodes.Items
		r.isUp = true
	})
	return events.ResourceVersion, nil
}
