// Package plan takes a deck's sources with their objects, and returns what each source and each object waits for,
// and why. It is pure, and its result has no cycle.
package plan

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/sourcename"
)

// Phase says when, and by what, an object is written.
type Phase int

// The phases. Those from PreHook on belong to a Helm release.
const (
	// Plain is an object that deck applies itself.
	Plain Phase = iota
	// ChartCRD is an object of a chart's crds/ folder. It becomes Plain in the plan.
	ChartCRD
	// Ensure is a source's namespace, which is made only if it is missing.
	Ensure
	// Render is no object, but the moment at which a chart can be rendered.
	Render
	PreHook
	Main
	PostHook
)

// IsHook reports whether the phase is one of a release's hooks.
func (p Phase) IsHook() bool { return p == PreHook || p == PostHook }

// Entry is an object as its source lists it. Hooks come in the order in which they run.
type Entry struct {
	Object *object.Object
	Phase  Phase
	// ShippedBy is set for a ChartCRD.
	ShippedBy *object.Shipper
}

// Source is the planner's input for one source.
type Source struct {
	deckfile.Source
	Entries []Entry
	// IsChart says that Entries may change when the chart is rendered against the cluster.
	IsChart bool
	// MustBeReady says that the run waits for it to be ready, whatever depends on it.
	MustBeReady bool
	// Omitted sources aren't installed, but their copy of a shared object still counts.
	Omitted bool
	// HookImages names the images of a chart's upgrade and delete hooks, which Entries may lack.
	HookImages []string
	// Warnings holds what was doubtful in its rendering.
	Warnings []string
}

// Input is what a plan is made from. Every source has its Namespace set.
type Input struct {
	Sources []Source
	// Scopes says which kinds are namespaced. It wins over the deck's CRDs, so that a later plan can keep an earlier one's keys.
	Scopes map[schema.GroupKind]bool
	// NamespaceLabels holds the labels of namespaces that exist.
	NamespaceLabels map[string]map[string]string
	// NoPods skips what only a pod could bring about.
	NoPods bool
	// Builds names the images that the deck builds.
	Builds []string
	// Rules holds the Deckfile's readiness rules.
	Rules []deckfile.ReadinessRule
	// Produces, if set, returns the Secrets that an object's controller will make.
	Produces func(*object.Object) []object.Key
	// Warnings holds what is doubtful about no one source.
	Warnings []string
}

// ID identifies a node across plans of one deck.
type ID struct {
	object.Key
	Phase Phase
	// Owner is empty for a Plain object, which sources may share.
	Owner string
}

// Node is something to write.
type Node struct {
	ID
	Object *object.Object
	// ShippedBy is the chart whose crds/ folder holds the copy that counts, or nil.
	ShippedBy *object.Shipper
	// Stages holds the sources that list it, the one that will start first at the front.
	Stages []*Stage
	Needs  []Need
	// Dropped holds the soft needs that would have closed a cycle.
	Dropped []Need
	// Skipped says why it isn't written.
	Skipped string
	// Shared says that another node writes the same object.
	Shared bool
	// Backends holds the workloads behind the Services that it makes the API server call.
	Backends []*Node
	// CAFrom is what will give it its caBundle, if that is known.
	CAFrom *Node
	// AnswersLater says that its backend comes only after its source is ready, so its source can't wait for it.
	AnswersLater bool
	// Operators holds the workloads that are likely to act on it, if it is a custom object.
	Operators []*Node
	// Reads holds the deck's ConfigMaps and Secrets whose change restarts it. ReadBy is the reverse, and
	// is set on the copy that is written last. Both cover omitted sources too.
	Reads, ReadBy []object.Key
	// Builds names those of the deck's builds that it refers to.
	Builds []string

	index  int
	vertex int
}

// IsObject tells what a source lists from the steps that deck adds.
func (n *Node) IsObject() bool { return n.Phase != Ensure && n.Phase != Render }

// IsIncluded reports whether it comes from a deck that this one includes.
func (n *Node) IsIncluded() bool { return n.Stages[0].Included.Namespace != "" }

// NeedKind is a way of waiting.
type NeedKind int

// The kinds of need.
const (
	// Applied is met when On has been written.
	Applied NeedKind = iota
	// Served is met when the server serves Kind.
	Served
	// Answers is met when Webhook, of the configuration On, answers.
	Answers
	// Exists is met when the object Key, which On produces, exists.
	Exists
	// HasPods is met when the workload On has its pods.
	HasPods
	// Built is met when Image is built, and the cluster can run it.
	Built
)

// Need is one thing that a node waits for.
type Need struct {
	Kind NeedKind
	// On is nil for a build, and for a kind that nothing in the deck defines.
	On      *Node
	Key     object.Key
	Served  schema.GroupVersionKind
	Webhook string
	Image   string
	// Hard says that the server refuses the write without it.
	Hard bool
	// OrderOnly says that the node works without On, and merely has to come later if both are written.
	OrderOnly bool
	// What completes "waits for", and Why may follow it.
	What, Why string
}

