package filesync

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/wake"
)

// Options says where a syncer works, and whom it tells. The functions are called from several goroutines.
type Options struct {
	Cluster    *pods.Cluster
	Tracker    *pods.Tracker
	Info, Warn func(message string)
	// Rebuild is called when a sync has failed, so that a build has to take its place.
	Rebuild func()
	// Failed is told of a command that has failed, and with nil when it has succeeded or its container has gone.
	Failed func(pods.Container, *pods.Crash)
}

// Syncer keeps each container of a build at the snapshot that it was last offered, also those that start later.
// It is safe for concurrent use.
type Syncer struct {
	Options
	wake wake.Signal

	mutex   sync.Mutex
	targets map[string]*target
	// containers holds those that have been synced into, by the runtime's ID. One that restarts has a new ID.
	containers map[string]*container
	// failedTags holds, by image, the latest tag whose sync has failed. The next image gets another try, without a word.
	failedTags map[string]string
}

// target is the snapshot that the containers of one built image are to have.
type target struct {
	image  *build.Image
	base   *build.Result
	wanted *build.Snapshot
}

type container struct {
	pods.Container
	has *build.Snapshot
	// busy says that a sync is under way, and failures counts those in a row that have failed.
	busy     bool
	failures int
	// unfinished holds the command that has failed, and those behind it. The next sync runs them too.
	unfinished [][]string
}

// New returns a syncer with nothing to do. It needs Run.
func New(options Options) *Syncer {
	return &Syncer{Options: options, wake: wake.New(), targets: map[string]*target{}, containers: map[string]*container{}, failedTags: map[string]string{}}
}

// Offer takes a new snapshot of a built image's context. It returns false if that takes a build.
func (s *Syncer) Offer(image *build.Image, base *build.Result, now *build.Snapshot) bool {
	if _, possible := plan(image.Sync, base.Snapshot, now); !possible || len(image.Sync) == 0 || !s.canReach(base) {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.failedTags[image.Image] == base.Tag {
		return false
	}
	if old := s.targets[image.Image]; old == nil || old.base.Tag != base.Tag {
		if err := image.RetireTag(); err != nil {
			s.noteFailure(image, base, err)
			return false
		}
	}
	if isLatest := image.SetSynced(base, now); !isLatest {
		return false
	}
	s.targets[image.Image] = &target{image, base, now}
	s.Wake()
	return true
}

// canReach reports whether some pod keeps an image running, and none of its containers has crashed. Only a new image
// can mend one that ends before a sync gets in.
func (s *Syncer) canReach(base *build.Result) (reachable bool) {
	for _, pod := range s.Tracker.View().Pods {
		for _, spec := range pod.Spec.Containers {
			reachable = reachable || pods.KeepsRunning(pod.Pod) && imagename.Tag(spec.Image) == base.Tag
		}
		for _, c := range pod.Containers() {
			if imagename.Tag(c.Image()) == base.Tag && c.Failure() != nil {
				return false
			}
		}
	}
	return reachable
}

// Wake has the syncer look at the containers again.
func (s *Syncer) Wake() { s.wake.Send() }

// Run syncs until ctx ends.
func (s *Syncer) Run(ctx context.Context) {
	var syncs sync.WaitGroup
	defer syncs.Wait()
	for {
		view := s.Tracker.View()
		for _, due := range s.takeDue(view) {
			syncs.Go(func() { s.sync(ctx, due) })
		}
		select {
		case <-view.Changed:
		case <-s.wake:
		case <-ctx.Done():
			return
		}
	}
}

// takeDue returns the containers that are behind, and marks them busy.
func (s *Syncer) takeDue(view pods.View) (due []task) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	gone := maps.Clone(s.containers)
	for _, pod := range view.Pods {
		for _, c := range pod.Containers() {
			id, t := c.Status.ContainerID, s.targetOf(c)
			delete(gone, id)
			if t == nil || c.Status.State.Running == nil || !pods.KeepsRunning(pod.Pod) {
				continue
			}
			if s.containers[id] == nil {
				s.containers[id] = &container{Container: c, has: t.base.Snapshot}
			}
			if state := s.containers[id]; !state.busy && state.has.Digest != t.wanted.Digest {
				state.busy = true
				due = append(due, task{*t, c, state, state.has})
			}
		}
	}
	for id, state := range gone {
		if len(state.unfinished) > 0 {
			s.Failed(state.Container, nil)
		}
		delete(s.containers, id)
	}
	return due
}

// targetOf leaves out an init container that is about to end. It must be called with the mutex held.
func (s *Syncer) targetOf(c pods.Container) *target {
	for _, t := range s.targets {
		if imagename.Tag(c.Image()) == t.base.Tag && c.Pod.Status.Phase == corev1.PodRunning {
			return t
		}
	}
	return nil
}
