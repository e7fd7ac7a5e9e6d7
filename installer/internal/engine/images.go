package engine

import (
	"context"
	"time"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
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

// imageWait returns how long a node's write may wait for its images. A tenth of its source's time is left for a pod to
// show what is wrong with a pull that never ends.
func (e *engine) imageWait(n *plan.Node) time.Duration {
	source := e.state.Sources[n.Stages[0].Index]
	if e.AwaitImage == nil || !object.MayRunPods(n.GroupKind) || !e.state.MustBeReady(source) {
		return 0
	}
	return e.state.Timeout(source)*9/10 - time.Since(source.StartedAt)
}

func (e *engine) awaitImages(ctx context.Context, o *object.Object, most time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	for _, use := range object.ImageUses(object.WithPins(o, e.Pins)) {
		if !use.Later {
			e.AwaitImage(ctx, use.Ref)
		}
	}
}
