package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/ptr"

	"github.com/getdeck/deck/deckfile"
)

// podTimeout is how long a connection waits for a ready pod, which covers a restart.
const podTimeout = 30 * time.Second

var errNoPod = errors.New("it has no ready pod")

// endpoint is a port of a pod.
type endpoint struct {
	pod  string
	port int
}

// search is the objects among which a forward's endpoint is to be found.
type search struct {
	client   rest.Interface
	resource string
	options  metav1.ListOptions
	// pick returns the endpoint that an object offers, if it does.
	pick func(runtime.Object) (endpoint, bool)
}

// Check returns why a forward leads nowhere, if its object or that object's port is missing.
func (c *Cluster) Check(ctx context.Context, f deckfile.Forward) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.searchFor(ctx, f)
	return err
}

// awaitEndpoint returns a ready pod behind a forward, as soon as there is one.
func (c *Cluster) awaitEndpoint(ctx context.Context, f deckfile.Forward) (found endpoint, err error) {
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	s, err := c.searchFor(ctx, f)
	if err != nil {
		return found, err
	}
	source := cache.NewFilteredListWatchFromClient(s.client, s.resource, f.Namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = s.options.LabelSelector
		options.FieldSelector = s.options.FieldSelector
	})
	list, err := source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return found, err
	}
	items, _ := meta.ExtractList(list) // it is one
	for _, item := range items {
		if found, ok := s.pick(item); ok {
			return found, nil
		}
	}
	_, err = watchtools.Until(ctx, list.(metav1.ListInterface).GetResourceVersion(), source, func(event watch.Event) (ok bool, _ error) {
		if event.Type == watch.Added || event.Type == watch.Modified {
			found, ok = s.pick(event.Object)
		}
		return ok, nil
	})
	if err != nil && ctx.Err() != nil {
		return found, errNoPod
	}
	return found, err
}

func (c *Cluster) searchFor(ctx context.Context, f deckfile.Forward) (search, error) {
	if f.Resource == "service" {
		return c.searchService(ctx, f)
	}
	s := search{client: c.client.CoreV1().RESTClient(), resource: "pods"}
	s.pick = func(o runtime.Object) (endpoint, bool) {
		pod := o.(*corev1.Pod)
		// One that is named is meant even if it isn't ready, as when it waits for a debugger.
		usable := isReady(pod) || f.Resource == "pod" && pod.Status.Phase == corev1.PodRunning
		return endpoint{pod.Name, f.Port}, usable && !hasEnded(pod)
	}
	if f.Resource == "pod" {
		s.options.FieldSelector = "metadata.name=" + f.Name
		return s, nil
	}
	// Each kind of workload has its selector in the same place.
	var workload struct {
		Spec struct{ Selector *metav1.LabelSelector }
	}
	request := c.client.AppsV1().RESTClient().Get().Namespace(f.Namespace).Resource(f.Resource + "s").Name(f.Name)
	answer := request.SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := answer.Error(); err != nil {
		return s, err
	}
	stored, _ := answer.Raw()
	err := json.Unmarshal(stored, &workload)
	s.options.LabelSelector = metav1.FormatLabelSelector(workload.Spec.Selector)
	return s, err
}

// searchService goes by the Service's endpoints, which also works where an operator picks the pods, and for named ports.
func (c *Cluster) searchService(ctx context.Context, f deckfile.Forward) (search, error) {
	service, err := c.client.CoreV1().Services(f.Namespace).Get(ctx, f.Name, metav1.GetOptions{})
	if err != nil {
		return search{}, err
	}
	at := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == f.Port && p.Protocol == corev1.ProtocolTCP })
	if at < 0 && len(service.Spec.Ports) > 0 && f.Port != 0 {
		var ports []int32
		for _, p := range service.Spec.Ports {
			ports = append(ports, p.Port)
		}
		return search{}, fmt.Errorf("it has no TCP port %d, but only %v", f.Port, ports)
	}
	s := search{client: c.client.DiscoveryV1().RESTClient(), resource: "endpointslices"}
	s.options.LabelSelector = discoveryv1.LabelServiceName + "=" + f.Name
	s.pick = func(o runtime.Object) (endpoint, bool) {
		slice := o.(*discoveryv1.EndpointSlice)
		if at < 0 {
			return readyEndpoint(slice, f.Port) // a headless Service needn't list ports, and a command needs none
		}
		for _, port := range slice.Ports {
			if port.Port != nil && ptr.Deref(port.Name, "") == service.Spec.Ports[at].Name {
				return readyEndpoint(slice, int(*port.Port))
			}
		}
		return endpoint{}, false
	}
	return s, nil
}

func readyEndpoint(slice *discoveryv1.EndpointSlice, port int) (endpoint, bool) {
	for _, e := range slice.Endpoints {
		if e.TargetRef != nil && e.TargetRef.Kind == "Pod" && ptr.Deref(e.Conditions.Ready, true) && !ptr.Deref(e.Conditions.Terminating, false) {
			return endpoint{e.TargetRef.Name, port}, true
		}
	}
	return endpoint{}, false
}
