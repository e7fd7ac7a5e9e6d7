package object

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// Status is how far an object is.
type Status struct {
	Ready bool
	// Failed says that it will never be ready.
	Failed bool
	// Reason completes a sentence that begins with the object, if it isn't ready.
	Reason string
}

// HasStatus reports whether an object of this kind can exist and not be ready.
func HasStatus(kind schema.GroupKind) bool {
	return !BuiltIn(kind.Group) || IsWorkload(kind) && kind != CronJob || kind == Claim || kind == CRD || kind == APIService
}

// Condition is one of an object's status conditions.
type Condition struct {
	Status, Reason, Message string
	// Stale says that it was set for an earlier generation of the object.
	Stale bool
	// Since is when its status last changed.
	Since time.Time
}

// FindCondition returns the condition of a type, whatever its case. Its Status is empty if there is none.
func FindCondition(o *Object, name string) Condition {
	for _, fields := range Maps(o.Object, "status", "conditions") {
		if strings.EqualFold(Text(fields, "type"), name) {
			stale := behind(o, fields) || behind(o, Map(o.Object, "status"))
			return Condition{Text(fields, "status"), Text(fields, "reason"), Text(fields, "message"), stale, Time(fields, "lastTransitionTime")}
		}
	}
	return Condition{}
}

func behind(o *Object, fields map[string]any) bool {
	observed, found, _ := unstructured.NestedInt64(fields, "observedGeneration")
	return found && observed > 0 && observed < o.GetGeneration()
}

func (c Condition) holds() bool { return c.Status == "True" && !c.Stale }

func (c Condition) detail() string {
	if text := cmp.Or(c.Message, c.Reason); text != "" {
		return ": " + text
	}
	return ""
}

// StatusOf judges an object of a built-in kind.
func StatusOf(o *Object) Status {
	if o.GetDeletionTimestamp() != nil && KeyOf(o).GroupKind != Job {
		return Status{Reason: "is being deleted"}
	}
	// kstatus calls a running Job, a failed Pod, an unavailable APIService and any StatefulSet with OnDelete ready.
	// It never calls a paused Deployment so.
	switch KeyOf(o).GroupKind {
	case Job:
		if failed := FindCondition(o, "Failed"); failed.holds() {
			return Status{Failed: true, Reason: "failed" + failed.detail()}
		}
		return Status{Ready: FindCondition(o, "Complete").holds() || Map(o.Object, "spec")["suspend"] == true, Reason: "hasn't completed"}
	case Pod:
		phase := Text(o.Object, "status", "phase")
		if phase == "Failed" {
			return Status{Failed: true, Reason: "failed"}
		}
		return Status{Ready: phase == "Succeeded" || FindCondition(o, "Ready").Status == "True", Reason: "isn't ready"}
	case APIService:
		available := FindCondition(o, "Available")
		return Status{Ready: available.holds(), Reason: "isn't available" + available.detail()}
	case CRD:
		if names := FindCondition(o, "NamesAccepted"); names.Status == "False" {
			return Status{Failed: true, Reason: "was refused" + names.detail()}
		}
		return Status{Ready: FindCondition(o, "Established").Status == "True", Reason: "isn't established"}
	case Claim:
		return Status{Ready: Text(o.Object, "status", "phase") == "Bound", Reason: "isn't bound"}
	case Deployment:
		if isPaused(o) {
			available := Number(o.Object, "status", "availableReplicas")
			return Status{Ready: Observed(o) && available >= Replicas(o), Reason: fmt.Sprintf("is paused, and isn't ready (Available: %d/%d)", available, Replicas(o))}
		}
	case StatefulSet:
		if ready := Number(o.Object, "status", "readyReplicas"); UpdatesOnDelete(o) && ready < Replicas(o) {
			return Status{Reason: fmt.Sprintf("isn't ready (Ready: %d/%d)", ready, Replicas(o))}
		}
	}
	result, err := kstatus.Compute(o)
	if err != nil {
		return Status{Ready: true} // its status has a shape of its own, which says nothing either way
	}
	return Status{Ready: result.Status == kstatus.CurrentStatus, Reason: fmt.Sprintf("isn't ready (%s)", result.Message)}
}

// Completion judges a hook's Job or Pod, which has to run to its end.
func Completion(o *Object) Status {
	status := StatusOf(o)
	if KeyOf(o).GroupKind == Pod && !status.Failed {
		return Status{Ready: Text(o.Object, "status", "phase") == "Succeeded", Reason: "hasn't completed"}
	}
	return status
}

// HasTTL reports whether an object is a Job that the cluster deletes once it has finished.
func HasTTL(o *Object) bool {
	return KeyOf(o).GroupKind == Job && Map(o.Object, "spec")["ttlSecondsAfterFinished"] != nil
}

// RunsToCompletion reports whether a hook of this kind is waited for.
func RunsToCompletion(kind schema.GroupKind) bool { return kind == Job || kind == Pod }
