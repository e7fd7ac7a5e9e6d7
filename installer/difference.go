package installer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/diff"
	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// Difference is what an install would do. It holds no secret. As JSON, it is what deck diff prints.
type Difference struct {
	// Changes has the writes in an order that works, and then what pruning does.
	Changes  []Change        `json:"changes"`
	Releases []ReleaseChange `json:"releases"`
	// Kept is what has left the deck and would stay.
	Kept []Kept `json:"kept,omitempty"`
}

// IsEmpty reports whether an install would leave the cluster as it is.
func (d *Difference) IsEmpty() bool { return len(d.Changes)+len(d.Releases) == 0 }

// Change is what would happen to one object.
type Change struct {
	// Action is create, update, replace, restart or delete.
	Action    string `json:"action"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Source    string `json:"source"`
	// Hook is such as pre-upgrade.
	Hook string `json:"hook,omitempty"`
	// Runs says that it is a Job or a Pod that would run, and RollsOut that it is a workload that would get new pods.
	Runs     bool `json:"runs,omitempty"`
	RollsOut bool `json:"rollsOut,omitempty"`
	// Drift says that the deck's manifest is as it was, and that something else has changed or deleted the object.
	Drift bool `json:"drift,omitempty"`
	// SharedWith names the other decks that have it too, and DiffersIn those that include another version of it.
	SharedWith []string `json:"sharedWith,omitempty"`
	DiffersIn  []string `json:"differsIn,omitempty"`
	// Unchecked says why the server hasn't tried the write. The diff is then deck's own merge.
	Unchecked string `json:"unchecked,omitempty"`
	// Problem says why the install would fail here.
	Problem string `json:"problem,omitempty"`
	// Diff is a unified diff of the object as YAML. It is empty if the content stays the same.
	Diff string `json:"diff,omitempty"`
}

// ReleaseChange is what would happen to a Helm release.
type ReleaseChange struct {
	// Action is install, upgrade or uninstall.
	Action    string `json:"action"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Source    string `json:"source"`
}

// differences is what a diff has found, before that is put into words.
type differences struct {
	plan     *Plan
	effects  []*diff.Effect
	releases []ReleaseChange
	kept     []Kept
	// These two are nil if there is no cluster.
	kinds  *kube.Kinds
	ledger *inventory.Ledger
}

func (d *differences) describe() *Difference {
	// An old secret may recur in any other object.
	for _, effect := range d.effects {
		for _, o := range []*object.Object{effect.Before, effect.After} {
			if o != nil {
				d.plan.mask.LearnObject(diff.Content(o))
			}
		}
	}
	difference := &Difference{Changes: []Change{}, Releases: append([]ReleaseChange{}, d.releases...), Kept: d.kept}
	for _, effect := range d.effects {
		difference.Changes = append(difference.Changes, d.change(effect))
	}
	return difference
}

func (d *differences) change(e *diff.Effect) Change {
	change := Change{
		Action: string(e.Action()), Kind: e.Key.Kind, Namespace: e.Key.Namespace, Name: e.Key.Name, Source: e.Source, Hook: e.Hook,
		RollsOut: e.RollsOut(), DiffersIn: e.Rivals, Unchecked: d.plan.mask.Text(e.Unchecked), Diff: e.Unified(d.plan.mask),
	}
	change.Drift = e.SameManifest && len(e.Rivals) == 0 && slices.Contains([]diff.Action{diff.Create, diff.Update}, e.Action()) && !object.RunsToCompletion(e.Key.GroupKind)
	change.Runs = object.RunsToCompletion(e.Key.GroupKind) && slices.Contains([]diff.Action{diff.Create, diff.Replace}, e.Action())
	if e.Node != nil {
		change.Source = e.Node.Stages[0].Name
		change.Hook = d.hookOf(e.Node)
	}
	if e.Unreadable {
		change.Unchecked = cmp.Or(change.Unchecked, "it can't be read")
	}
	if e.Refusal != nil {
		change.Problem = d.plan.mask.Text(fmt.Sprint(e.Key, " ", explain.Refusal(e.After, e.Refusal, d.kinds)))
	}
	if d.ledger != nil && e.Key.GroupKind != object.Namespace {
		change.SharedWith = d.ledger.Sharers(e.Key)
	}
	return change
}

func (d *differences) hookOf(n *plan.Node) string {
	at := slices.IndexFunc(d.releases, func(r ReleaseChange) bool { return r.Source == n.Owner })
	if !n.Phase.IsHook() || at < 0 {
		return ""
	}
	return hookNames[n.Phase] + "-" + d.releases[at].Action
}
