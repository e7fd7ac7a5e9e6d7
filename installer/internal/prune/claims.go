package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// protect notes an object that stays, if it is a claim, so that its owner stays too.
func (s *sweep) protect(key object.Key, live *kube.Meta) {
	if key.GroupKind == object.Claim {
		s.keptClaims = append(s.keptClaims, live)
	}
}

func (t target) owns(claim *kube.Meta) bool {
	// A pod's own claim is an ephemeral volume.
	return t.key.GroupKind != object.Pod && slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == t.live.UID })
}

// made reports whether a StatefulSet with these claim templates made a claim.
func (t target) made(claim *kube.Meta, templates []map[string]any) bool {
	// A claim of that name that is older than the set was put there for it, perhaps from a backup.
	if claim.CreationTimestamp.Before(&t.live.CreationTimestamp) {
		return false
	}
	return slices.ContainsFunc(templates, func(template map[string]any) bool {
		ordinal, named := strings.CutPrefix(claim.Name, object.Text(template, "metadata", "name")+"-"+t.Name+"-")
		return named && strings.Trim(ordinal, "0123456789") == ""
	})
}

// addDerivedClaims adds the claims that the targets own, which would go with them, and those that a StatefulSet
// among them has made, which would stay behind.
func (s *sweep) addDerivedClaims(ctx context.Context) error {
	existing := map[string][]kube.Meta{}
	var derived []inventory.Entry
	for _, t := range s.targets {
		namespace := t.key.Namespace
		if _, listed := existing[namespace]; !listed {
			existing[namespace], _ = s.Client.ListMeta(ctx, kube.Query{Kind: object.Claim, Namespace: namespace})
		}
		templates := s.claimTemplates(ctx, t)
		for _, claim := range existing[namespace] {
			if !t.made(&claim, templates) && !t.owns(&claim) {
				continue
			}
			key := object.Named(object.Claim, claim.Namespace, claim.Name)
			if !s.Ledger.Has(key) {
				entry := inventory.EntryFor(key, t.Source)
				entry.Origin = t.Origin
				entry.UID = inventory.ShortUID(&claim)
				s.Ledger.Adopt(entry)
				derived = append(derived, entry)
			} else if !slices.ContainsFunc(s.targets, func(other target) bool { return other.key == key }) {
				s.protect(key, &claim)
			}
		}
	}
	return s.choose(ctx, derived)
}

func (s *sweep) claimTemplates(ctx context.Context, t target) []map[string]any {
	if t.key.GroupKind != object.StatefulSet {
		return nil
	}
	set, err := s.Client.Get(ctx, t.key)
	if err != nil {
		return nil
	}
	return object.Maps(set.Object, "spec", "volumeClaimTemplates")
}

// askAboutClaims takes the claims and volumes off the list unless the user agrees.
func (s *sweep) askAboutClaims() {
	isStorage := func(t target) bool { return t.wave() == storage }
	var names []string
	for _, t := range s.targets {
		if isStorage(t) {
			names = append(names, t.key.String())
		}
	}
	if len(names) == 0 || s.DeleteClaims {
		return
	}
	agreed := s.Confirm(fmt.Sprintf("Delete these, and the data in them?\n  %s\n", strings.Join(names, "\n  ")))
	if agreed {
		return
	}
	for _, t := range s.takeTargets(isStorage) {
		s.keep(t.key, "it holds data. deck remove -y deletes it")
		s.protect(t.key, t.live)
	}
	s.unfinished = true
}

// spareOwners keeps what owns a claim that is kept, since the garbage collector would take the claim too.
func (s *sweep) spareOwners() {
	ownsKept := func(t target) bool { return slices.ContainsFunc(s.keptClaims, t.owns) }
	for _, t := range s.takeTargets(ownsKept) {
		claim := s.keptClaims[slices.IndexFunc(s.keptClaims, t.owns)]
		s.keep(t.key, "deleting it would delete the claim "+claim.Name)
		s.unfinished = true
	}
}
