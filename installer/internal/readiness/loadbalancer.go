package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

const (
	// addressTime is how long a LoadBalancer waits for any sign of something that would give it an address.
	addressTime = 10 * time.Second
	// cleanupFinalizer is put on a Service by a cloud's controller, or k3s's, when it takes the Service up.
	cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	// k3s runs a LoadBalancer as pods that have its ports as host ports, and these labels.
	balancerPodLabels = "svccontroller.k3s.cattle.io/svcname=%s,svccontroller.k3s.cattle.io/svcnamespace=%s"
)

// loadBalancerStatus waits for a Service's address, unless none is going to come. It works inside the cluster without.
func (f *Facts) loadBalancerStatus(o *object.Object, s Subject) Verdict {
	externalIPs, _ := object.Map(o.Object, "spec")["externalIPs"].([]any)
	if f.NoPods || len(externalIPs) > 0 || len(object.Maps(o.Object, "status", "loadBalancer", "ingress")) > 0 {
		return Ready
	}
	waiting := Verdict{Status: object.Status{Reason: "has no address yet"}}
	without := Ready
	if slices.Contains(o.GetFinalizers(), cleanupFinalizer) {
		pods, _ := f.view.List(kube.Query{Kind: object.Pod, Namespace: "kube-system", Labels: fmt.Sprintf(balancerPodLabels, o.GetName(), o.GetNamespace())})
		if len(pods) == 0 || !allLackPorts(pods) {
			return waiting
		}
		without.Doubt = "gets no address, since its ports are taken on every node, as Traefik takes 80 and 443. Give it other ports, or disable what holds them"
		return without
	}
	grace := addressTime
	if s.Timeout > 0 {
		grace = min(grace, s.Timeout/2)
	}
	waiting.RecheckAt = cmp.Or(s.ChangedAt, o.GetCreationTimestamp().Time).Add(grace)
	if f.Now.Before(waiting.RecheckAt) && !f.lacksLoadBalancers {
		return waiting
	}
	f.lacksLoadBalancers = true // so that a chain of them waits once
	without.Doubt = "has no address, and nothing in this cluster has begun to give it one. It can be reached from inside the cluster, and at its node ports"
	return without
}

// allLackPorts reports whether the scheduler has found, for each pod, that its host ports are taken.
func allLackPorts(pods []*object.Object) bool {
	return !slices.ContainsFunc(pods, func(pod *object.Object) bool {
		scheduled := object.FindCondition(pod, "PodScheduled")
		return scheduled.Status != "False" || !strings.Contains(scheduled.Message, "free ports")
	})
}
