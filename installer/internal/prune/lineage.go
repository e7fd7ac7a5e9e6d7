package prune

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// member is a live object.
type member struct {
	key  object.Key
	live *kube.Meta
}

// holder is a claim, a volume or an object that must stay, with all that the garbage collector would follow to it.
type holder struct {
	member
	// ancestors holds its owners, their owners and so on.
	ancestors []member
	// doomed says that it would go if all the targets did.
	doomed bool
}

func (h holder) descendsFrom(key object.Key) bool {
	return slices.ContainsFunc(h.ancestors, func(ancestor member) bool { return ancestor.key == key })
}

// blindSpot is a place where deck can't see what would go with an object.
type blindSpot struct {
	// namespace is where the owners may be, apart from those that have none.
	namespace string
	what      string
}

// covers reports whether a target may be an owner there. Nothing can be owned from another namespace.
func (b blindSpot) covers(t target) bool {
	return t.key.Namespace == "" || t.key.Namespace == b.namespace
}

// lineage follows owner references upwards from the cluster's claims and volumes, through objects of any kind.
type lineage struct {
	*owners
	targets map[object.Key]target

	holders    []holder
	blindSpots []blindSpot
}

func traceLineage(ctx context.Context, client *kube.Client, targets []target) (*lineage, error) {
	l := &lineage{owners: newOwners(client), targets: map[object.Key]target{}}
	var namespaces []string
	for _, t := range targets {
		l.targets[t.key] = t
		if !slices.Contains(namespaces, t.key.Namespace) {
			namespaces = append(namespaces, t.key.Namespace)
		}
	}
	// What has no namespace may own a claim anywhere, and nothing else can own a volume.
	if slices.Contains(namespaces, "") {
		if _, err := l.trace(ctx, kube.Query{Kind: object.Volume}); err != nil {
			return nil, err
		}
		if listed, err := l.trace(ctx, kube.Query{Kind: object.Claim}); listed || err != nil {
			return l, err
		}
	}
	for _, namespace := range slices.DeleteFunc(namespaces, func(name string) bool { return name == "" }) {
		if _, err := l.trace(ctx, kube.Query{Kind: object.Claim, Namespace: namespace}); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// trace adds the holders that a query picks, and reports whether this user may list them.
func (l *lineage) trace(ctx context.Context, q kube.Query) (listed bool, err error) {
	metas, err := l.client.ListMeta(ctx, q)
	if apierrors.IsForbidden(err) {
		l.blindSpots = append(l.blindSpots, blindSpot{q.Namespace, "the " + q.Kind.Kind + " objects that you may not list"})
		return false, nil
	} else if err != nil {
		return false, err
	}
	for i := range metas {
		l.add(ctx, member{object.Named(q.Kind, metas[i].Namespace, metas[i].Name), &metas[i]})
	}
	return true, ctx.Err()
}

// add makes an object a holder, unless it is going already.
func (l *lineage) add(ctx context.Context, m member) {
	if m.live.DeletionTimestamp != nil {
		return
	}
	h := holder{member: m}
	h.doomed = l.climb(ctx, &h, m.live, map[object.Key]bool{})
	l.holders = append(l.holders, h)
}

// climb notes an object's ancestors for a holder, and reports whether the object would be collected: one of its owners
// goes, and none stays. Visited holds the answers so far, in which an owner that is part of a cycle stays.
func (l *lineage) climb(ctx context.Context, h *holder, of *kube.Meta, visited map[object.Key]bool) bool {
	oneGoes, oneStays := false, false
	for _, reference := range of.OwnerReferences {
		if of == h.live && isEphemeral(h.key, reference) {
			return false
		}
		key, owner, err := l.lookUp(ctx, of.Namespace, reference)
		if err != nil {
			l.blindSpots = append(l.blindSpots, blindSpot{of.Namespace, h.key.String() + ", whose owner " + key.String() + " can't be read"})
		}
		if owner == nil || owner.UID != reference.UID {
			continue
		}
		if _, seen := visited[key]; !seen {
			visited[key] = false
			h.ancestors = append(h.ancestors, member{key, owner})
			_, isTarget := l.targets[key]
			collected := l.climb(ctx, h, owner, visited)
			visited[key] = collected || isTarget
		}
		oneGoes = oneGoes || visited[key]
		oneStays = oneStays || !visited[key]
	}
	return oneGoes && !oneStays
}

// isEphemeral reports whether a claim is a pod's ephemeral volume, which is no more data than an emptyDir.
func isEphemeral(claim object.Key, owner metav1.OwnerReference) bool {
	isController := owner.Controller != nil && *owner.Controller
	return owner.APIVersion == "v1" && owner.Kind == "Pod" && isController && strings.HasPrefix(claim.Name, owner.Name+"-")
}

// firstTarget returns the nearest of a holder's ancestors that is a target. A holder that is doomed has one.
func (l *lineage) firstTarget(h holder) target {
	for _, ancestor := range h.ancestors {
		if t, isTarget := l.targets[ancestor.key]; isTarget {
			return t
		}
	}
	return target{}
}
