package prune

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

// spareOperators keeps each source that may hold the operator for a finalizer of these objects, which stay. Without it
// they could never be deleted. It returns the targets of those sources.
func (s *sweep) spareOperators(ctx context.Context, staying []target) (spared []target) {
	for _, t := range staying {
		if object.BuiltIn(t.key.Group) || !slices.ContainsFunc(t.live.Finalizers, isForeignFinalizer) {
			continue
		}
		for _, source := range s.operatorSources(ctx, t.key.Group) {
			s.Kept = append(s.Kept, Kept{fmt.Sprintf("source %q", source), "the finalizer of " + t.key.String() + " needs it"})
			s.sparedSources = append(s.sparedSources, source)
			spared = append(spared, s.takeTargets(func(other target) bool { return other.Source == source })...)
		}
	}
	return spared
}

// operatorSources returns the sources that would lose a CRD of an API group, or a role that may update that group.
func (s *sweep) operatorSources(ctx context.Context, group string) (sources []string) {
	for _, t := range s.targets {
		if t.Source != "" && !slices.Contains(sources, t.Source) && s.serves(ctx, t, group) {
			sources = append(sources, t.Source)
		}
	}
	return sources
}

// serves takes a role that can't be read for one that may update the group.
func (s *sweep) serves(ctx context.Context, t target, group string) bool {
	switch t.key.GroupKind {
	case object.CRD:
		_, defined, _ := strings.Cut(t.Name, ".")
		return defined == group
	case object.Role, object.ClusterRole:
		role, err := s.Client.Get(ctx, t.key)
		return err != nil || slices.Contains(object.WritableGroups(role), group)
	}
	return false
}
