package installer

import (
	"fmt"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// rejudge looks again at the applied items that a change may bear on.
func (r *run) rejudge(changes kube.Changes) {
	everything := changes.Listed
	for key := range changes.Keys {
		if everything = everything || key.GroupKind == object.CRD || key.GroupKind == object.StorageClass; everything {
			r.definitions = nil
		}
	}
	for key := range changes.Keys {
		for _, it := range r.watched[key] {
			r.judge(it)
		}
	}
	if everything {
		for _, items := range r.watched {
			for _, it := range items {
				if !it.status.Ready {
					r.judge(it)
				}
			}
		}
	}
	// A webhook's answer hangs on other objects, and on a probe.
	for _, it := range r.webhooks {
		if !it.status.Ready {
			r.judge(it)
		}
	}
}

func (r *run) judge(it *item) {
	if it.status.Ready && it.judged && (it.Phase.IsHook() || it.GroupKind == object.Job) {
		return // what has completed may be cleaned up
	}
	it.count(-1)
	if object.IsWebhookConfiguration(it.GroupKind) {
		reason := r.silence(it, "").reason
		it.status, it.judged = object.Status{Ready: reason == "" || it.Phase.IsHook(), Reason: reason}, reason != unregistered
	} else {
		it.status, it.judged, it.unchecked = r.liveStatus(it.Key, it.resourceVersion, it.Phase.IsHook())
	}
	it.count(+1)
	if it.status.Failed && !r.observing {
		r.ledger.wrote(it.Key, "", nil) // so that a Job runs again, even if its TTL takes it away
		for _, s := range it.sources {
			if it.Phase.IsHook() || it.GroupKind == object.CRD || r.mustBeReady(s) {
				r.fail(s, fmt.Sprintf("source %q failed", s.Name), r.trail(it))
			}
		}
	}
}

// liveStatus judges an object by its watch, once that has caught up with the write that returned resourceVersion.
func (r *run) liveStatus(key object.Key, resourceVersion string, hook bool) (status object.Status, judged, unchecked bool) {
	key = r.client.Resolve(key)
	if resource, err := r.client.Require(key.GroupKind); err != nil || !resource.Can("get") || hook && !object.RunsToCompletion(key.GroupKind) {
		return object.Status{Ready: true}, true, false
	}
	if r.cluster.NoPods && needsPods(key) {
		return object.Status{Ready: true}, true, true
	}
	seen := r.watches.Get(kube.Query{Kind: key.GroupKind, Namespace: key.Namespace}, key.Name)
	switch {
	case seen.Denied:
		return object.Status{Ready: true}, true, false
	case seen.Loading || !seen.Reflects(resourceVersion):
		return object.Status{Reason: "hasn't been seen yet"}, false, false
	}
	status, judged, unchecked = r.statusOf(seen.Object)
	if hook {
		status = object.Completion(seen.Object)
	}
	if seen.Gone && !status.Failed && (!status.Ready || !object.RunsToCompletion(key.GroupKind)) {
		status = object.Status{Reason: "was deleted by something else"}
	}
	return status, judged, unchecked
}

func needsPods(key object.Key) bool {
	return object.IsWorkload(key.GroupKind) || key.GroupKind == object.Claim
}

// statusOf judges a live object, with what its CRD or its StorageClass says.
func (r *run) statusOf(o *object.Object) (status object.Status, judged, unchecked bool) {
	kind := object.KeyOf(o).GroupKind
	switch {
	case !object.HasStatus(kind):
		return object.Status{Ready: o.GetDeletionTimestamp() == nil, Reason: "is being deleted"}, true, false
	case kind == object.Claim && object.Text(o.Object, "status", "phase") == "Pending":
		class := object.Text(o.Object, "spec", "storageClassName")
		seen := r.watches.Get(kube.Query{Kind: object.StorageClass}, class)
		if seen.Denied || seen.Exists() && object.Text(seen.Object.Object, "volumeBindingMode") == "WaitForFirstConsumer" {
			return object.Status{Ready: true}, true, false
		}
	case !object.BuiltIn(kind.Group):
		if r.watches.Get(kube.Query{Kind: object.CRD}, "").Loading {
			return object.Status{Reason: "hasn't been seen yet"}, false, false
		}
		if r.definitions[kind] == nil {
			r.definitions = nil // the list may have arrived since this step began
		}
		definition, _ := r.definition(kind)
		status = object.StatusOf(o, definition.AdvertisesReady)
		// If the deck has workloads, the controller is most likely among them.
		if !status.Ready && r.cluster.NoPods && r.order.HasWorkloads && object.FindCondition(o, "Ready").Status == "" {
			return object.Status{Ready: true}, true, true
		}
		return status, true, false
	}
	return object.StatusOf(o, false), true, false
}
