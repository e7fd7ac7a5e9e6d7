package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/schedule"
	"github.com/getdeck/deck/internal/words"
)

const (
	// maxTrails is how many separate causes are told for one source.
	maxTrails = 3
	// maxTraced objects show every cause that there is room to tell.
	maxTraced = 500
)

// Trail leads from a symptom as far toward its cause as the scheduler can see. It holds nothing that the scheduler
// changes, so any goroutine may follow it.
type Trail struct {
	lines []string
	// root identifies the cause, so that it is told once.
	root string
	// look, if set, asks the cluster for the rest.
	look func(context.Context, *kube.Client) diagnose.Cause
	// fallback is the last line if the look finds nothing.
	fallback string
	// hint, if set, follows the trail, and says how to have its object judged otherwise.
	hint string
	// others counts the further objects that have the same root.
	others int
}

// after returns the trail with some lines before it.
func (t Trail) after(lines ...string) Trail {
	t.lines = append(lines, t.lines...)
	return t
}

// lookAt returns a trail that the cluster continues with why an object isn't ready.
func lookAt(key object.Key) Trail {
	look := func(ctx context.Context, client *kube.Client) diagnose.Cause {
		return diagnose.Object(ctx, client, key)
	}
	return Trail{root: key.String(), look: look}
}

// lookAtOthers is lookAt for a workload that an operator runs. Nothing in it is hopeless, since the operator may change it.
func lookAtOthers(key object.Key) Trail {
	look := func(ctx context.Context, client *kube.Client) diagnose.Cause {
		cause := diagnose.Object(ctx, client, key)
		cause.Fatal = false
		return cause
	}
	return Trail{root: key.String(), look: look}
}

// Failure returns the first line of a run's error, and the trails to its causes.
func Failure(p *schedule.Progress, f *schedule.Failure) (headline string, trails []Trail) {
	headline = FailedHeadline(f.Source)
	switch {
	case f.Item != nil:
		return headline, []Trail{tracer{p}.item(f.Item)}
	case f.Wait != nil:
		return headline, []Trail{about(f.Wait, fmt.Sprintf("waitFor %s %s", f.Wait.Entry, f.Wait.Hopeless))}
	case f.Err != nil:
		return headline, []Trail{{lines: []string{f.Err.Error()}}}
	}
	return fmt.Sprintf("source %q was not ready after %s", f.Source.Name, words.Duration(p.Timeout(f.Source))), Trails(p, f.Source)
}

// FailedHeadline is the first line of the error of a source that waiting couldn't help.
func FailedHeadline(source *schedule.Source) string {
	return fmt.Sprintf("source %q failed", source.Name)
}

// Trails returns the separate causes of a source's stall, each with the first object that has it.
func Trails(p *schedule.Progress, source *schedule.Source) (trails []Trail) {
	trace := tracer{p}
	add := func(t Trail) {
		if at := slices.IndexFunc(trails, func(other Trail) bool { return other.root == t.root }); at >= 0 {
			trails[at].others++
		} else if len(trails) < maxTrails && len(t.lines) > 0 {
			trails = append(trails, t)
		}
	}
	var stuck []Trail
	for _, it := range source.Items {
		if len(stuck) < maxTraced && (it.State == schedule.Parked || it.Refusal != nil || it.IsRunningHook()) {
			stuck = append(stuck, trace.item(it))
		}
	}
	// Among objects with one cause, the one that people will miss tells it best.
	slices.SortStableFunc(stuck, func(a, b Trail) int { return a.rank() - b.rank() })
	for _, t := range stuck {
		add(t)
	}
	if w := source.Unmet; w != nil && (w.Behind == nil || len(trails) == 0) {
		add(trace.wait(w))
	}
	mustBeReady := p.MustBeReady(source)
	for _, it := range source.Items {
		starting := it.State == schedule.Applied && !it.Verdict.Ready && !it.Phase.IsHook()
		if starting && len(trails) < maxTrails && (len(trails) == 0 || mustBeReady) {
			add(trace.item(it))
		}
	}
	if len(trails) == 0 && source.Helm.Problem != "" {
		add(Trail{lines: []string{source.Helm.Problem}})
	} else if len(trails) == 0 && !source.Complete {
		add(Trail{lines: []string{"the API server hasn't answered a request yet"}})
	}
	return trails
}

func (t Trail) rank() int {
	kind, _, _ := strings.Cut(t.lines[0], " ")
	if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "hook"}, kind) {
		return 0
	}
	return 1
}

// About returns a trail that begins with a line, and that the cluster continues with why an object isn't ready.
// With a zero key, the line is all.
func About(key object.Key, line string) Trail {
	if key.Name == "" {
		return Trail{lines: []string{line}}
	}
	return lookAt(key).after(line)
}
