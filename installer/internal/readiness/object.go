package readiness

import (
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Verdict is how far an object is, and how sure that is.
type Verdict struct {
	object.Status
	// Unseen says that no watch has shown the object yet, as it was written or later.
	Unseen bool
	// Unchecked says that readiness is taken for granted, since no pod runs.
	Unchecked bool
	// Outdated says that its status claims more than its pods show, so that none of its conditions can be trusted.
	Outdated bool
	// Culprit is another object that it isn't ready for, if one is known.
	Culprit object.Key
	// Hint says how to have it judged otherwise, if it is held back on a guess.
	Hint string
	// Doubt completes a sentence that begins with the object, if it counts as ready only since waiting wouldn't help.
	Doubt string
	// RecheckAt, if not zero, is when the verdict changes by itself.
	RecheckAt time.Time
	// SteadyAt, if not zero, is when its new containers will have stayed ready for long enough to be trusted.
	SteadyAt time.Time
	// Stuck is a pod that has to be deleted for its rollout to go on.
	Stuck *object.Object
}

// Subject is an object to judge, which has been written.
type Subject struct {
	object.Key
	// ResourceVersion is what its write returned. Anything older that a watch shows says nothing.
	ResourceVersion string
	// Hook says that it is a Helm hook, which has to run to its end if it runs at all.
	Hook bool
	// ChangedAt is when this run changed it, if it did, and Timeout is that of its source.
	ChangedAt time.Time
	Timeout   time.Duration
	// HasOperator says that the deck holds workloads which may act on it. StartingOperator is one that isn't ready.
	// OperatorReadyAt is when the last of them became ready, if that was during this run.
	HasOperator      bool
	StartingOperator object.Key
	OperatorReadyAt  time.Time
}

const notSeen = "hasn't been seen yet"

var (
	// Ready is the verdict on an object that has nothing to wait for.
	Ready     = Verdict{Status: object.Status{Ready: true}}
	unchecked = Verdict{Status: object.Status{Ready: true}, Unchecked: true}
	unseen    = Verdict{Status: object.Status{Reason: notSeen}, Unseen: true}
)

// Judge says how far a written object is.
func (f *Facts) Judge(s Subject) Verdict {
	if object.IsWebhookConfiguration(s.GroupKind) {
		problem := f.WebhookProblem(s, "")
		return Verdict{Status: object.Status{Ready: problem.Reason == "" || s.Hook, Reason: problem.Reason}, Unseen: problem.Unregistered}
	}
	key := f.Kinds.Resolve(s.Key)
	runs := object.RunsToCompletion(key.GroupKind)
	if resource, err := f.Kinds.Require(key.GroupKind); err != nil || !resource.Can("get") || s.Hook && !runs {
		return Ready
	}
	if f.NoPods && needsPods(key) {
		return unchecked
	}
	seen := f.view.Get(kube.Siblings(key), key.Name)
	switch {
	case seen.Denied:
		return Ready
	case seen.Loading || !seen.Reflects(s.ResourceVersion):
		return unseen
	}
	verdict := f.statusOf(seen.Object, s)
	if s.Hook {
		verdict.Status = object.Completion(seen.Object)
	}
	ranToItsEnd := verdict.Failed || verdict.Ready && runs
	if seen.Gone && !ranToItsEnd {
		return Verdict{Status: object.Status{Reason: "was deleted by something else"}}
	}
	return verdict
}

func needsPods(key object.Key) bool {
	return object.IsWorkload(key.GroupKind) || key.GroupKind == object.Claim
}

// statusOf judges a live object, with what other objects say of it.
func (f *Facts) statusOf(o *object.Object, s Subject) Verdict {
	kind := object.KeyOf(o).GroupKind
	switch {
	case object.IsLoadBalancer(o) && o.GetDeletionTimestamp() == nil:
		return f.loadBalancerStatus(o, s)
	case !object.HasStatus(kind):
		return Verdict{Status: object.Status{Ready: o.GetDeletionTimestamp() == nil, Reason: "is being deleted"}}
	case kind == object.Claim && f.awaitsConsumer(o):
		return Ready
	case !object.BuiltIn(kind.Group):
		return f.customStatus(o, s)
	case object.IsWorkload(kind):
		return f.workloadStatus(o, !s.ChangedAt.IsZero())
	}
	return Verdict{Status: object.StatusOf(o)}
}

// awaitsConsumer reports whether a claim stays pending until a pod uses it.
func (f *Facts) awaitsConsumer(claim *object.Object) bool {
	if object.Text(claim.Object, "status", "phase") != "Pending" {
		return false
	}
	class := f.view.Get(kube.Query{Kind: object.StorageClass}, object.Text(claim.Object, "spec", "storageClassName"))
	return class.Denied || class.Exists() && object.Text(class.Object.Object, "volumeBindingMode") == "WaitForFirstConsumer"
}
