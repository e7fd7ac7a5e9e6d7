package engine

import (
	"context"
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/readiness"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// probePause lies between two tries of a probe. Nothing reports that an address has begun to answer.
const probePause = 250 * time.Millisecond

// Observe calls judge whenever more is known or some time has passed, until that returns true or ctx ends. It runs
// the watches and probes that the judgements ask for, and changes nothing.
func Observe(ctx context.Context, client *kube.Client, facts *readiness.Facts, judge func() (done bool)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	in := newInbox(ctx, client, facts.HostPorts)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	running, answeredAt := map[readiness.Probe]bool{}, map[readiness.Probe]time.Time{}
	for {
		facts.Now = time.Now()
		for _, event := range in.take() {
			schedule.Tell(facts, event)
			if answer, ok := event.(schedule.Answered); ok {
				running[answer.Probe] = false
				answeredAt[answer.Probe] = facts.Now
			}
		}
		if judge() {
			return nil
		}
		watches, probes := facts.Questions()
		decisions := schedule.Decisions{Watches: watches}
		for _, probe := range probes {
			if !running[probe] && facts.Now.Sub(answeredAt[probe]) >= probePause {
				running[probe] = true
				decisions.Probes = append(decisions.Probes, probe)
			}
		}
		in.observe(decisions)
		select {
		case event := <-in.events:
			in.add(event)
		case <-ticker.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return ctx.Err() // a probe that this has cut short says nothing
		}
	}
}
