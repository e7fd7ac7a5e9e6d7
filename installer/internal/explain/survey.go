package explain

import (
	"errors"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/schedule"
)

// Surveyed says how far a source is that no run is at work on, with the trails to why it isn't ready.
func Surveyed(p *schedule.Progress, source *schedule.Source) (Summary, []Trail) {
	summary := Summarize(p, source, time.Time{})
	blocked := len(p.Blockers(source)) > 0
	untouched := summary.Applied == 0 && (summary.Objects > 0 || blocked)
	problem := source.Helm.Problem
	switch {
	case summary.State == Skipped, summary.State == Ready && problem == "" && !untouched:
		return summary, nil
	case untouched && blocked:
		summary.State = Pending
		summary.Detail = startDetail(p, source)
		return summary, nil
	case summary.State == Ready && problem != "":
		summary.State = Failed
		summary.Detail = problem
	case slices.ContainsFunc(source.Items, hasFailed):
		summary.State = Failed
	case untouched:
		summary.State = Pending
	}
	return summary, Trails(p, source)
}

func hasFailed(it *schedule.Item) bool {
	refused := it.Refusal != nil && it.Refusal.Only != nil && !errors.Is(it.Refusal.Err, schedule.ErrAbsent)
	return refused || it.Verdict.Failed
}
