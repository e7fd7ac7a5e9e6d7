package schedule

import (
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// Decisions is what to do after a step. The comment on each field names the events that must come of it.
type Decisions struct {
	// Writes are to be written side by side. Each gives one Written or Refused.
	Writes []*plan.Node
	// Watches are to be watched from now on. Each gives Observed, again and again.
	Watches []kube.Query
	// Probes are to be tried once. Each gives one Answered.
	Probes []readiness.Probe
	// Builds names the images to wait for. Each gives one Built.
	Builds []string
	// StartHelm holds the sources whose charts are to be installed now. Each gives Replanned when it is rendered,
	// HelmOffered for each of its steps, and HelmReturned.
	StartHelm []*Source
	// ResumeHelm holds those whose latest step is through, so that Helm may go on to the next.
	ResumeHelm []*Source
	// StuckPods are to be deleted, so that their StatefulSets replace them. Each gives one PodDeleted.
	StuckPods []StuckPod
	// LookAgain says that something goes ahead after a wait, so what was read of the cluster before is out of date.
	LookAgain bool

	// Completed holds the Jobs that were seen to succeed.
	Completed []object.Key
	// Failed holds the objects that were seen to fail, and that the next run has to write again.
	Failed []object.Key
	// Moved holds the sources that have passed a milestone.
	Moved []*Source
	// WakeAt, if not zero, is when to step again even if nothing happens.
	WakeAt time.Time
	// Done says that the run is over. It has succeeded unless the state has a Failure.
	Done bool
}

// StuckPod is a pod of an old revision that holds up the rollout of its StatefulSet.
type StuckPod struct {
	Pod         *object.Object
	StatefulSet object.Key
}

// Event is something that has happened. It is one of the types below.
type Event interface{ isEvent() }

// Tick asks for the sources' clocks to be brought up to date. A timeout is noticed only then.
type Tick struct{}

// Discovered says what the cluster is known to serve by now.
type Discovered struct{ Kinds *kube.Kinds }

// Observed is the report of a watch.
type Observed struct{ kube.Update }

// Answered is the outcome of a probe. Err is nil for yes.
type Answered struct {
	Probe readiness.Probe
	Err   error
}

// Written says that an object is in the cluster as the deck has it.
type Written struct {
	ID              plan.ID
	ResourceVersion string
	// Changed says that the server's state changed.
	Changed bool
	// Finished says that the object has nothing more to show, as a Job that has run and been cleaned up.
	Finished bool
	// RestartsReaders says that it is config which has changed, so that whatever reads it has to be written after it.
	RestartsReaders bool
	// Kept says that it is a CRD which was left as it is, since the deck's copy would have downgraded it.
	Kept bool
}

// PodDeleted says that the attempt to delete a stuck pod is over.
type PodDeleted struct{}

// Refused says that a write failed.
type Refused struct {
	ID  plan.ID
	Err error
}

// Built says that the cluster can run an image, or why it can't.
type Built struct {
	Image string
	Err   error
}

// Replanned brings the plan in which a chart's real objects have replaced its preview.
type Replanned struct{ Plan *plan.Plan }

// HelmOffered says that Helm has come to a hook or to a chart's manifest, and waits until that is through.
type HelmOffered struct {
	Source int
	Phase  plan.Phase
	// From and To slice the source's Rendered nodes.
	From, To int
}

// HelmReturned says that Helm is done with a chart.
type HelmReturned struct {
	Source int
	Err    error
}

func (Tick) isEvent()         {}
func (Discovered) isEvent()   {}
func (Observed) isEvent()     {}
func (Answered) isEvent()     {}
func (Written) isEvent()      {}
func (PodDeleted) isEvent()   {}
func (Refused) isEvent()      {}
func (Built) isEvent()        {}
func (Replanned) isEvent()    {}
func (HelmOffered) isEvent()  {}
func (HelmReturned) isEvent() {}
