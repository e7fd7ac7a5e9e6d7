package readiness

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
}

// Subject is an object to judge, which has been written.
type Subject struct {
	object.Key
	// ResourceVersion is what its write returned. Anything older that a watch shows says nothing.
	ResourceVersion string
	// Hook says that it is a Helm hook, which has to run to its end if it runs at all.
	Hook bool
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
	verdict := f.statusOf(seen.Object)
	if s.Hook {
		verdict.Status = object.Completion(seen.Object)
	}
	ranToItsEnd := verdict.Failed || verdict.Ready && runs
	if seen.Gone && !ranToItsEnd {
		verdict.Status = object.Status{Reason: "was deleted by something else"}
	}
	return verdict
}

func needsPods(key object.Key) bool {
	return object.IsWorkload(key.GroupKind) || key.GroupKind == object.Claim
}

// statusOf judges a live object, with what its CRD or its StorageClass says.
func (f *Facts) statusOf(o *object.Object) Verdict {
	kind := object.KeyOf(o).GroupKind
	switch {
	case !object.HasStatus(kind):
		return Verdict{Status: object.Status{Ready: o.GetDeletionTimestamp() == nil, Reason: "is being deleted"}}
	case kind == object.Claim && f.awaitsConsumer(o):
		return Ready
	case !object.BuiltIn(kind.Group):
		return f.customStatus(o)
	}
	return Verdict{Status: object.StatusOf(o, false)}
}

// awaitsConsumer reports whether a claim stays pending until a pod uses it.
func (f *Facts) awaitsConsumer(claim *object.Object) bool {
	if object.Text(claim.Object, "status", "phase") != "Pending" {
		return false
	}
	class := f.view.Get(kube.Query{Kind: object.StorageClass}, object.Text(claim.Object, "spec", "storageClassName"))
	return class.Denied || class.Exists() && object.Text(class.Object.Object, "volumeBindingMode") == "WaitForFirstConsumer"
}

func (f *Facts) customStatus(o *object.Object) Verdict {
	if !f.view.Listed(allCRDs) {
		return unseen
	}
	status := object.StatusOf(o, f.definitions[object.KeyOf(o).GroupKind].AdvertisesReady)
	// If the deck has workloads, the controller is most likely among them.
	noController := f.NoPods && f.HasWorkloads && object.FindCondition(o, "Ready").Status == ""
	if !status.Ready && noController {
		return unchecked
	}
	return Verdict{Status: status}
}

// HasPods reports whether a workload has all of its pods, ready or not.
func (f *Facts) HasPods(workload *object.Object) bool {
	pods, seen := f.view.List(kube.Query{Kind: object.Pod, Namespace: workload.GetNamespace(), Labels: object.PodSelector(workload)})
	wanted, stated, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
	if !stated {
		wanted = 1
	}
	return seen.Denied || int64(len(pods)) >= wanted
}
