package engine

import (
	"context"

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
