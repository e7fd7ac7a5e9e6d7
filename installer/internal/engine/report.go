package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// lookInterval is how long a source may stand still before the cluster is asked why, and between two such looks.
const lookInterval = 2 * time.Second

// reporter is what has been told of one source, and found out about its stall.
type reporter struct {
	told explain.Summary
	// symptom is the detail that was last looked into, and cause is the fuller line that replaces it.
	symptom, cause string
	lookedAt       time.Time
	looking        bool
}

func (e *engine) summarize(source *schedule.Source) explain.Summary {
	summary := explain.Summarize(&e.state.Progress, source, time.Now())
	if r := e.reporters[source.Index]; r.cause != "" && r.symptom == summary.Detail {
		summary.Detail = r.cause
	}
	summary.Detail = e.deck.Mask.Text(summary.Detail)
	if e.failure != nil && e.failure.source == source {
		summary.State = explain.Failed
		summary.Detail = ""
		summary.Diagnosis = e.failure.diagnosis
	}
	return summary
}

// report tells of a source if it has changed.
func (e *engine) report(source *schedule.Source) {
	summary, told := e.summarize(source), &e.reporters[source.Index].told
	if summary.State != told.State || summary.Detail != told.Detail || summary.Applied != told.Applied {
		*told = summary
		e.Progress(summary)
	}
}

func (e *engine) reportAll() {
	for i, source := range e.state.Sources {
		told := e.reporters[i].told.State
		if told != explain.Skipped && (told != explain.Ready || explain.StateOf(source) != told) {
			e.report(source)
		}
	}
}

// reportMilestone tells of a new state at once. Two often last only until a watch has answered, and are left to the next tick.
func (e *engine) reportMilestone(source *schedule.Source) {
	state := explain.StateOf(source)
	if state != e.reporters[source.Index].told.State && state != explain.Waiting && state != explain.Applied {
		e.report(source)
	}
}

func (e *engine) finalSummaries() (summaries []explain.Summary) {
	for _, source := range e.state.Sources {
		summary := e.summarize(source)
		summary.Skipped = explain.SkippedParts(source)
		summaries = append(summaries, summary)
	}
	return summaries
}

// warnAbout tells of what is doubtful, although it holds nothing up.
func (d *Deck) warnAbout(ctx context.Context, client *kube.Client, p *schedule.Progress) {
	for _, warning := range explain.Warnings(ctx, client, p) {
		d.Warn(warning)
	}
}

// lookForCauses asks the cluster about each source that stands still, so that its likely cause shows long before its timeout.
func (e *engine) lookForCauses(ctx context.Context) {
	for i, source := range e.state.Sources {
		r := &e.reporters[i]
		if !source.IsAwaited() || r.looking || time.Since(cmp.Or(r.lookedAt, source.StartedAt)) < lookInterval {
			continue
		}
		r.lookedAt = time.Now()
		if symptom := explain.Detail(&e.state.Progress, source); symptom != "" {
			r.looking = true
			go e.lookInto(ctx, source, symptom, explain.Trails(&e.state.Progress, source))
		}
	}
}

func (e *engine) lookInto(ctx context.Context, source *schedule.Source, symptom string, trails []explain.Trail) {
	cause, hopeless := explain.LikelyCause(ctx, e.Client, trails)
	// If the run is over, nobody wants the cause any more.
	_ = e.call(ctx, func() {
		r := &e.reporters[source.Index]
		*r = reporter{told: r.told, symptom: symptom, cause: cause, lookedAt: time.Now()}
		if len(hopeless) > 0 && source.IsAwaited() {
			e.fail(source, explain.FailedHeadline(source), hopeless)
		}
	})
}
