// Package explain takes the scheduler's progress and puts it into words: each source's state, what it waits for, and
// the trail from a stall to its cause. It changes nothing.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/schedule"
	"github.com/getdeck/deck/internal/words"
)

// State is how far a source is, in one word. The installer's State has the same values, and says what each means.
type State string

// The states of a source.
const (
	Pending  State = "pending"
	Applying State = "applying"
	Waiting  State = "waiting"
	Sleeping State = "sleeping"
	Applied  State = "applied"
	Ready    State = "ready"
	Skipped  State = "skipped"
	Failed   State = "failed"
)

// Summary is one source as users see it.
type Summary struct {
	Name  string
	State State
	// Elapsed runs from the source's start to when it was done.
	Elapsed          time.Duration
	Objects, Applied int
	// Detail says in one line what it waits for, or why it is skipped.
	Detail string
	// Diagnosis and Skipped are left for the end of a run, to Follow and SkippedParts.
	Diagnosis, Skipped []string
}

// Summarize says how far a source is.
func Summarize(p *schedule.Progress, source *schedule.Source, now time.Time) Summary {
	summary := Summary{Name: source.Name, State: StateOf(source), Detail: Detail(p, source)}
	if !source.StartedAt.IsZero() {
		summary.Elapsed = cmp.Or(source.EndedAt, now).Sub(source.StartedAt)
	}
	for _, it := range source.Items {
		if !it.IsObject() {
			continue
		}
		summary.Objects++
		if it.State == schedule.Applied {
			summary.Applied++
		}
	}
	return summary
}

// StateOf returns a source's state, as long as it hasn't failed.
func StateOf(source *schedule.Source) State {
	switch {
	case source.Skipped != "":
		return Skipped
	case !source.Started:
		return Pending
	case !source.AllApplied() || source.Helm.AtWork():
		return Applying
	case !source.Ended || source.Relapsed || source.Steadying:
		return Waiting
	case !source.SleepOver:
		return Sleeping
	case source.IsReadyNow():
		return Ready
	}
	return Applied
}

// Detail says in one line what a source waits for.
func Detail(p *schedule.Progress, source *schedule.Source) string {
	state := StateOf(source)
	switch state {
	case Skipped:
		return source.Skipped
	case Pending:
		return startDetail(p, source)
	case Sleeping:
		return "for " + words.Duration(source.Sleep)
	case Ready:
		return ""
	}
	// A write that is refused and tried again is no progress, and mustn't make the line flicker.
	if slices.ContainsFunc(source.Items, (*schedule.Item).IsBeingWritten) {
		return ""
	}
	switch first := firstStuck(p, source); {
	case first != nil && first.Refusal != nil:
		return label(first) + " " + describeRefusal(p, first)
	case first != nil:
		return label(first) + " waits for " + first.Need().String()
	case source.Unmet != nil && len(source.Helm.Step) == 0:
		return describeWait(source.Unmet)
	}
	for _, it := range source.Items {
		starting := it.State == schedule.Applied && !it.Verdict.Unseen && !it.Verdict.Ready
		if starting && (state != Applying || it.Phase.IsHook()) {
			return label(it) + " " + it.Verdict.Reason
		}
	}
	if source.Steadying {
		return "checks that its new containers stay up"
	}
	return ""
}

// firstStuck returns the first item that the cluster holds up, or else the first that waits for another item.
func firstStuck(p *schedule.Progress, source *schedule.Source) (first *schedule.Item) {
	for _, it := range source.Items {
		if it.Refusal != nil || p.WaitsForCluster(it) {
			return it
		}
		if it.State == schedule.Parked && first == nil {
			first = it
		}
	}
	return first
}

// startDetail completes a sentence that begins with a source that can't start yet.
func startDetail(p *schedule.Progress, source *schedule.Source) string {
	var names []string
	for _, other := range p.Blockers(source) {
		names = append(names, other.Name)
	}
	if len(names) > 0 {
		return "waits for " + strings.Join(names, ", ")
	}
	if delay, of := source.Delay(); delay > 0 {
		return fmt.Sprintf("waits out the %s sleep of %s", words.Duration(delay), of)
	}
	return ""
}

// SkippedParts lists what a cluster without pods couldn't do for a source.
func SkippedParts(source *schedule.Source) (parts []string) {
	for _, it := range source.Items {
		if it.Skipped != "" {
			parts = append(parts, it.Skipped)
		} else if it.Verdict.Unchecked {
			parts = append(parts, "the readiness of "+it.Key.String())
		}
	}
	return append(parts, source.SkippedWaits...)
}

func label(it *schedule.Item) string {
	switch {
	case it.Phase.IsHook():
		return "hook " + it.Key.String()
	case it.Phase == plan.Render:
		return "the chart"
	}
	return it.Key.String()
}

func describeWait(w *schedule.UnmetWait) string {
	return fmt.Sprintf("waitFor %s %s", w.Entry, w.Reason)
}
