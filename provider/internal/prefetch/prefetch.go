// Package prefetch pulls a deck's images into the nodes before their pods exist, and tells of every pull there.
//
// All pulls share one line. So it pulls one image at a time, in the order of need, and begins none while a kubelet is
// pulling. No failure of its own is reported: the pod's pull meets the same one.
package prefetch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/provider/internal/driver"
)

// reminderInterval is the time between two lines about a pull that lasts.
const reminderInterval = 10 * time.Second

// Run is the prefetch of one install. It is safe for concurrent use.
type Run struct {
	cluster Cluster
	log     driver.Log
	// life ends with Close, and pulling with Finish too.
	life, pulling     context.Context
	end, stopPulling  context.CancelFunc
	watchers, pullers sync.WaitGroup
	// latestCopy is closed when that has ended. It belongs to the goroutine that goes through the queue.
	latestCopy chan struct{}

	mutex sync.Mutex
	// changed is closed and replaced at each change of the fields below.
	changed chan struct{}
	state
}

type state struct {
	// queue is known once isPlanned is set.
	queue     []*item
	isPlanned bool
	// canPull says that the nodes' containers run. isUp says that the kubelets are being watched too.
	canPull, isUp bool
	// described holds the Node objects, once the cluster is up.
	described []corev1.Node
	pulls     *tracker
	// ready holds the sources that are.
	ready map[string]bool
	// isLineFast says that a pull has shown copies not to be worth their time.
	isLineFast bool
	// due holds the images whose objects are being written, or have been.
	due map[string]bool
	// spreading holds the images that are being pulled into one node, and copied from there.
	spreading map[string]bool
	// guesses holds the images that were given to nodes which may not run them.
	guesses map[*item][]string
}

// Start returns a run that waits for its images and its cluster. The caller closes it.
func Start(ctx context.Context, cluster Cluster, log driver.Log) *Run {
	r := &Run{cluster: cluster, log: log, changed: make(chan struct{})}
	r.state = state{pulls: newTracker(), ready: map[string]bool{}, due: map[string]bool{}, spreading: map[string]bool{}, guesses: map[*item][]string{}}
	r.life, r.end = context.WithCancel(ctx)
	r.pulling, r.stopPulling = context.WithCancel(r.life)
	r.pullers.Go(func() { r.work(r.pulling) })
	r.watchers.Go(func() { r.remind(r.life) })
	return r
}

// SetImages says what to pull, in the order of need.
func (r *Run) SetImages(uses []imageuse.Use) {
	r.change(func() {
		r.queue = queueOf(uses)
		r.isPlanned = true
	})
}

// NodesCanPull lets it begin while the cluster is still starting.
func (r *Run) NodesCanPull() { r.change(func() { r.canPull = true }) }

// ClusterIsUp lets it begin at the latest.
func (r *Run) ClusterIsUp(config *rest.Config, isNew bool) {
	r.watchers.Go(func() {
		if err := r.watch(r.life, config, isNew); err != nil && r.life.Err() == nil {
			r.log.Debug("no more images are pulled ahead, since the kubelets can't be watched: " + err.Error())
			r.stopPulling()
		}
	})
}

// AwaitImage returns when no pod of an image could land on a node that would pull it a second time, or when ctx ends.
func (r *Run) AwaitImage(ctx context.Context, ref string) {
	name := imagename.Full(ref)
	r.change(func() { r.due[name] = true })
	_ = r.await(ctx, func() bool { return !r.spreading[name] || r.isLineFast }) // the pod can always pull for itself
}

// SourceIsReady says that all pods of a source have their nodes and their images.
func (r *Run) SourceIsReady(name string) { r.change(func() { r.ready[name] = true }) }

// Finish begins no more pulls, and takes each image back from the nodes that turned out not to run it.
func (r *Run) Finish(ctx context.Context) {
	r.stopPulling()
	r.pullers.Wait()
	r.dropUnused(ctx)
}

// Close leaves a pull that is under way to end in its node.
func (r *Run) Close() {
	r.end()
	r.pullers.Wait()
	r.watchers.Wait()
}

func (r *Run) change(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// tell makes a change, and shows the line that it returns, if any.
func (r *Run) tell(change func() string) {
	var line string
	r.change(func() { line = change() })
	if line != "" {
		r.log.Progress(line)
	}
}

func (r *Run) read(read func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	read()
}

// await returns when a condition on the state holds. The install's deadlines bound it, through ctx.
func (r *Run) await(ctx context.Context, condition func() bool) error {
	for ctx.Err() == nil {
		r.mutex.Lock()
		holds, changed := condition(), r.changed
		r.mutex.Unlock()
		if holds {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (r *Run) awaitCluster(ctx context.Context) error {
	return r.await(ctx, func() bool { return r.isUp })
}

// remind tells of each pull that lasts, whoever makes it.
func (r *Run) remind(ctx context.Context) {
	ticker := time.NewTicker(reminderInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		var pulls []pull
		r.read(func() {
			pulls = slices.Collect(maps.Values(r.pulls.active))
			if r.pulls.ahead != nil {
				pulls = append(pulls, *r.pulls.ahead)
			}
		})
		slices.SortFunc(pulls, func(a, b pull) int { return a.began.Compare(b.began) })
		told := map[string]bool{}
		for _, p := range pulls {
			if time.Since(p.began) >= reminderInterval/2 && !told[p.key()] {
				told[p.key()] = true
				r.log.Progress(p.goesOn(time.Now()))
			}
		}
	}
}
