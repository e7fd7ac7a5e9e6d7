package deck

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/getdeck/deck/internal/outcome"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/workspace"
)

// Replay says whether what a report records has happened again.
type Replay struct {
	Reproduced bool `json:"reproduced"`
	// Reasons each say how the install or one check has gone here, compared with there.
	Reasons []string `json:"reasons"`
}

// String returns the verdict as one sentence.
func (r Replay) String() string { return outcome.Verdict(r).String() }

// useReportedFlags has the replay of a report go as its author's get did, where the options are silent.
func (j *job) useReportedFlags() {
	reported := j.Reported()
	if reported == nil {
		return
	}
	j.UseReportedOnly()
	j.options.Only = j.Target.Only
	j.options.Wait = j.options.Wait || reported.Flags.Wait
	j.options.Timeout = cmp.Or(j.options.Timeout, max(reported.Flags.Timeout, 0))
	typed := strings.Fields(reported.Flags.String())
	for _, name := range j.GivenByAuthor() {
		typed = append(typed, fmt.Sprintf("--var %s=%.60q", name, j.Vars[name]))
	}
	if len(typed) > 0 {
		j.options.Info("the report was made with " + strings.Join(typed, " ") + ", which applies unless you give another")
	}
}

// compareInstall returns nil unless the location is a report, and its install or this one has failed.
func (j *job) compareInstall(ctx context.Context, err error) *Replay {
	reported := j.Reported()
	if reported == nil || ctx.Err() != nil {
		return nil
	}
	var here string
	if err != nil {
		here = redact.From(ctx).Error(err).Error()
	}
	if here != "" && !outcome.IsDecksOwn(here) {
		return nil
	}
	return (*Replay)(outcome.CompareInstalls(reported.Error, here))
}

// compareTest returns nil unless the location is a report, and enough has run to compare.
func (j *job) compareTest(ctx context.Context, results workspace.Tested, err error) *Replay {
	reported := j.Reported()
	if reported == nil || ctx.Err() != nil {
		return nil
	}
	here := outcome.Outcome{Test: results.Test}
	run := j.LatestRun()
	hasTried := run != nil && (run.Error == "" || outcome.IsDecksOwn(run.Error))
	if hasTried {
		here.Error = run.Error
	}
	var replay Replay
	switch {
	case err != nil && here.Error == "":
		return nil
	case !hasTried && reported.Error != "":
		replay.Reasons = []string{"its install failed, and no deck get of it has come to its end here"}
	default:
		replay = Replay(outcome.Compare(*reported, here))
	}
	doubt := results.Difference
	if j.LastRunFits() && !j.LastRun.Ended {
		doubt = "the last deck get hasn't come to its end"
	}
	if doubt != "" {
		replay.Reasons = append(replay.Reasons, "but "+doubt+", so run deck get and test again")
	}
	return &replay
}
