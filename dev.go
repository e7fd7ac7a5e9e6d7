package deck

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/filesync"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/wake"
	"github.com/getdeck/deck/internal/watch"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/provider"
	"github.com/getdeck/deck/sources"
)

// Dev is Get, and then stays: it converges on each change of the Deckfile, a local source or a build's context,
// streams the logs and holds the forwards. Options.Converged is told how each round has ended, and after a failure the
// next change is tried. Once the cluster is up, Dev returns only when ctx ends, with nil, and leaves that running.
func Dev(ctx context.Context, options Options) (err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	defer worker.Keep()()
	watcher, err := watch.New()
	if err != nil {
		return err
	}
	defer watcher.Close()
	options.Wait = true
	s := &session{options: options, rebuild: wake.New()}
	s.job, err = s.open(ctx)
	if err != nil {
		return err
	}
	defer func() { s.job.Close() }()

	ctx, stop := context.WithCancel(ctx)
	s.builder = newBuilder(ctx, s.job.options)
	defer s.builder.Close()
	defer s.background.Wait()
	defer stop()
	first, err := s.start(ctx)
	if err != nil {
		return err
	}
	s.loop(ctx, &changes{Watcher: watcher, session: s, answered: map[*build.Image]*build.Snapshot{}}, first)
	return nil
}

// session is one call of Dev. Its loop owns it, and runs one round at a time beside itself.
type session struct {
	// options are the caller's, with which the Deckfile is opened again.
	options Options
	fetched sources.Memory
	// job and plan are from the latest Deckfile and sources that could be read. files holds what the latest reading
	// went by, whether or not it worked, and pruned the same of the latest round that got as far as pruning.
	job           *job
	plan          *installer.Plan
	files, pruned *watch.Files
	// outdated says that the Deckfile and sources have to be read again before the next round.
	outdated bool
	// failed says that the latest install has. settled says that it has succeeded, with the sources as they are now.
	failed, settled atomic.Bool
	// editedAt is when a source's file last changed.
	editedAt time.Time

	cluster  *provider.Cluster
	tracker  *pods.Tracker
	builder  *build.Builder
	syncer   *filesync.Syncer
	forwards *forwards
	// rebuild has a value when a sync has failed.
	rebuild    wake.Signal
	background sync.WaitGroup
	// urls holds those that have been seen to answer.
	urls []string
	// overdue names the latest Job that has outlasted its grace, and gets none again.
	overdue string
}

// start does what Get does before it installs, and starts all that lasts from round to round.
func (s *session) start(ctx context.Context) (*round, error) {
	j, env, began := s.job, newEnvironment(ctx), time.Now()
	first := s.newRound(ctx)
	var err error
	s.plan, first.builds, err = j.bringUp(first.ctx, env, s.builder)
	if err != nil {
		return nil, err
	}
	s.cluster = env.Cluster
	if j.ByContext() {
		s.options.Context = s.cluster.Context // whichever the user makes the current one meanwhile
	}
	s.pruned = s.files
	live, err := j.track(ctx, &s.background, s.cluster)
	if err != nil {
		return nil, err
	}
	s.tracker = live.tracker
	s.forwards = &forwards{cluster: live.cluster}
	s.updateForwards(ctx)
	s.syncer = filesync.New(filesync.Options{
		Cluster: live.cluster, Tracker: live.tracker, Info: j.options.Info, Warn: j.options.Warn,
		Rebuild: s.rebuild.Send, Failed: j.crashed,
	})
	s.background.Go(func() { s.syncer.Run(ctx) })
	s.background.Go(func() { j.logs(live, nil, began).Follow(ctx, j.crashed) })
	return first, nil
}

func (s *session) updateForwards(ctx context.Context) {
	for _, problem := range s.forwards.update(ctx, s.job) {
		s.job.options.Warn(problem.Error() + ".")
	}
	s.job.options.Forwarding(s.forwards.ports)
}

// loop begins a round for each change that calls for one, and ends the round before it.
func (s *session) loop(ctx context.Context, c *changes, current *round) {
	s.run(current)
	defer func() { current.end() }()
	for again := false; ctx.Err() == nil; {
		// It also looks when nothing has happened, since a round may have read new files, or built from old ones.
		reasons := c.look(ctx)
		if ctx.Err() == nil && (again || len(reasons) > 0) {
			if len(reasons) > 0 {
				s.job.options.Info(describeChange(reasons))
			}
			s.awaitJobs(ctx)
			current.end()
			current = s.next(ctx)
			again = false
			continue
		}
		select {
		case <-c.Events():
			c.settle(ctx)
			if len(s.forwards.ports) < len(s.job.Deck.Forwards) {
				s.updateForwards(ctx) // a port that was taken may be free by now
			}
		case <-s.rebuild:
			again = true
		case <-current.news:
		case <-ctx.Done():
		}
	}
}

// next begins a round. If something is broken, that round has ended already, and has touched nothing.
func (s *session) next(ctx context.Context) *round {
	r := s.newRound(ctx)
	err := s.prepare(ctx, r)
	if err == nil {
		s.run(r)
	} else if ctx.Err() == nil {
		s.job.options.Converged(s.newEnvironment(ctx), err)
	}
	return r
}

func (s *session) prepare(ctx context.Context, r *round) error {
	if s.outdated {
		if err := s.reload(ctx); err != nil {
			return err
		}
		s.outdated = false
		s.settled.Store(false)
	}
	err := s.job.checkReachable(ctx, s.tracker)
	s.failed.Store(err != nil)
	if err != nil {
		return err
	}
	s.updateForwards(ctx)
	// Otherwise a Job may be about to run, which has only what is in its image.
	keepSynced := s.settled.Load()
	r.builds = s.job.beginBuilds(r.ctx, s.builder, s.plan, keepSynced)
	return r.builds.setCluster(s.cluster, s.plan)
}

func (s *session) newEnvironment(ctx context.Context) *Environment {
	env := newEnvironment(ctx)
	env.setDeck(s.job)
	env.setCluster(s.cluster)
	return env
}
