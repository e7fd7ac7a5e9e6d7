package installer

import (
	"time"

	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/prune"
	"github.com/getdeck/deck/internal/redact"
)

func newResult(summaries []explain.Summary, order *plan.Plan) *Result {
	result := emptyResult()
	for _, summary := range summaries {
		result.Sources = append(result.Sources, newSourceStatus(summary))
	}
	result.Routes = routesOf(plannedIngresses(order))
	return result
}

// emptyResult has a list of sources, so that it encodes as one.
func emptyResult() *Result { return &Result{Sources: []SourceStatus{}} }

func newSourceStatus(s explain.Summary) SourceStatus {
	return SourceStatus{
		Name: s.Name, State: State(s.State), Seconds: float64(s.Elapsed.Round(time.Millisecond).Milliseconds()) / 1000,
		Objects: s.Objects, Applied: s.Applied, Detail: s.Detail, Diagnosis: s.Diagnosis, Skipped: s.Skipped,
	}
}

func newRemoval(result prune.Result) Removal {
	removal := Removal{Deleted: result.Deleted}
	for _, kept := range result.Kept {
		removal.Kept = append(removal.Kept, Kept(kept))
	}
	return removal
}

// masked returns an error without the values of secrets.
func masked(mask *redact.Redactor, err error) error { return mask.Error(err) }
