package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/installer/internal/object"
)

// ownerIndex holds the objects of one query by their owners.
type ownerIndex struct {
	owned map[types.UID][]*object.Object
	kinds []schema.GroupKind
}

// Owned returns those objects of a query that name an owner, in name order.
func (v *View) Owned(q Query, owner *object.Object) []*object.Object {
	return v.ownersOf(q).owned[owner.GetUID()]
}

// OwnerKinds returns the kinds of whatever owns the objects of a query.
func (v *View) OwnerKinds(q Query) []schema.GroupKind { return v.ownersOf(q).kinds }

func (v *View) ownersOf(q Query) *ownerIndex {
	s := v.set(q)
	if s.owners != nil {
		return s.owners
	}
	s.owners = &ownerIndex{owned: map[types.UID][]*object.Object{}}
	objects, _ := v.List(q)
	for _, o := range objects {
		for _, owner := range o.GetOwnerReferences() {
			s.owners.owned[owner.UID] = append(s.owners.owned[owner.UID], o)
			if kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(); !slices.Contains(s.owners.kinds, kind) {
				s.owners.kinds = append(s.owners.kinds, kind)
			}
		}
	}
	return s.owners
}
