// Package installer takes a deck's objects and charts and a cluster's rest.Config, and returns a ready environment
// with a stream of events, or the reason why not. It also plans, inspects and removes a deck. It knows no provider.
package installer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/sources"
)

// defaultTimeout bounds a source that has no timeout of its own.
const defaultTimeout = 5 * time.Minute

// Deck is what to install.
type Deck struct {
	Name, Namespace string
	// Instance tells several installations of one deck in one cluster apart.
	Instance string
	// Replaces, if set, is the namespace that the Deckfile names and that Namespace stands in for.
	Replaces string
	// Origin identifies the Deckfile.
	Origin string
	// Sources is nil if the Deckfile has no such key, and then nothing is pruned.
	Sources []sources.Source
	// Readiness holds the Deckfile's rules for custom kinds.
	Readiness []deckfile.ReadinessRule
	// Builds names the images that the deck builds, without tags. Whatever names one waits for Options.AwaitBuild.
	Builds []string
	// Pins gives some images a digest, which the objects then name.
	Pins imageuse.Pins
	// HasPlaceholders says that its secrets have been replaced, so it mustn't overwrite real ones unasked.
	HasPlaceholders bool
	// Only, if not empty, limits a plan to these sources and all that they need.
	Only []string
}

// Cluster is where to install it.
type Cluster struct {
	Config *rest.Config
	// NoPods skips what only a running pod could bring about.
	NoPods bool
	// NoControllers says that nothing would finish deleting a namespace.
	NoControllers bool
	// Images maps the full names of locally built images to their IDs. A workload restarts when its image's ID changes.
	Images map[string]string
	// HostPorts maps a port on this machine that a waitFor may name to the one in use, or to 0 if there is none.
	HostPorts map[int]int
	// NodeStarts says when each node was last started, where that is known. What a pod reported before then is void.
	NodeStarts map[string]time.Time

	dryRun bool
}

// Options says how to go about it.
type Options struct {
	// Wait requires every source to be ready.
	Wait bool
	// Timeout bounds each source that has none of its own. Zero means 5 minutes.
	Timeout time.Duration
	// Progress is told each change of a source's state. It must not block.
	Progress func(SourceStatus)
	// Info is told of things done and Warn of things doubtful. Both are called from several goroutines.
	Info, Warn func(message string)
	// Confirm is asked before anything is deleted that might be missed. If it is nil, the answer is no.
	Confirm func(question string) bool
	// DeleteClaims lets Remove delete claims and volumes without asking.
	DeleteClaims bool
	// NoHooks skips the delete hooks of the charts that Remove uninstalls, or that Install prunes.
	NoHooks bool
	// AwaitBuild returns the reference that stands for one of Deck.Builds, once the cluster can run it. It is called from
	// several goroutines. If it is nil or returns "", the image stays as the manifests name it.
	AwaitBuild func(ctx context.Context, image string) (string, error)
	// AwaitImage, if set, may hold up an object that runs an image, while that is on its way into the nodes. It is asked
	// only where the run would wait for the pods anyway, from several goroutines, and must return when ctx ends.
	AwaitImage func(ctx context.Context, ref string)
	// BuildsInNodes says that no registry has those references, so that no kubelet is to ask one for them.
	BuildsInNodes bool
	// Expires, if set, is when the deck may be collected from now on, or zero for never. Otherwise that stays as it is.
	Expires *time.Time
	// KnownExpiry is what this machine has noted of that. It counts where the cluster has no note, as after an earlier release.
	KnownExpiry time.Time
	// BeforePrune, if set, is told what has left the deck, before Install deletes that. Its error ends the run.
	BeforePrune func(ctx context.Context, objects []string) error
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	if o.Progress == nil {
		o.Progress = func(SourceStatus) {}
	}
	if o.AwaitBuild == nil {
		o.AwaitBuild = func(context.Context, string) (string, error) { return "", nil }
	}
	if o.Confirm == nil {
		o.Confirm = func(string) bool { return false }
	}
	for _, report := range []*func(string){&o.Info, &o.Warn} {
		if *report == nil {
			*report = func(string) {}
		}
	}
	return o
}

// State is how far a source is.
type State string

// The states of a source.
const (
	// Pending hasn't started.
	Pending State = "pending"
	// Applying has objects that are being written, or are parked.
	Applying State = "applying"
	// Waiting is applied, and waits for its waitFor or for a readiness that the run requires.
	Waiting State = "waiting"
	// Sleeping is done but for its sleep.
	Sleeping State = "sleeping"
	// Applied is all that the run requires, with objects that are still starting.
	Applied State = "applied"
	Ready   State = "ready"
	Skipped State = "skipped"
	Failed  State = "failed"
)

// SourceStatus is the state of one source.
type SourceStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Seconds runs from the source's start to when it was done.
	Seconds float64 `json:"seconds"`
	Objects int     `json:"objects"`
	Applied int     `json:"applied"`
	// Detail says in one line what it waits for, or why it is skipped.
	Detail string `json:"detail,omitempty"`
	// Diagnosis leads from symptom to cause. Each line is indented by its depth.
	Diagnosis []string `json:"diagnosis,omitempty"`
	// Skipped lists what a cluster without pods couldn't do.
	Skipped []string `json:"skipped,omitempty"`
}

// Result is what a run left.
type Result struct {
	Sources []SourceStatus `json:"sources"`
	// Routes are those of the deck's Ingresses.
	Routes []Route `json:"-"`
	// Expires is when the deck may be collected, or zero.
	Expires time.Time `json:"-"`
	Removal
}

// Route is a host and path that an Ingress serves. Host is empty for any.
type Route struct {
	Host, Path string
	TLS        bool
	// Address is where the Ingress's controller says that it listens. It is looked up only if Host is empty.
	Address string
}

// Removal is what was deleted, and what was not.
type Removal struct {
	Deleted []string `json:"deleted,omitempty"`
	Kept    []Kept   `json:"kept,omitempty"`
}

// Add takes in a later removal. What the earlier one has kept may have gone with that.
func (r *Removal) Add(later Removal) {
	r.Deleted = append(r.Deleted, later.Deleted...)
	r.Kept = slices.DeleteFunc(append(r.Kept, later.Kept...), func(kept Kept) bool { return slices.Contains(later.Deleted, kept.Object) })
}

// Kept is an object that is no longer wanted but wasn't deleted.
type Kept struct {
	Object string `json:"object"`
	Reason string `json:"reason"`
}
