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

// idleInstall is how long an install into a cluster that was there runs by itself. One that changes nothing is usually
// over by then, and has cost the nodes nothing.
const idleInstall = time.Second

// work goes through the queue once while the cluster starts, if it can, and once more for what is left.
func (r *Run) work(ctx context.Context) {
	if r.await(ctx, func() bool { return r.isPlanned && (r.canPull || r.isUp) }) != nil {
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
	if len(left) > 0 && r.await(ctx, func() bool { return r.isUp }) == nil {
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
	if !r.cluster.CanCopy {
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
		err = r.await(ctx, func() bool { return r.isUp })
	}
	r.read(func() { sure, possible = it.placement(nodes.objects(r.described)) })
	return sure, possible, err
}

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
	if err := r.pull(ctx, first, it, len(sure) > 0); err != nil {
		end()
		return err
	}
	r.change(func() { r.guesses[it] = possible })
	r.pullers.Go(func() {
		defer end()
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
			return len(pulling) > 0 && !slices.Contains(pulling, own.node)
		}
		if !isSure && r.await(watching, isOvertaken) == nil {
			close(abandon)
		}
	})
	if err := node.Pull(ctx, it.name, abandon); err != nil {
		return err
	}
	r.tell(func() string { return r.pulls.tell(*own, time.Now()) })
	return nil
}

// copy runs beside the next pull, since it doesn't use the line. It waits for the cluster, with which all nodes are up.
func (r *Run) copy(ctx context.Context, nodes *nodes, it *item, from images.Node, targets []string) {
	if r.await(ctx, func() bool { return r.isUp }) != nil {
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
