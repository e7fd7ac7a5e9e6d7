package pods

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/internal/wake"
)

// Tracker follows the pods that a deck's objects own, at any depth, in the namespaces where it has objects.
// It is safe for concurrent use.
type Tracker struct {
	cluster *Cluster
	warn    func(message string)
	// stale has a value when the pods have to be sorted out again.
	stale wake.Signal

	mutex sync.Mutex
	// sources maps each of the deck's objects to its source. It is nil until they are known.
	sources map[Key]string
	view    View
	changed chan struct{}

	// These belong to Run.
	namespaces map[string]*namespace
	owners     map[types.UID][]Key
}

// View is the deck's pods at one moment, in the order of their names.
type View struct {
	Pods []Pod
	// Known is false until each namespace has been listed.
	Known bool
	// Unreachable says that the cluster doesn't answer, so that the pods are as they last were.
	Unreachable bool
	// Changed is closed when there is a later view.
	Changed <-chan struct{}
}

// Readiness returns a text that changes when a pod that is to keep running becomes ready, or stops being so.
func (v View) Readiness() (text string) {
	if v.Unreachable {
		return "unknown"
	}
	for _, pod := range v.Pods {
		if KeepsRunning(pod.Pod) && isReady(pod.Pod) {
			text += string(pod.UID)
		}
	}
	return text
}

// NewTracker returns a tracker that knows of no object yet. It needs Run.
func (c *Cluster) NewTracker(warn func(message string)) *Tracker {
	t := &Tracker{cluster: c, warn: warn, stale: wake.New(), changed: make(chan struct{}), namespaces: map[string]*namespace{}}
	t.view.Changed = t.changed
	return t
}

// SetObjects says which objects are the deck's, and of which source.
func (t *Tracker) SetObjects(sources map[Key]string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sources = sources
	t.stale.Send()
}

// View returns the pods as they are now.
func (t *Tracker) View() View {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.view
}

// Run keeps the view up to date until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	for {
		select {
		case <-t.stale:
		case <-ctx.Done():
			return
		}
		t.mutex.Lock()
		sources := t.sources
		t.mutex.Unlock()
		t.watchNamespaces(ctx, sources)
		view := View{Known: true}
		for _, n := range t.namespaces {
			view.Known = view.Known && n.answered.Load()
			view.Unreachable = view.Unreachable || n.unreachable.Load()
		}
		view.Pods = t.sortOut(ctx, sources)
		t.publish(view)
	}
}

func (t *Tracker) publish(view View) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	close(t.changed)
	t.changed = make(chan struct{})
	t.view = view
	t.view.Changed = t.changed
}

// watchNamespaces starts the watches that are missing.
func (t *Tracker) watchNamespaces(ctx context.Context, sources map[Key]string) {
	for key := range sources {
		name := key.Namespace
		if key.Group == "" && key.Kind == "Namespace" {
			name = key.Name
		}
		if name != "" && t.namespaces[name] == nil {
			t.namespaces[name] = t.cluster.watchNamespace(ctx, name, t.stale.Send, t.warn)
		}
	}
}

// sortOut returns the deck's among all pods. It looks up the owners of each only once.
func (t *Tracker) sortOut(ctx context.Context, sources map[Key]string) (pods []Pod) {
	known := t.owners
	t.owners = map[types.UID][]Key{}
	for _, n := range t.namespaces {
		for _, stored := range n.List() {
			pod := stored.(*corev1.Pod)
			owners, isKnown := known[pod.UID]
			var err error
			if !isKnown {
				owners, err = t.cluster.lineage(ctx, pod)
			}
			if err == nil {
				t.owners[pod.UID] = owners
			}
			for _, key := range append([]Key{{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}}, owners...) {
				if source, isDecks := sources[key]; isDecks {
					pods = append(pods, Pod{pod, source, key.Name, key.Kind})
					break
				}
			}
		}
	}
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace)) })
	return pods
}
