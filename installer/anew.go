package installer

import (
	"context"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// noteSourcesMadeAnew has the Jobs run again that depend on a source which was there before, and has gone: a new
// database lacks what its migration did. The notes are stored before any write, so that a killed run loses none.
func noteSourcesMadeAnew(ctx context.Context, order *plan.Plan, ledger *inventory.Ledger, stored inventory.Records, existing *kube.Existing) {
	removed := ledger.Notes().Removed
	hasDependents := map[*plan.Stage]bool{}
	for _, source := range order.Stages {
		for _, dependency := range source.Dependencies {
			hasDependents[dependency] = true
		}
	}
	for _, source := range order.Stages {
		if source.Skipped != "" {
			continue
		}
		ledger.SetRemoved(source.Name, false)
		if !hasDependents[source] {
			continue
		}
		records := stored.Of(source.Name)
		hasGone := slices.Contains(removed, source.Name) || hasVanished(ctx, records, existing)
		if !hasGone || keepsData(ctx, records, existing) {
			continue
		}
		for _, dependent := range order.Dependents(source) {
			ledger.RunAgain(dependent.Name)
		}
	}
}

// keepsData reports whether a claim of a source has outlived it. That still holds what the Jobs did.
func keepsData(ctx context.Context, records inventory.Records, existing *kube.Existing) bool {
	return slices.ContainsFunc(records.Entries, func(entry inventory.Entry) bool {
		if entry.Key().GroupKind != object.Claim {
			return false
		}
		live, _ := existing.Lookup(ctx, entry.Key()) // Record reports a failure
		return live != nil && live.DeletionTimestamp == nil
	})
}

// hasVanished reports whether someone has deleted all of a source's lasting objects, and those held or ran something.
func hasVanished(ctx context.Context, records inventory.Records, existing *kube.Existing) (vanished bool) {
	for _, entry := range records.Entries {
		kind := entry.Key().GroupKind
		if entry.ResourceVersion == "" || entry.Hook || kind == object.Namespace || kind == object.Job {
			continue
		}
		if live, err := existing.Lookup(ctx, entry.Key()); live != nil || err != nil {
			return false
		}
		vanished = vanished || object.IsWorkload(kind) || kind == object.Claim || !object.BuiltIn(kind.Group)
	}
	return vanished
}

// warnOfSwitchedOff names each source that no longer belongs to the run, and that pruning leaves alone.
func (c *deckClient) warnOfSwitchedOff(order *plan.Plan, stored inventory.Records) {
	for _, source := range order.Stages {
		if source.Skip && stored.Lists(source.Patterns()) {
			c.Warn(fmt.Sprintf("source %q is switched off, but is still installed. deck remove --only %s removes it.", source.Name, source.Name))
		}
	}
}
