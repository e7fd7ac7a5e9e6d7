// Package engine carries out the scheduler's decisions. It holds all of a run's goroutines, watches and timers, and
// turns what they find into the scheduler's events. One goroutine owns the state.
package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/getdeck/deck/installer/internal/apply"
	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/readiness"
	"github.com/getdeck/deck/installer/internal/schedule"
)

const (
	// tick is how often clocks and progress are brought up to date. Nothing waits for it in order to go on.
	tick = 100 * time.Millisecond
	// unwindTime is how long Helm gets to mark a release failed. One left pending is repaired by the next run.
	unwindTime = 2 * time.Second
)

// Options says where a deck goes, and how.
type Options struct {
	// Writer is the way into the cluster.
	*apply.Writer
	NoPods    bool
	HostPorts readiness.HostPorts
	// Rules judge custom objects, and NodeStarts says when each node was last started.
	Rules      *health.Rules
	NodeStarts map[string]time.Time
	// Wait requires every source to be ready, and Timeout bounds each that has none of its own.
	Wait    bool
	Timeout time.Duration
	// AwaitBuild returns the reference that stands for a built image, once the cluster can run it.
	AwaitBuild func(ctx context.Context, image string) (string, error)
	// AwaitImage, if set, returns when an image that is on its way has got to the nodes.
	AwaitImage func(ctx context.Context, ref string)
	// Progress is told each change of a source. It must not block.
	Progress func(explain.Summary)
}

func (o Options) forScheduler() schedule.Options {
	return schedule.Options{
		Wait: o.Wait, Timeout: o.Timeout, Kinds: o.Client.Kinds(), NoPods: o.NoPods, HostPorts: o.HostPorts, Rules: o.Rules, NodeStarts: o.NodeStarts,
	}
}

// engine is one install. Only the goroutine of its loop touches it: the others send events, or post calls.
type engine struct {
	Options
	deck  *Deck
	state *schedule.State
	inbox *inbox
	calls chan func()
	// reporters and bridges hold one for each source. A bridge is nil until Helm has been started.
	reporters []reporter
	bridges   []*helmBridge
	helms     sync.WaitGroup

	renderings *renderings
	failure    *failure
}

// failure is the first thing that went wrong, in words.
type failure struct {
	source   *schedule.Source
	headline string
	trails   []explain.Trail
	// diagnosis is set once the trails have been followed.
	diagnosis []string
}

func (f *failure) Error() string {
	return strings.Join(append([]string{f.headline}, f.diagnosis...), "\n  ")
}

// Install runs until the deck is done or has failed, and returns how far each source has got.
func Install(ctx context.Context, deck *Deck, options Options) ([]explain.Summary, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	sources := len(deck.Order.Stages)
	e := &engine{
		Options: options, deck: deck, state: schedule.New(deck.Order, options.forScheduler()),
		inbox: newInbox(running, options.Client, options.HostPorts), calls: make(chan func()),
		reporters: make([]reporter, sources), bridges: make([]*helmBridge, sources), renderings: newRenderings(deck, options.Writer),
	}
	e.RememberConfig(running, deck.Order.Nodes)
	err := e.loop(running)
	if e.failure != nil {
		// Helm is still held here, so it can't delete a failed hook before its logs are read.
		e.failure.diagnosis = explain.Follow(ctx, e.Client, deck.Mask, e.failure.trails)
		err = e.failure
	}
	e.reportAll()
	if err == nil {
		deck.warnAbout(ctx, e.Client, &e.state.Progress)
	}
	stop()
	e.awaitHelm()
	return e.finalSummaries(), err
}

