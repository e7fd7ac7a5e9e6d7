// Package readiness takes what is known of a cluster, and says whether an object is ready, a webhook answers, or an
// entry of waitFor holds. It does no I/O: what it would have to know and doesn't comes out as a question.
package readiness

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/expression"
)

// Facts is what is known of a cluster and of the deck that goes into it. Each judgement goes by that alone, and
// notes what it lacked for Questions to return.
type Facts struct {
	// NoPods takes for granted what only a running pod could bring about.
	NoPods    bool
	HostPorts HostPorts
	Kinds     *kube.Kinds
	Rules     *health.Rules
	// NodeStarts says when each node was last started, where that is known.
	NodeStarts map[string]time.Time
	// Now is the time of the judgements.
	Now time.Time
	// Planned holds the deck's own objects, and HasWorkloads says that one of them makes pods.
	Planned      []object.Key
	HasWorkloads bool

	view kube.View
	// definitions holds what the live CRDs say of their kinds.
	definitions map[schema.GroupKind]object.Definition
	// answers holds the latest answer to each probe, which is nil for yes.
	answers map[Probe]error
	asked   []Probe
	// firstSeenReady holds when each young container was first seen to be ready.
	firstSeenReady map[containerRun]time.Time
	// asWritten holds the edited custom objects as their writes left them.
	asWritten map[object.Key]*object.Object
	// lacksLoadBalancers says that a LoadBalancer has waited in vain for anything to take it up.
	lacksLoadBalancers bool
	judgements         map[object.Key]judged
	expressions        map[string]*expression.Expression
}

// Probe is a question that no watch can answer. It is one of the four types below.
type Probe interface{ isProbe() }

// KindServed asks whether the cluster serves a kind. An aggregated API can only be asked.
type KindServed struct{ Kind schema.GroupVersionKind }

// TypeServed asks the same of a type as kubectl takes it, such as deploy.
type TypeServed struct{ Type string }

// WebhookListens asks whether the API server can connect to a webhook's Service.
type WebhookListens struct {
	Service object.Key
	Port    int32
}

// AddressAnswers asks whether an http or tcp entry of waitFor holds.
type AddressAnswers struct {
	// Source keeps an answer that an earlier source got from counting for a later one.
	Source    string
	HTTP, TCP string
	Status    int
}

func (KindServed) isProbe()     {}
func (TypeServed) isProbe()     {}
func (WebhookListens) isProbe() {}
func (AddressAnswers) isProbe() {}

var allCRDs = kube.Query{Kind: object.CRD}

// Observe takes in what a watch has reported.
func (f *Facts) Observe(update kube.Update) {
	f.view.Apply(update)
	if update.Query != allCRDs {
		return
	}
	if f.definitions == nil {
		f.definitions = map[schema.GroupKind]object.Definition{}
	}
	for _, crd := range update.Objects {
		definition := object.Defines(crd)
		f.definitions[definition.Kind] = definition
	}
}

// Answer takes in the answer to a probe, which is nil for yes. A yes holds for good.
func (f *Facts) Answer(probe Probe, answer error) {
	if f.answers == nil {
		f.answers = map[Probe]error{}
	}
	f.answers[probe] = answer
}

// Answered reports whether a probe has had any answer.
func (f *Facts) Answered(probe Probe) bool {
	_, answered := f.answers[probe]
	return answered
}

// Questions returns what the judgements since the last call lacked: the queries that nothing watches yet, and
// the probes that have had no yes. A probe may come more than once.
func (f *Facts) Questions() ([]kube.Query, []Probe) {
	probes := f.asked
	f.asked = nil
	return f.view.Unwatched(), probes
}

// Loading reports whether any watch still awaits its first list.
func (f *Facts) Loading() bool { return f.view.Loading() }

// KnowsAll reports whether the judgements since the last call of Questions have had an answer to all that they asked.
func (f *Facts) KnowsAll() bool {
	return !f.view.Loading() && !slices.ContainsFunc(f.asked, func(probe Probe) bool { return !f.Answered(probe) })
}

// Watching reports whether the watch of a query has begun, so that it will miss nothing from now on.
func (f *Facts) Watching(q kube.Query) bool { return f.view.Listed(q) }

// Exists reports whether an object exists. One that this user may not look at is taken to.
func (f *Facts) Exists(key object.Key) bool {
	seen := f.view.Get(kube.Only(key), key.Name)
	return seen.Exists() || seen.Denied
}

// Served reports whether the cluster serves a kind.
func (f *Facts) Served(kind schema.GroupVersionKind) bool {
	if _, known := f.Kinds.Exact(kind); known {
		return true
	}
	f.awaitKinds(KindServed{kind})
	return false
}

// awaitKinds asks for both ways in which Kinds can grow: a CRD that a watch shows, and a probe of discovery.
func (f *Facts) awaitKinds(probe Probe) {
	f.view.Listed(allCRDs)
	f.holds(probe)
}

// holds reports whether a probe has had a yes, and asks for it if not.
func (f *Facts) holds(probe Probe) bool {
	answer, answered := f.answers[probe]
	if answered && answer == nil {
		return true
	}
	f.asked = append(f.asked, probe)
	return false
}
