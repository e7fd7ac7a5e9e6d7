package deck

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/wake"
	"github.com/getdeck/deck/internal/watch"
	"github.com/getdeck/deck/internal/words"
)

const (
	// pruneDelay is how long the sources' files must have been left alone before Dev deletes what they no longer have.
	pruneDelay = 5 * time.Second
	// jobGrace is how long a Job that is running holds the next round up.
	jobGrace = time.Minute
)

// round is one convergence of a session, which a later change may cut short.
type round struct {
	ctx     context.Context
	cancel  context.CancelFunc
	builds  *builds
	running sync.WaitGroup
	// news has a value when an image has been built, or the round has ended.
	news wake.Signal
}

func (s *session) newRound(ctx context.Context) *round {
	r := &round{news: wake.New()}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

// end returns once the round has given up the deck's lock.
func (r *round) end() {
	r.cancel()
	r.running.Wait()
}

// run installs in the background. Until the round has ended, it alone uses the session's urls and pruned.
func (s *session) run(r *round) {
	j, plan, env := s.job, s.plan, s.newEnvironment(r.ctx)
	files, editedAt := s.files, s.editedAt
	options := j.installerOptions()
	options.AwaitBuild = func(ctx context.Context, image string) (string, error) {
		defer r.news.Send()
		return r.builds.await(ctx, image)
	}
	options.BeforePrune = func(ctx context.Context, objects []string) error {
		return awaitWhole(ctx, files, s.pruned, editedAt, func(left time.Duration) {
			j.options.Info(fmt.Sprintf("pruning in %.0fs, unless a file changes: %s", math.Ceil(left.Seconds()), words.Some(objects, 5)))
		})
	}
	r.running.Go(func() {
		err := j.install(r.ctx, env, plan, r.builds, options)
		if err == nil {
			s.pruned = files
			s.forwards.check(r.ctx, j)
			err = s.awaitNewURLs(r.ctx, j, env.URLs)
		}
		if r.ctx.Err() != nil {
			return
		}
		s.failed.Store(err != nil)
		s.settled.Store(err == nil)
		j.noteEnd(r.ctx, err)
		j.options.Converged(env, err)
		r.news.Send()
		if err == nil {
			r.builds.cleanUp(r.ctx)
			j.monitor(r.ctx, s.tracker, env, plan)
		}
	})
}

// awaitJobs lets the deck's running Jobs end. The next round may replace them, and half a migration can do harm.
func (s *session) awaitJobs(ctx context.Context) {
	grace := time.After(jobGrace)
	for awaited := ""; ; {
		view := s.tracker.View()
		at := slices.IndexFunc(view.Pods, func(pod pods.Pod) bool { return pod.IsRunningJob() && pod.Workload != s.overdue })
		if at < 0 {
			return
		}
		if name := view.Pods[at].Workload; name != awaited {
			awaited = name
			s.job.options.Info(fmt.Sprintf("waiting up to %s for Job %s to end", words.Duration(jobGrace), name))
		}
		select {
		case <-view.Changed:
		case <-grace:
			s.overdue = awaited
			return
		case <-ctx.Done():
			return
		}
	}
}

// awaitNewURLs spares the app a request at each edit.
func (s *session) awaitNewURLs(ctx context.Context, j *job, urls []string) error {
	if len(s.cluster.Ports) == 0 || slices.Equal(urls, s.urls) {
		return nil
	}
	if err := awaitURLs(ctx, urls, j.options); err != nil {
		return err
	}
	s.urls = urls
	return nil
}

// awaitWhole returns nil once nothing suggests that a file was read half written. Any change meanwhile ends the round.
func awaitWhole(ctx context.Context, files, before *watch.Files, editedAt time.Time, waiting func(time.Duration)) error {
	if emptied := files.EmptiedSince(before); len(emptied) > 0 {
		return fmt.Errorf("%s has become empty, so nothing is pruned. Save it again, or delete it if it is to go", relative(emptied[0]))
	}
	if left := time.Until(editedAt.Add(pruneDelay)); left > 0 {
		waiting(left)
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if unfinished := append(files.Changed(), files.BeingWritten()...); len(unfinished) > 0 {
		return fmt.Errorf("%s is still being written, so nothing is pruned. Save it again when it is whole", relative(unfinished[0]))
	}
	return nil
}