// loop steps the scheduler whenever there is something to tell it. It returns an error only if ctx has ended.
func (e *engine) loop(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for e.failure == nil {
		events := e.inbox.take()
		if ctx.Err() != nil {
			return ctx.Err() // a write that this has cut short wasn't refused
		}
		decisions := e.state.Step(time.Now(), events...)
		e.carryOut(ctx, decisions)
		if f := e.state.Failure; f != nil {
			headline, trails := explain.Failure(&e.state.Progress, f)
			e.fail(f.Source, headline, trails)
		}
		if decisions.Done {
			return nil
		}
		if slices.Contains(events, schedule.Event(schedule.Tick{})) {
			e.lookForCauses(ctx)
			e.reportAll()
		}

		var alarm <-chan time.Time
		if !decisions.WakeAt.IsZero() {
			alarm = time.After(time.Until(decisions.WakeAt))
		}
		select {
		case event := <-e.inbox.events:
			e.inbox.add(event)
		case call := <-e.calls:
			call()
		case <-ticker.C:
			e.inbox.add(schedule.Tick{})
		case <-alarm:
		case <-ctx.Done():
		}
	}
	return nil
}

func (e *engine) carryOut(ctx context.Context, decisions schedule.Decisions) {
	e.inbox.observe(decisions)
	if decisions.LookAgain {
		e.Existing.Expire()
	}
	// These come before the writes, which may be of the same Jobs.
	for _, key := range decisions.Completed {
		e.Ledger.SetUnfinished(key, false)
	}
	for _, key := range decisions.Failed {
		e.Ledger.Invalidate(key) // so that a Job runs again, even if its TTL takes it away
	}
	for _, stuck := range decisions.StuckPods {
		go e.replacePod(ctx, stuck)
	}
	for _, image := range decisions.Builds {
		go e.awaitBuild(ctx, image)
	}
	for _, n := range decisions.Writes {
		go e.write(ctx, e.renderings.taskFor(n), e.imageWait(n))
	}
	for _, source := range decisions.StartHelm {
		bridge := newHelmBridge(ctx, e, source.Index)
		e.bridges[source.Index] = bridge
		e.helms.Go(bridge.run)
	}
	for _, source := range decisions.ResumeHelm {
		e.bridges[source.Index].resume <- struct{}{}
	}
	for _, source := range decisions.Moved {
		e.reportMilestone(source)
	}
}

func (e *engine) write(ctx context.Context, task apply.Task, imageWait time.Duration) {
	id := task.Node.ID
	if imageWait > 0 {
		e.awaitImages(ctx, task.Node.Object, imageWait)
	}
	outcome, err := e.Write(ctx, task)
	if err != nil {
		e.inbox.send(schedule.Refused{ID: id, Err: err})
		return
	}
	e.inbox.send(schedule.Written{
		ID: id, ResourceVersion: outcome.ResourceVersion, Changed: outcome.Changed, Finished: outcome.Finished,
		RestartsReaders: outcome.RestartsReaders, Kept: outcome.Kept,
	})
}

func (e *engine) replacePod(ctx context.Context, stuck schedule.StuckPod) {
	if err := e.ReplacePod(ctx, stuck.Pod, stuck.StatefulSet); err != nil && ctx.Err() == nil {
		e.deck.Warn(fmt.Sprintf("%s holds up the rollout of %s, and is left as it is: %v", object.KeyOf(stuck.Pod), stuck.StatefulSet, err))
	}
	e.inbox.send(schedule.PodDeleted{})
}

// call runs a function on the loop's goroutine, and waits for it. It fails only if the run is over.
func (e *engine) call(ctx context.Context, f func()) error {
	done := make(chan struct{})
	call := func() {
		f()
		close(done)
	}
	select {
	case e.calls <- call:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *engine) fail(source *schedule.Source, headline string, trails []explain.Trail) {
	if e.failure == nil {
		e.failure = &failure{source: source, headline: headline, trails: trails}
	}
}

func (e *engine) awaitHelm() {
	unwound := make(chan struct{})
	go func() {
		e.helms.Wait()
		close(unwound)
	}()
	select {
	case <-unwound:
	case <-time.After(unwindTime):
	}
}
