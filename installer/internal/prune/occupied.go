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
		reason := s.firstOccupant(ctx, queries)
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

func (s *sweep) firstOccupant(ctx context.Context, queries []kube.Query) string {
	reasons := make([]string, len(queries))
	var group errgroup.Group
	group.SetLimit(kube.Workers)
	for i, q := range queries {
		group.Go(func() error {
			reasons[i] = s.occupant(ctx, q)
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
	return cmp.Or(reasons...)
}

// occupant says which of the objects that a query picks must stay, or returns "".
func (s *sweep) occupant(ctx context.Context, q kube.Query) string {
	metas, err := s.Client.ListMeta(ctx, q)
	if err != nil && kube.Classify(err).Cause != kube.UnknownKind {
		return fmt.Sprintf("its %s objects can't be listed", q.Kind.Kind)
	}
	deck := s.Ledger.Deck
	for _, meta := range metas {
		key := object.Named(q.Kind, meta.Namespace, meta.Name)
		claim, guarded := s.guarded[key]
		switch {
		case guarded && meta.DeletionTimestamp == nil:
			return "it holds " + key.String() + ", on which " + claim.String() + " depends"
		case meta.DeletionTimestamp != nil, len(meta.OwnerReferences) > 0 && q.Kind != object.Claim:
		case meta.Namespace == deck.Namespace && meta.Labels[inventory.Label] == inventory.Name(deck.Name, deck.Instance):
		case q.Kind == object.ServiceAccount && meta.Name == "default", q.Kind == object.ConfigMap && meta.Name == "kube-root-ca.crt":
		case q.Kind == object.Secret && meta.Annotations["kubernetes.io/service-account.name"] != "":
		case s.Ledger.Has(key):
			return "it holds " + key.String() + ", which is kept"
		default:
			return "it holds " + key.String() + ", which deck didn't make"
		}
	}
	return ""
}
