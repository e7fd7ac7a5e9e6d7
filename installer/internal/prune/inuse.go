package prune

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// holdBackUsed returns the claims and volumes that nothing uses, and puts the others back among the targets. Kubernetes
// would leave those terminating, which can't be undone, and take their data when their user next restarts.
func (s *sweep) holdBackUsed(ctx context.Context, due []target) (unused []target) {
	check := useCheck{leftoverCheck{sweep: s, owners: newOwners(s.Client)}, map[string][]*object.Object{}}
	for _, kind := range []schema.GroupKind{object.Claim, object.Volume} {
		for _, t := range due {
			if t.key.GroupKind != kind {
				continue
			}
			t.user = check.userOf(ctx, t, unused)
			if t.user == "" {
				unused = append(unused, t)
			} else {
				s.targets = append(s.targets, t)
			}
		}
	}
	return unused
}

// spareUsed keeps what is still held back.
func (s *sweep) spareUsed() {
	for _, t := range s.takeTargets(func(t target) bool { return t.user != "" }) {
		s.postpone(t.key, t.user+" uses it")
	}
}

// useCheck finds what uses a claim or volume, and isn't on its way out. What it may not read, it can't find.
type useCheck struct {
	leftoverCheck
	// workloads holds each namespace's StatefulSets and pods.
	workloads map[string][]*object.Object
}

// userOf names a user of a claim or volume, or returns "". Going holds the claims that are about to be deleted.
func (c useCheck) userOf(ctx context.Context, t target, going []target) string {
	if !c.stays(ctx, t.live) {
		return "" // the garbage collector has it already
	}
	if t.key.GroupKind == object.Volume {
		return c.claimOf(ctx, t, going)
	}
	for _, workload := range c.workloadsIn(ctx, t.key.Namespace) {
		if usesClaim(workload, t.Name) && c.stays(ctx, new(object.As[kube.Meta](workload.Object))) {
			return object.KeyOf(workload).String()
		}
	}
	return ""
}

func (c useCheck) stays(ctx context.Context, live *kube.Meta) bool {
	return live.DeletionTimestamp == nil && !c.isLeftover(ctx, live, nil)
}

func (c useCheck) claimOf(ctx context.Context, volume target, going []target) string {
	live, err := c.sweep.Client.Get(ctx, volume.key)
	if err != nil {
		return ""
	}
	bound := object.As[corev1.ObjectReference](object.Map(live.Object, "spec", "claimRef"))
	if bound.UID == "" || slices.ContainsFunc(going, func(t target) bool { return t.live.UID == bound.UID }) {
		return ""
	}
	key, claim, err := c.owners.lookUp(ctx, bound.Namespace, metav1.OwnerReference{APIVersion: "v1", Kind: object.Claim.Kind, Name: bound.Name})
	if err == nil && (claim == nil || claim.UID != bound.UID || !c.stays(ctx, claim)) {
		return ""
	}
	return key.String()
}

func (c useCheck) workloadsIn(ctx context.Context, namespace string) []*object.Object {
	if _, listed := c.workloads[namespace]; !listed {
		sets, _ := c.sweep.Client.List(ctx, kube.Query{Kind: object.StatefulSet, Namespace: namespace})
		pods, _ := c.sweep.Client.List(ctx, kube.Query{Kind: object.Pod, Namespace: namespace})
		c.workloads[namespace] = slices.Concat(sets, pods)
	}
	return c.workloads[namespace]
}

func usesClaim(workload *object.Object, name string) bool {
	mounts := func(volume map[string]any) bool {
		return object.Text(volume, "persistentVolumeClaim", "claimName") == name
	}
	return slices.ContainsFunc(object.Maps(object.TemplateFields(workload), "spec", "volumes"), mounts) ||
		isNamedAfter(name, workload.GetName(), object.Maps(workload.Object, "spec", "volumeClaimTemplates"))
}
