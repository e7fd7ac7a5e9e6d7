package pods

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// namespace is the pods of one namespace, as a reflector keeps them. It is safe for concurrent use.
type namespace struct {
	cache.Store
	changed func()
	// answered says that they have been listed, or that this user may not list them.
	answered atomic.Bool
	// unreachable says that the latest request has had no answer.
	unreachable atomic.Bool
}

// watchNamespace calls changed after each change, until ctx ends.
func (c *Cluster) watchNamespace(ctx context.Context, name string, changed func(), warn func(string)) *namespace {
	n := &namespace{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), changed: changed}
	pods := c.client.CoreV1().Pods(name)
	note := func(err error) {
		wasUnreachable := n.unreachable.Swap(isUnanswered(err))
		if apierrors.IsForbidden(err) && !n.answered.Load() {
			warn(fmt.Sprintf("you may not list the pods of namespace %s, so they are left out.", name))
			n.answered.Store(true)
			changed()
		} else if wasUnreachable != isUnanswered(err) {
			changed()
		}
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := pods.List(ctx, options)
			note(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := pods.Watch(ctx, options)
			note(err)
			return watcher, err
		},
	}
	// The default pause grows to a minute, for which a cluster that is back would have no logs and no sync.
	pauses := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: 4, Cap: 2 * time.Second}
	go cache.NewReflectorWithOptions(source, &corev1.Pod{}, n, cache.ReflectorOptions{Backoff: pauses}).RunWithContext(ctx)
	return n
}

// isUnanswered reports whether a request has failed without a word from the API server.
func isUnanswered(err error) bool {
	_, hasStatus := errors.AsType[*apierrors.StatusError](err)
	return err != nil && !hasStatus
}

func (n *namespace) Add(pod any) error    { return n.told(n.Store.Add(pod)) }
func (n *namespace) Update(pod any) error { return n.told(n.Store.Update(pod)) }
func (n *namespace) Delete(pod any) error { return n.told(n.Store.Delete(pod)) }

func (n *namespace) Replace(pods []any, version string) error {
	err := n.Store.Replace(pods, version)
	n.answered.Store(true)
	return n.told(err)
}

func (n *namespace) told(err error) error {
	n.changed()
	return err
}
