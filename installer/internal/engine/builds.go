package engine

import (
	"context"
	"fmt"

	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// awaitBuild leaves an image's reference in the ledger, where the writer finds it.
func (e *engine) awaitBuild(ctx context.Context, image string) {
	ref, err := e.AwaitBuild(ctx, image)
	if err == nil {
		e.Ledger.SetBuild(image, ref)
	}
	e.inbox.send(schedule.Built{Image: image, Err: err})
}

// chartToInstall returns a source's chart, with the reasons that its upgrade hooks may have to run again.
func (e *engine) chartToInstall(source int) release.Chart {
	chart, notes := e.deck.Charts[source], e.Ledger.Notes()
	for _, image := range chart.UpgradeHooks.Images {
		if ref := notes.Builds[image]; ref != "" {
			chart.HookInputs += ref + "\n"
		}
	}
	if reruns := notes.Reruns[e.deck.Order.Stages[source].Name]; reruns > 0 && chart.UpgradeHooks.Run {
		chart.HookInputs += fmt.Sprintln(reruns)
	}
	return chart.Chart
}
