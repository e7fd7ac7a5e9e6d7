package prefetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider/internal/images"
)

func (r *Run) pullIntoEach(ctx context.Context, nodes *nodes, it *item, targets []string) error {
	for _, target := range targets {
		if err := r.awaitTurn(ctx, nodes.byName[target], it); err != nil {
			return err
		}
		if err := r.pull(ctx, nodes.byName[target], it, true); err != nil {
			return err
		}
	}
	return nil
}

// pullAndCopy has the line carry an image once, however many nodes may run it.
func (r *Run) pullAndCopy(ctx context.Context, nodes *nodes, it *item, sure, possible []string) error {
	targets := slices.Concat(sure, possible)
	if len(targets) == 0 {
		return errors.New("no node would run it")
	}
	first := nodes.byName[targets[0]]
	if err := r.awaitTurn(ctx, first, it); err != nil {
		return err
	}
	if len(targets) == 1 {
		return r.pull(ctx, first, it, true)
	}
	began := r.beginSpreading(it)
	if !began {
		return r.leaveToPod(ctx, it)
	}
	end := func() { r.change(func() { delete(r.spreading, it.name) }) }
	stopMeasuring := r.measureLine(ctx, first)
	err := r.pull(ctx, first, it, len(sure) > 0)
	stopMeasuring()
	if err == nil {
		r.change(func() { r.guesses[it] = possible })
	}
	if err != nil || !r.mayCopy() {
		end()
		return err
	}
	// Copies don't use the line, so they run beside the next pull. But they take turns, so that the first is done first.
	earlier, done := r.latestCopy, make(chan struct{})
	r.latestCopy = done
	r.pullers.Go(func() {
		defer close(done)
		defer end()
		if earlier != nil {
			<-earlier
		}
		r.copy(ctx, nodes, it, first, targets[1:])
	})
	return nil
}

// beginSpreading fails if the image's pod is on its way already, to a node that nobody knows yet.
func (r *Run) beginSpreading(it *item) (began bool) {
	r.change(func() {
		began = !r.due[it.name]
		r.spreading[it.name] = began
	})
	return began
}

var errTooLate = errors.New("a pod has pulled it")

// awaitTurn returns when a node can pull, and no kubelet is pulling.
func (r *Run) awaitTurn(ctx context.Context, node images.Node, it *item) error {
	if err := node.Await(ctx); err != nil {
		return err
	}
	err := r.await(ctx, func() bool { return r.pulls.tried[it.name] || len(r.pulls.active) == 0 })
	var isTooLate bool
	r.read(func() { isTooLate = r.pulls.tried[it.name] })
	if isTooLate {
		return errTooLate
	}
	return err
}

// pull pulls an image into one node. If that isn't sure to run it, it gives way to a kubelet that pulls it into another.
func (r *Run) pull(ctx context.Context, node images.Node, it *item, isSure bool) error {
	own := &pull{ref: it.uses[0].Ref, node: node.Name(), began: time.Now()}
	r.change(func() { r.pulls.ahead = own })
	defer r.change(func() { r.pulls.ahead = nil })
	watching, stop := context.WithCancel(ctx)
	defer stop()
	r.pullers.Go(func() {
		// One that fails usually does so at once, and then leaves no line.
		select {
		case <-time.After(worthTelling):
			r.log.Progress(fmt.Sprintf("pulling %s, ahead of its pods", own))
		case <-watching.Done():
		}
	})
	abandon := make(chan struct{})
	r.pullers.Go(func() {
		isOvertaken := func() bool {
			pulling := r.pulls.nodesPulling(it.name)
			return !isSure && len(pulling) > 0 && !slices.Contains(pulling, own.node)
		}
		if err := r.await(watching, isOvertaken); err == nil {
			close(abandon)
		}
	})
	if err := node.Pull(ctx, it.name, abandon); err != nil {
		return err
	}
	r.tell(func() string { return r.pulls.tell(*own, time.Now()) })
	return nil
}

// copy waits for the cluster, whose start it would slow down by more than it saves.
func (r *Run) copy(ctx context.Context, nodes *nodes, it *item, from images.Node, targets []string) {
	if err := r.awaitCluster(ctx); err != nil {
		return
	}
	image := imagename.Short(it.uses[0].Ref)
	r.log.Progress(fmt.Sprintf("copying %s into %s", image, words.Some(targets, 3)))
	var group sync.WaitGroup
	defer group.Wait()
	for _, target := range targets {
		group.Go(func() {
			if err := from.CopyTo(ctx, nodes.byName[target], it.name, nodes.platform); err != nil && ctx.Err() == nil {
				r.log.Debug(fmt.Sprintf("%s isn't copied into %s: %v", image, target, err))
			}
		})
	}
}
