package readiness

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// The kinds of workload that are looked for. An owner without a namespace could have them anywhere, and the pods of a
// whole shared cluster are too many to watch.
var (
	ownedAnywhere    = []schema.GroupKind{object.Deployment, object.StatefulSet, object.DaemonSet}
	ownedInNamespace = append([]schema.GroupKind{object.ReplicaSet, object.Job, object.Pod}, ownedAnywhere...)
)

// ownedStatus judges the workloads that an object owns. If one isn't ready, it is the verdict's Culprit.
//
// What runs to an end, such as a backup, doesn't count. The exception is an object that has nothing else to show, since
// that is then its work: it waits for the first, until any is through.
func (f *Facts) ownedStatus(workloads []*object.Object, silent, changed bool) Verdict {
	counted := slices.DeleteFunc(slices.Clone(workloads), func(w *object.Object) bool { return !object.KeepsRunning(w) })
	isThrough := func(w *object.Object) bool { return object.StatusOf(w).Ready }
	if silent && len(counted) == 0 && len(workloads) > 0 && !slices.ContainsFunc(workloads, isThrough) {
		counted = append(counted, slices.MinFunc(workloads, byAge))
	}
	verdict := Ready
	for _, workload := range counted {
		own := f.workloadStatus(workload, changed)
		if !own.Ready {
			key := object.KeyOf(workload)
			return Verdict{Status: object.Status{Reason: "owns " + key.String() + ", which " + own.Reason}, Culprit: key, Unseen: own.Unseen, Outdated: own.Outdated}
		}
		verdict.SteadyAt = later(verdict.SteadyAt, own.SteadyAt)
	}
	return verdict
}

func byAge(a, b *object.Object) int {
	return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
}

// ownedWorkloads returns the topmost workloads below an object, through any depth of owners, and whether they are known yet.
func (f *Facts) ownedWorkloads(o *object.Object) (workloads []*object.Object, listed bool) {
	queries, listed := f.ownershipQueries(o.GetNamespace())
	visited := map[types.UID]bool{o.GetUID(): true}
	for owners := []*object.Object{o}; len(owners) > 0; owners = owners[1:] {
		for _, q := range queries {
			for _, owned := range f.view.Owned(q, owners[0]) {
				switch {
				case visited[owned.GetUID()], owned.GetDeletionTimestamp() != nil, q.Kind == object.CronJob:
				case object.IsWorkload(q.Kind):
					workloads = append(workloads, owned)
				default:
					owners = append(owners, owned)
				}
				visited[owned.GetUID()] = true
			}
		}
	}
	return workloads, listed
}

// ownershipQueries returns the queries for a namespace's workloads, for their owners, for those owners' owners, and so on.
func (f *Facts) ownershipQueries(namespace string) (queries []kube.Query, listed bool) {
	add := func(kinds []schema.GroupKind) {
		for _, kind := range kinds {
			resource, err := f.Kinds.Require(kind)
			q := kube.Query{Kind: kind, Namespace: namespace}
			// What has a namespace can own only what is in it.
			possible := err == nil && (resource.Namespaced || namespace == "")
			if possible && !slices.Contains(queries, q) {
				queries = append(queries, q)
			}
		}
	}
	if namespace == "" {
		add(ownedAnywhere)
	} else {
		add(ownedInNamespace)
	}
	listed = true
	for i := 0; i < len(queries); i++ {
		listed = f.view.Listed(queries[i]) && listed
		add(f.view.OwnerKinds(queries[i]))
	}
	return queries, listed
}
