package installer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer/internal/diagnose"
)

// lookInterval is how long a source may stand still before the cluster is asked why, and between two such looks.
const lookInterval = 2 * time.Second

// hint is the likely cause of a source's stall.
type hint struct {
	// symptom is the detail that was looked into, and cause is the fuller line that replaces it.
	symptom, cause string
	lookedAt       time.Time
	looking        bool
}

func (r *run) state(s *source) State {
	switch {
	case s.Skipped != "":
		return Skipped
	case r.failure != nil && r.failure.source == s:
		return Failed
	case !s.started:
		return Pending
	case s.in[applied] < len(s.items) || s.helmAtWork():
		return Applying
	case s.endedAt.IsZero():
		return Waiting
	case !s.over:
		return Sleeping
	case s.ready:
		return Ready
	}
	return Applied
}

// startDetail completes a sentence that begins with a source that hasn't started.
func (r *run) startDetail(s *source) string {
	var names []string
	for _, other := range r.blockers(s) {
		names = append(names, other.Name)
	}
	if delay, of := s.delay(); len(names) == 0 {
		return fmt.Sprintf("waits out the %s sleep of %s", compact(delay), of)
	}
	return "waits for " + strings.Join(names, ", ")
}

// detail says in one line what a source waits for.
func (r *run) detail(s *source, state State) string {
	switch state {
	case Skipped:
		return s.Skipped
	case Pending:
		if len(r.blockers(s)) == 0 && s.startAt.IsZero() {
			return ""
		}
		return r.startDetail(s)
	case Sleeping:
		return "for " + compact(s.Sleep)
	case Ready, Failed:
		return ""
	}
	// A write that is refused and tried again is no progress, and mustn't make the line flicker.
	if slices.ContainsFunc(s.items, func(it *item) bool { return it.state == busy && it.refusal == nil }) {
		return ""
	}
	var first *item
	for _, it := range s.items {
		if it.state == parked || it.refusal != nil {
			if first == nil || it.refusal != nil || it.condition != nil {
				first = it
			}
			if it.refusal != nil || it.condition != nil {
				break
			}
		}
	}
	switch {
	case first != nil && first.refusal == nil:
		return label(first) + " waits for " + first.Needs[first.need].String()
	case first != nil:
		return label(first) + " " + r.describeRefusal(first)
	case s.unmet.WaitFor != nil && len(s.helm.batch) == 0:
		return fmt.Sprintf("waitFor %s %s", s.unmet.WaitFor, s.unmet.seen)
	}
	for _, it := range s.items {
		if it.state == applied && it.judged && !it.status.Ready && (state != Applying || it.Phase.IsHook()) {
			return label(it) + " " + it.status.Reason
		}
	}
	return ""
}

func (r *run) status(s *source) SourceStatus {
	status := SourceStatus{Name: s.Name, State: r.state(s), Diagnosis: s.diagnosis}
	status.Detail = r.detail(s, status.State)
	if s.hint.cause != "" && s.hint.symptom == status.Detail {
		status.Detail = s.hint.cause
	}
	status.Detail = r.mask.Text(status.Detail)
	if s.started && !r.observing {
		status.Seconds = math.Round(cmp.Or(s.endedAt, time.Now()).Sub(s.startedAt).Seconds()*1000) / 1000
	}
	for _, it := range s.items {
		if isObject(it.Node) {
			if status.Objects++; it.state == applied {
				status.Applied++
			}
		}
	}
	return status
}

// report tells of each source that has changed.
func (r *run) report() {
	for _, s := range r.sources {
		if s.reported.State != Ready && s.reported.State != Skipped {
			r.reportSource(s)
		}
	}
}

func (r *run) reportSource(s *source) {
	status, before := r.status(s), s.reported
	if status.State != before.State || status.Detail != before.Detail || status.Applied != before.Applied {
		s.reported = status
		r.Progress(status)
	}
}

// statuses returns the final state of each source.
func (r *run) statuses() []SourceStatus {
	statuses := []SourceStatus{}
	for _, s := range r.sources {
		status := r.status(s)
		for _, it := range s.items {
			if it.Node.Skipped != "" {
				status.Skipped = append(status.Skipped, it.Node.Skipped)
			} else if it.unchecked {
				status.Skipped = append(status.Skipped, "the readiness of "+it.Key.String())
			}
		}
		status.Skipped = append(status.Skipped, s.skippedWaits...)
		statuses = append(statuses, status)
	}
	return statuses
}

// lookForCauses asks the cluster about each source that stands still, so that its likely cause shows long before its timeout.
func (r *run) lookForCauses() {
	for _, s := range r.sources {
		if !s.started || !s.endedAt.IsZero() || s.hint.looking || time.Since(cmp.Or(s.hint.lookedAt, s.startedAt)) < lookInterval {
			continue
		}
		s.hint.lookedAt = time.Now()
		symptom := r.detail(s, r.state(s))
		if symptom == "" {
			continue
		}
		s.hint.looking = true
		trails := r.trails(s)
		go func() {
			var found string
			var fromCluster bool
			var fatal []trail
			for _, t := range trails {
				lines, cause := t.complete(r.ctx)
				if len(lines) > 1 && (found == "" || len(cause.Lines) > 0 && !fromCluster) {
					found, fromCluster = withLastLogLine(withCause(lines), cause), len(cause.Lines) > 0
				}
				if cause.Fatal {
					fatal = append(fatal, t)
				}
			}
			r.post(func() {
				s.hint = hint{symptom: symptom, cause: found, lookedAt: time.Now()}
				if len(fatal) > 0 && s.endedAt.IsZero() {
					r.fail(s, fmt.Sprintf("source %q failed", s.Name), fatal...)
				}
			})
		}()
	}
}

// withCause joins a trail into one line. Of a long one it keeps the two ends.
func withCause(lines []string) string {
	if len(lines) > 4 {
		lines = []string{lines[0], "...", lines[len(lines)-2], lines[len(lines)-1]}
	}
	return strings.Join(lines, ", ")
}

func withLastLogLine(text string, cause diagnose.Cause) string {
	if len(cause.Log) > 0 {
		return fmt.Sprintf("%s, after logging: %s", text, cause.Log[len(cause.Log)-1])
	}
	return text
}
