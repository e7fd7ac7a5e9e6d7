package prefetch

import (
	"context"
	"fmt"
	"time"

	"github.com/getdeck/deck/internal/imagename"
)

// idleInstall is how long an install into a cluster that was there runs by itself. One that changes nothing is usually
// over by then, and has cost the nodes nothing.
const idleInstall = time.Second

// work goes through the queue once while the cluster starts, if it can, and once more for what is left.
func (r *Run) work(ctx context.Context) {
	if err := r.await(ctx, func() bool { return r.isPlanned && (r.canPull || r.isUp) }); err != nil {
		return
	}
	var queue []*item
	var isNew bool
	r.read(func() { queue, isNew = r.queue, r.canPull })
	if len(queue) == 0 {
		return
	}
	if !isNew {
		select {
		case <-time.After(idleInstall):
		case <-ctx.Done():
			return
		}
	}
	left := r.fetchAll(ctx, queue)
	if len(left) == 0 {
		return
	}
	if err := r.awaitCluster(ctx); err == nil {
		r.fetchAll(ctx, left)
	}
}

// fetchAll returns the images that may fare better once the cluster is up.
func (r *Run) fetchAll(ctx context.Context, queue []*item) (left []*item) {
	nodes, err := r.findNodes(ctx)
	if err != nil {
		return queue
	}
	for _, it := range queue {
		err := r.fetch(ctx, nodes, it)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			r.log.Debug(fmt.Sprintf("%s isn't pulled ahead: %v", imagename.Short(it.name), err))
		}
		if err != nil && !nodes.wereUp {
			left = append(left, it)
		}
	}
	return left
}

// fetch gets one image to where it may run. It passes over one that any node has, which has been pulled before.
func (r *Run) fetch(ctx context.Context, nodes *nodes, it *item) error {
	if nodes.had[it.name] {
		return nil
	}
	if it.needsPod() {
		return r.leaveToPod(ctx, it)
	}
	sure, possible, err := r.place(ctx, nodes, it)
	if err != nil {
		return err
	}
	if !r.mayCopy() {
		return r.pullIntoEach(ctx, nodes, it, sure)
	}
	return r.pullAndCopy(ctx, nodes, it, sure, possible)
}

// leaveToPod returns when a pod has pulled the image, since a later one would be in its way.
func (r *Run) leaveToPod(ctx context.Context, it *item) error {
	return r.await(ctx, func() bool { return r.pulls.tried[it.name] || r.ready[it.uses[0].Source] })
}

// place waits for the cluster if the little that is known of its nodes until then doesn't settle where an image runs.
func (r *Run) place(ctx context.Context, nodes *nodes, it *item) (sure, possible []string, err error) {
	// kind keeps pods off a control plane that has workers.
	mayGuess := r.cluster.CanCopy || len(nodes.names) == 1
	sure, possible = it.placement(nodes.objects(nil))
	if !mayGuess || len(sure)+len(possible) == 0 {
		err = r.awaitCluster(ctx)
	}
	r.read(func() { sure, possible = it.placement(nodes.objects(r.described)) })
	return sure, possible, err
}