func (n Need) String() string {
	if n.Why == "" {
		return n.What
	}
	return n.What + ", " + n.Why
}

// Stage is a source in the plan.
type Stage struct {
	Source
	Index int
	// Skipped says why the source isn't installed.
	Skipped string
	// Nodes holds each of its nodes once. ByEntry has the node of each of its Entries.
	Nodes, ByEntry []*Node
	// Dependencies must be ready before it starts.
	Dependencies []*Stage
	// Follows, if set, must be submitted before it starts, and must have its waitFor hold unless IgnoresWaitFor.
	Follows        *Stage
	IgnoresWaitFor bool
	// GaveWay says why it doesn't simply follow the source above it.
	GaveWay string
	// Targets holds, for each entry of WaitFor, the nodes that it refers to.
	Targets [][]*Node
}

// Patterns returns the names under which an inventory may have what is the source's, as package sourcename matches them.
func (s *Stage) Patterns() []string {
	patterns := s.Names()
	for _, name := range s.Names() {
		if s.Type == deckfile.Include {
			patterns = append(patterns, sourcename.Within(name))
		}
	}
	return patterns
}

// Names returns the source's name, and the others that it has if its deck is included more than once.
func (s *Stage) Names() []string { return slices.Concat([]string{s.Name}, s.Included.Aliases) }

// ChartCRDs returns the nodes of a chart's crds/ folders, which come first among its entries.
func (s *Stage) ChartCRDs() []*Node {
	count := 0
	for count < len(s.ByEntry) && s.Entries[count].Phase == ChartCRD {
		count++
	}
	return s.ByEntry[:count]
}

// Rendered returns the node of each entry that a chart's templates gave.
func (s *Stage) Rendered() []*Node { return s.ByEntry[len(s.ChartCRDs()):] }

// Plan is the order of a deck.
type Plan struct {
	Stages []*Stage
	Nodes  []*Node
	// Scopes holds the scope that was taken for each kind.
	Scopes       map[schema.GroupKind]bool
	Warnings     []string
	HasWorkloads bool

	// edges is the graph's, once it has no cycle.
	edges [][]int
}

// Keys returns the key of each node.
func (p *Plan) Keys() []object.Key {
	keys := make([]object.Key, len(p.Nodes))
	for i, n := range p.Nodes {
		keys[i] = n.Key
	}
	return keys
}

// planner holds what the rules look things up in.
type planner struct {
	*Plan
	input Input
	graph *graph

	byID  map[ID]*Node
	byKey map[object.Key][]*Node
	// definers holds the CRD of each custom kind, and apiServices the APIService of each aggregated version.
	definers    map[schema.GroupKind]*Node
	definitions map[schema.GroupKind]object.Definition
	apiServices map[schema.GroupVersion]*Node
	// producers holds what will make each Secret, and producersByName the same nodes by their own namespace/name.
	producers       map[object.Key]*Node
	producersByName map[string]*Node
	bindings        map[object.Key][]*Node
	workloads       []workload
	problems        []error
}

// rules holds every ordering rule. Where two needs can't both hold, the one whose rule comes first here is kept.
var rules = []func(*planner){
	(*planner).sourceStructure,
	(*planner).namespaceNeeds,
	(*planner).kindNeeds,
	(*planner).waitForFacts,
	(*planner).copyNeeds,
	(*planner).roleNeeds,
	(*planner).workloadNeeds,
	(*planner).backendNeeds,
	(*planner).operatorFacts,
	(*planner).webhookNeeds,
	(*planner).renderNeeds,
	(*planner).interceptedFirst,
	(*planner).operatorWorkloads,
	(*planner).configReaders,
	(*planner).buildNeeds,
}

// New plans a deck.
func New(input Input) (*Plan, error) {
	p := &planner{
		Plan: &Plan{Scopes: map[schema.GroupKind]bool{}, Warnings: slices.Clone(input.Warnings)}, input: input,
		byID: map[ID]*Node{}, byKey: map[object.Key][]*Node{},
		definers: map[schema.GroupKind]*Node{}, definitions: map[schema.GroupKind]object.Definition{},
		apiServices: map[schema.GroupVersion]*Node{}, bindings: map[object.Key][]*Node{},
		producers: map[object.Key]*Node{}, producersByName: map[string]*Node{},
	}
	maps.Copy(p.Scopes, input.Scopes)
	for _, source := range input.Sources {
		if !source.Skip && !source.Omitted {
			p.Warnings = append(p.Warnings, source.Warnings...)
		}
	}
	p.makeStages()
	p.makeNodes()
	p.indexNodes()
	p.graph = newGraph(p.Plan)
	for _, rule := range rules {
		rule(p)
	}
	p.misspeltRules()
	contradictions := p.graph.resolve()
	p.listOrder()
	p.edges = p.graph.edges
	return p.Plan, errors.Join(slices.Concat(p.problems, contradictions)...)
}
