package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// bookkeeping holds the kinds that controllers write without marking them as theirs.
var bookkeeping = []string{"Event", "Endpoints", "Lease"}

// spareOccupied keeps each Namespace or CRD that holds something which someone else made, and returns the others.
func (s *sweep) spareOccupied(ctx context.Context, targets []target) (empty []target) {
	for _, t := range targets {
		queries, err := s.contentsOf(ctx, t)
		if err != nil {
			s.keep(t.key, "it can't be read")
			continue
		}
		reason := s.firstOccupant(ctx, t, queries)
		if reason == "" && s.needsHome && t.key == s.Ledger.Home() {
			reason = "it holds the inventory of what is kept"
		}
		if reason == "" {
			empty = append(empty, t)
			continue
		}
		s.keep(t.key, reason)
		s.unfinished = s.unfinished || t.key != s.Ledger.Home()
	}
	return empty
}

// contentsOf returns the queries for all that would go with a Namespace or a CRD.
func (s *sweep) contentsOf(ctx context.Context, t target) ([]kube.Query, error) {
	if t.key.GroupKind == object.CRD {
		crd, err := s.Client.Get(ctx, t.key)
		if err != nil {
			return nil, err
		}
		return []kube.Query{{Kind: object.Defines(crd).Kind}}, nil
	}
	var queries []kube.Query
	for _, r := range s.Client.Kinds().All() {
		if r.Namespaced && r.Can("list") && r.Can("delete") && !slices.Contains(bookkeeping, r.Kind) {
			queries = append(queries, kube.Query{Kind: r.GroupKind(), Namespace: t.Name})
		}
	}
	return queries, nil
}

func (s *sweep) firstOccupant(ctx context.Context, container target, queries []kube.Query) string {
	owners := newOwners(s.Client)
	reasons := make([]string, len(queries))
	var group errgroup.Group
	group.SetLimit(kube.Workers)
	for i, q := range queries {
		group.Go(func() error {
			reasons[i] = s.occupant(ctx, q, leftoverCheck{s, owners, container.key})
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
	return cmp.Or(reasons...)
}

// occupant says which of the objects that a query picks must stay, or returns "".
func (s *sweep) occupant(ctx context.Context, q kube.Query, check leftoverCheck) string {
	metas, err := s.Client.ListMeta(ctx, q)
	if err != nil && kube.Classify(err).Cause != kube.UnknownKind {
		return fmt.Sprintf("its %s objects can't be listed", q.Kind.Kind)
	}
	for _, meta := range metas {
		key := object.Named(q.Kind, meta.Namespace, meta.Name)
		dependent, guarded := s.guarded[key]
		_, shared := s.Ledger.SharesObject(key)
		switch {
		case guarded && meta.DeletionTimestamp == nil:
			return "it holds " + key.String() + ", on which " + dependent.String() + " depends"
		case meta.DeletionTimestamp != nil, s.isIncidental(key, &meta):
		case q.Kind != object.Claim && check.isLeftover(ctx, &meta, nil):
		case s.Ledger.Has(key), s.unwanted[key]:
			return "it holds " + key.String() + ", which is kept"
		case shared, meta.Labels[inventory.Label] != "":
			return "it holds " + key.String() + ", which is another deck's"
		default:
			return "it holds " + key.String() + ", which deck didn't make"
		}
	}
	return ""
}

// isIncidental reports whether an object is one of Kubernetes' defaults, or part of the deck's inventory.
func (s *sweep) isIncidental(key object.Key, meta *kube.Meta) bool {
	deck := s.Ledger.Deck
	return key.Namespace == deck.Namespace && meta.Labels[inventory.Label] == inventory.Name(deck.Name, deck.Instance) ||
		key.GroupKind == object.ServiceAccount && key.Name == "default" ||
		key.GroupKind == object.ConfigMap && key.Name == "kube-root-ca.crt" ||
		key.GroupKind == object.Secret && meta.Annotations["kubernetes.io/service-account.name"] != ""
}

// leftoverCheck follows the owners of what a Namespace or a CRD holds.
type leftoverCheck struct {
	sweep     *sweep
	owners    *owners
	container object.Key
}

// isLeftover reports whether an object has owners, and each line of them ends in one that has gone or is going.
// Below holds the owners on the way to it, since a cycle has no end.
func (c leftoverCheck) isLeftover(ctx context.Context, meta *kube.Meta, below []object.Key) bool {
	for _, reference := range meta.OwnerReferences {
		key, owner, err := c.owners.lookUp(ctx, meta.Namespace, reference)
		switch {
		case err != nil, slices.Contains(below, key):
			return false
		case owner == nil, owner.UID != reference.UID, c.isGoing(key, owner):
		case !c.isLeftover(ctx, owner, append(below, key)):
			return false
		}
	}
	return len(meta.OwnerReferences) > 0
}

func (c leftoverCheck) isGoing(key object.Key, meta *kube.Meta) bool {
	if key == c.container || meta.DeletionTimestamp != nil {
		return true
	}
	isInside := c.container == object.Named(object.Namespace, "", key.Namespace)
	if isInside && (slices.Contains(bookkeeping, key.Kind) || c.sweep.isIncidental(key, meta)) {
		return true
	}
	// A Namespace that is due may yet turn out to be occupied.
	return slices.ContainsFunc(c.sweep.targets, func(t target) bool { return t.key == key && t.wave() != namespaces })
}
