package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
)

// spareOperators keeps each source that may hold the operator for a finalizer of these objects, which stay. Without it
// they could never be deleted. It returns the targets of those sources.
func (s *sweep) spareOperators(ctx context.Context, staying []member) (spared []member) {
	for _, m := range staying {
		if object.BuiltIn(m.key.Group) || !slices.ContainsFunc(m.live.Finalizers, isForeignFinalizer) || slices.Contains(s.sparedGroups, m.key.Group) {
			continue
		}
		s.sparedGroups = append(s.sparedGroups, m.key.Group)
		for _, source := range s.operatorSources(ctx, m.key.Group) {
			taken := s.takeTargets(func(t target) bool { return t.Source == source })
			if len(taken) == 0 {
				continue
			}
			s.Kept = append(s.Kept, Kept{fmt.Sprintf("source %q", source), "the finalizer of " + m.key.String() + " needs it"})
			s.sparedSources = append(s.sparedSources, source)
			for _, t := range taken {
				spared = append(spared, member{t.key, t.live})
			}
		}
	}
	return spared
}

// operatorSources returns the sources that would lose part of an API group's operator. There are none if the deck
// keeps a role for that group, as it does when the operator has moved.
func (s *sweep) operatorSources(ctx context.Context, group string) (sources []string) {
	parts, roles := s.operatorParts(ctx, group)
	if slices.ContainsFunc(roles, func(role inventory.Entry) bool { return !s.unwanted[role.Key()] }) {
		return nil
	}
	for _, part := range parts {
		if s.unwanted[part.Key()] && part.Source != "" {
			sources = append(sources, part.Source)
		}
	}
	return sources
}

// operatorParts returns the deck's CRDs of an API group, its roles that may update that group, their bindings, and the
// workloads that get those roles. It also returns the roles alone.
func (s *sweep) operatorParts(ctx context.Context, group string) (parts, roles []inventory.Entry) {
	isRole := func(kind schema.GroupKind) bool { return kind == object.Role || kind == object.ClusterRole }
	roles = s.entriesWhere(ctx, isRole, func(role *object.Object) bool { return slices.Contains(object.WritableGroups(role), group) })

	var accounts []object.Key
	bindings := s.entriesWhere(ctx, object.IsBinding, func(binding *object.Object) bool {
		granted := object.RoleOf(binding, binding.GetNamespace())
		grants := slices.ContainsFunc(roles, func(role inventory.Entry) bool { return s.Client.Resolve(role.Key()) == granted })
		if grants {
			accounts = append(accounts, object.Subjects(binding, binding.GetNamespace())...)
		}
		return grants
	})
	workloads := s.entriesWhere(ctx, object.IsWorkload, func(workload *object.Object) bool {
		return object.KeepsRunning(workload) && slices.Contains(accounts, object.Account(workload.GetNamespace(), &object.Template(workload).Spec))
	})
	definitions := slices.DeleteFunc(s.Ledger.All().Entries, func(entry inventory.Entry) bool {
		_, defined, _ := strings.Cut(entry.Name, ".")
		return entry.Key().GroupKind != object.CRD || defined != group
	})
	return slices.Concat(definitions, roles, bindings, workloads), roles
}

// entriesWhere returns the entries of some kinds whose live objects can be read and pass a test.
func (s *sweep) entriesWhere(ctx context.Context, ofKind func(schema.GroupKind) bool, test func(*object.Object) bool) (picked []inventory.Entry) {
	for _, entry := range s.Ledger.All().Entries {
		if !ofKind(entry.Key().GroupKind) {
			continue
		}
		live, err := s.Client.Get(ctx, s.Client.Resolve(entry.Key()))
		if err == nil && test(live) {
			picked = append(picked, entry)
		}
	}
	return picked
}
