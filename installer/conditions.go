package installer

import (
	"context"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// condition is a need that only the cluster can show to be met. Items with the same need share one.
type condition struct {
	need  plan.Need
	items []*item
	met   bool
}

type conditionKey struct {
	kind plan.NeedKind
	on   *plan.Node
	what string
}

// met reports whether a need holds, and parks the item on it if not.
func (r *run) met(it *item, need plan.Need) bool {
	key := conditionKey{need.Kind, need.On, need.What}
	c := r.conditions[key]
	if c == nil {
		c = &condition{need: need, met: r.holds(need)}
		r.conditions[key] = c
	}
	if !c.met {
		it.condition, c.items = c, append(c.items, it)
	}
	return c.met
}

func (r *run) checkConditions() (moved bool) {
	var freed []*item
	for _, c := range r.conditions {
		if !c.met && r.holds(c.need) {
			c.met, freed, c.items = true, append(freed, c.items...), nil
		}
	}
	for _, it := range freed {
		r.advance(it)
	}
	return len(freed) > 0
}

func (r *run) holds(need plan.Need) bool {
	switch need.Kind {
	case plan.Served:
		return r.served(need.Served)
	case plan.Answers:
		return r.silence(r.items[need.On.ID], need.Webhook).reason == ""
	case plan.Exists:
		seen := r.watches.Get(kube.Query{Kind: need.Key.GroupKind, Namespace: need.Key.Namespace, Name: need.Key.Name}, need.Key.Name)
		return seen.Exists() || seen.Denied
	case plan.HasPods:
		on := r.items[need.On.ID]
		pods, seen := r.watches.List(kube.Query{Kind: object.Pod, Namespace: on.Namespace, Labels: object.PodSelector(on.Object)})
		replicas, set, _ := unstructured.NestedInt64(on.Object.Object, "spec", "replicas")
		return seen.Denied || on.status.Ready || set && int64(len(pods)) >= replicas || !set && len(pods) > 0
	}
	return true
}

// served reports whether the cluster serves a kind. CRDs are watched; an aggregated API can only be asked.
func (r *run) served(kind schema.GroupVersionKind) bool {
	if _, known := r.client.Exact(kind); known {
		return true
	}
	if definition, established := r.definition(kind.GroupKind()); established && slices.Contains(definition.Versions, kind.Version) {
		r.client.Learn(definition)
		return true
	}
	r.probe(probeKey{"served", kind.String()}, func(ctx context.Context) error {
		err := r.client.RefreshVersion(ctx, kind.GroupVersion())
		if _, known := r.client.Exact(kind); err == nil && !known {
			return kube.NotServedError{Kind: kind.GroupKind()}
		}
		return err
	})
	return false
}

// definition returns what the live CRD of a kind says, and whether that is established.
func (r *run) definition(kind schema.GroupKind) (object.Definition, bool) {
	if r.definitions == nil {
		r.definitions = map[schema.GroupKind]*object.Object{}
		crds, _ := r.watches.List(kube.Query{Kind: object.CRD})
		for _, crd := range crds {
			r.definitions[object.Defines(crd).Kind] = crd
		}
	}
	if crd := r.definitions[kind]; crd != nil {
		return object.Defines(crd), object.StatusOf(crd, false).Ready
	}
	return object.Definition{}, false
}

const unregistered = "isn't registered yet"

// quiet is why a webhook doesn't answer. Its reason is empty if it does.
type quiet struct {
	reason string
	// service is set if the backend is what is missing.
	service object.Key
	lacksCA bool
}

// silence says why one webhook of an applied configuration, or any of them for "", doesn't answer.
func (r *run) silence(configuration *item, name string) quiet {
	seen := r.watches.Get(kube.Query{Kind: configuration.GroupKind}, configuration.Name)
	if seen.Denied || configuration.Skipped != "" {
		return quiet{}
	}
	if !seen.Exists() || !seen.Reflects(configuration.resourceVersion) {
		return quiet{reason: unregistered}
	}
	for _, webhook := range object.Webhooks(seen.Object) {
		if name != "" && webhook.Name != name || webhook.Service.Name == "" {
			continue
		}
		if !r.hasEndpoint(webhook.Service) {
			return quiet{reason: fmt.Sprintf("has no ready endpoint behind %s", webhook.Service), service: webhook.Service}
		}
		if !webhook.HasCA {
			return quiet{reason: "has no CA yet", lacksCA: true}
		}
		address := fmt.Sprint(webhook.Service, webhook.Port)
		if p := r.probe(probeKey{"webhook", address}, func(ctx context.Context) error { return r.client.Reach(ctx, webhook) }); !p.ok {
			return quiet{reason: fmt.Sprintf("doesn't accept connections at %s yet", webhook.Service), service: webhook.Service}
		}
	}
	return quiet{}
}

func (r *run) hasEndpoint(service object.Key) bool {
	endpointSlices, seen := r.watches.List(kube.Query{Kind: object.EndpointSlice, Namespace: service.Namespace, Labels: discoveryv1.LabelServiceName + "=" + service.Name})
	for _, slice := range endpointSlices {
		for _, endpoint := range object.Maps(slice.Object, "endpoints") {
			if object.Map(endpoint, "conditions")["ready"] != false {
				return true
			}
		}
	}
	live := r.watches.Get(kube.Query{Kind: object.Service, Namespace: service.Namespace, Name: service.Name}, service.Name)
	return seen.Denied || live.Exists() && object.Text(live.Object.Object, "spec", "type") == "ExternalName"
}

// probe is a question that no watch can answer. It is asked again, with backoff, until the answer is yes.
type probe struct {
	ok, tried, running bool
	err                error
	pacing
}

type probeKey struct{ kind, subject string }

// pacing spaces out the tries of something that has failed. News brings the next one forward.
type pacing struct {
	last, next time.Time
	backoff    kube.Backoff
}

// newsPause keeps a burst of changes from becoming a burst of tries.
const newsPause = 100 * time.Millisecond

func (p *pacing) failed() {
	p.last = time.Now()
	p.next = p.last.Add(p.backoff.Next())
}

// due reports whether it is time for another try, and otherwise sets the alarm for it.
func (r *run) due(p *pacing) bool {
	if soon := p.last.Add(newsPause); r.news && soon.Before(p.next) {
		p.next = soon
	}
	if time.Now().Before(p.next) {
		r.wakeAt(p.next)
		return false
	}
	return true
}

func (r *run) probe(key probeKey, ask func(context.Context) error) *probe {
	p := r.probes[key]
	if p == nil {
		p = &probe{}
		r.probes[key] = p
	}
	if p.ok || p.running || !r.due(&p.pacing) {
		return p
	}
	p.running = true
	go func() {
		err := ask(r.ctx)
		r.post(func() {
			p.ok, p.tried, p.running, p.err = err == nil, true, false, err
			p.failed()
		})
	}()
	return p
}
