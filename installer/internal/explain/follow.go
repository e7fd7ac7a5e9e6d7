package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

// lookTimeout bounds one look at the cluster for a cause.
const lookTimeout = 5 * time.Second

// Follow asks the cluster for the end of each trail, and returns them as indented lines, without the secrets that mask knows.
func Follow(ctx context.Context, client *kube.Client, mask *redact.Redactor, trails []Trail) (lines []string) {
	ctx = redact.With(ctx, mask)
	for _, t := range trails {
		steps, cause := t.complete(ctx, client)
		for i, step := range steps {
			lines = append(lines, strings.Repeat("  ", min(i, 1))+mask.Text(step))
		}
		for _, line := range cause.Log {
			lines = append(lines, "    | "+mask.Text(line))
		}
		if t.hint != "" {
			lines = append(lines, "  "+t.hint)
		}
		if t.others > 0 {
			lines = append(lines, fmt.Sprintf("  (the same holds up %s)", words.Count(t.others, "more object")))
		}
	}
	return lines
}

// LikelyCause asks the cluster for the end of each trail. It returns the most telling as one line, or "" if none
// says more than its symptom, and those that show that waiting can't help.
func LikelyCause(ctx context.Context, client *kube.Client, trails []Trail) (line string, hopeless []Trail) {
	fromCluster := false
	for _, t := range trails {
		steps, cause := t.complete(ctx, client)
		better := line == "" || len(cause.Lines) > 0 && !fromCluster
		if len(steps) > 1 && better {
			line = oneLine(steps, cause.Log)
			fromCluster = len(cause.Lines) > 0
		}
		if cause.Fatal {
			hopeless = append(hopeless, t)
		}
	}
	return line, hopeless
}

func (t Trail) complete(ctx context.Context, client *kube.Client) ([]string, diagnose.Cause) {
	var cause diagnose.Cause
	if t.look != nil {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		cause = t.look(ctx, client)
	}
	if len(cause.Lines) == 0 && t.fallback != "" {
		return append(slices.Clone(t.lines), t.fallback), cause
	}
	return slices.Concat(t.lines, cause.Lines), cause
}

// oneLine joins a trail, with the last line of its log. Of a long one it keeps the two ends.
func oneLine(steps, log []string) string {
	if len(steps) > 4 {
		steps = []string{steps[0], "...", steps[len(steps)-2], steps[len(steps)-1]}
	}
	line := strings.Join(steps, ", ")
	if len(log) > 0 {
		line += ", after logging: " + log[len(log)-1]
	}
	return line
}
