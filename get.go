package deck

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// Get makes or starts the Deckfile's cluster, and installs a deck. Called again, it converges on the Deckfile.
//
// The environment is never nil. After an error it says how far each source got, and the cluster is left as it is:
// another Get carries on from there, and [Environment.Delete] cleans up. The error of a source leads from its
// symptom to its cause.
func Get(ctx context.Context, options Options) (_ *Environment, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	env := newEnvironment(ctx)
	env.undo = nothingToUndo
	j, err := open(ctx, options)
	if err != nil {
		return env, err
	}
	defer j.Close()
	j.useReportedFlags()
	err = j.get(ctx, env)
	j.noteEnd(ctx, err)
	env.Replay = j.compareInstall(ctx, err)
	return env, err
}

func (j *job) get(ctx context.Context, env *Environment) error {
	defer worker.Keep()() // the install renders the charts again
	if err := j.compose(ctx, env); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	builder := newBuilder(ctx, j.options)
	defer builder.Close()
	defer stop()
	plan, builds, err := j.bringUp(ctx, env, builder)
	if err != nil {
		return err
	}
	installing := j.installerOptions()
	installing.AwaitBuild = builds.await
	if err := j.install(ctx, env, plan, builds, installing); err != nil {
		return err
	}
	builds.cleanUp(ctx)
	if j.options.Wait && len(env.Cluster.Ports) > 0 {
		return awaitURLs(ctx, env.URLs, j.options)
	}
	return nil
}

// bringUp does all that comes before the install. The builds run on, until ctx ends.
func (j *job) bringUp(ctx context.Context, env *Environment, builder *build.Builder) (*installer.Plan, *builds, error) {
	collisions := &collisions{job: j}
	plan, err := j.prepare(ctx, collisions)
	if err != nil {
		return nil, nil, err
	}
	env.undo = func(ctx context.Context) error { return j.undo(ctx, nil) }
	j.noteBeginning(ctx)
	builds := j.beginBuilds(ctx, builder, plan, false)
	plan, err = j.startCluster(ctx, env, plan, collisions)
	if err == nil {
		err = j.supplyImages(ctx, env.Cluster, plan)
	}
	if err == nil {
		err = j.pushLocalImages(ctx, env.Cluster)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := builds.setCluster(env.Cluster, plan); err != nil {
		return nil, nil, err
	}
	return plan, builds, j.beginLifetime(env.Cluster)
}

// prepare checks what is on disk and asks its questions, before anything is touched. The plan is nil if there are
// remote sources, which are left to be fetched while the cluster starts.
func (j *job) prepare(ctx context.Context, collisions *collisions) (plan *installer.Plan, err error) {
	if j.options.Recreate && j.ByContext() {
		return nil, workspace.Usagef("--recreate needs a cluster that deck makes, and this one is only connected to")
	}
	if err := j.trustAll(); err != nil {
		return nil, err
	}
	if err := j.nameLocalImages(ctx); err != nil {
		return nil, err
	}
	for _, note := range j.Shortened {
		j.options.Warn(note)
	}
	state, err := j.Provider.State(ctx)
	if err != nil {
		return nil, err
	}
	// No cluster is deleted for a deck that can't even be fetched.
	recreate := j.options.Recreate && state.Exists
	if recreate || !j.HasRemoteSources() {
		plan, err = j.Plan(ctx)
	} else {
		err = j.CheckLocal(ctx)
	}
	if err == nil {
		err = j.locateBuilds(ctx, plan)
	}
	if err == nil {
		err = j.CheckCarried(ctx)
	}
	if err != nil {
		return nil, err
	}
	collisions.early = recreate || !state.Exists
	collisions.relevant = j.Provider.HasAddOns() && (collisions.early || state.MadeByDeck)
	if plan != nil {
		collisions.warn(plan)
	}
	if recreate {
		return plan, j.confirmAndDeleteCluster(ctx, state)
	}
	return plan, j.confirmContext(fmt.Sprintf("Install deck %q into", j.Deck.Name))
}

// startCluster brings the cluster up, and meanwhile makes the plan if there is none yet. The prefetch runs on.
func (j *job) startCluster(ctx context.Context, env *Environment, plan *installer.Plan, collisions *collisions) (*installer.Plan, error) {
	planned := make(chan struct{})
	hold := func(context.Context) error { return nil }
	j.prefetch = j.Provider.NewPrefetch(ctx)
	if plan == nil {
		hold = collisions.holdCluster(planned)
	} else {
		j.pullAhead(plan)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := hold(ctx); err != nil {
			return err
		}
		cluster, err := j.prefetch.Up(ctx)
		if err != nil {
			return err
		}
		env.setCluster(cluster)
		j.options.Debug("the cluster answers")
		return nil
	})
	group.Go(func() (err error) {
		defer j.options.Debug("the sources are loaded and planned")
		if plan != nil {
			return nil
		}
		if err := j.LoadRemote(ctx); err != nil {
			return err
		}
		plan, err = installer.NewPlanContext(ctx, j.Target, j.options.Timeout)
		if err != nil {
			return err
		}
		collisions.warn(plan)
		close(planned)
		j.pullAhead(plan)
		return nil
	})
	err := group.Wait()
	return plan, err
}

func (j *job) install(ctx context.Context, env *Environment, plan *installer.Plan, builds *builds, options installer.Options) error {
	for _, pending := range env.Sources {
		j.options.Progress(pending)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(builds.failed, stop)()
	if j.prefetch != nil {
		options.Progress = j.tellPrefetch(options.Progress)
		options.AwaitImage = j.prefetch.AwaitImage
	}
	options.Expires, options.KnownExpiry = j.expiry, j.rememberedExpiry(env.Cluster)
	result, err := installer.Install(ctx, workspace.ForInstaller(env.Cluster), plan, options)
	err = cmp.Or(context.Cause(builds.failed), err)
	env.setResult(result, j.ByContext())
	if len(result.Sources) > 0 {
		err = cmp.Or(err, j.rememberEnvironment(env.Cluster, result.Expires))
	}
	// An install that has no state of any source never began, perhaps since another run holds the deck.
	if cluster := env.Cluster; err == nil || len(result.Sources) > 0 {
		env.undo = func(ctx context.Context) error { return j.undo(ctx, cluster) }
	}
	if err != nil {
		return workspace.Classify(err, workspace.ErrInstall)
	}
	if j.prefetch != nil {
		j.prefetch.Finish(ctx)
	}
	builds.warnOfUnused(env.Sources)
	return nil
}

// undo deletes the cluster if this job made it. Otherwise it removes the deck from installedIn, unless that is nil.
func (j *job) undo(ctx context.Context, installedIn *provider.Cluster) error {
	deleted, err := j.Provider.DeleteIfCreated(ctx)
	if err == nil && deleted {
		j.forgetBuilds(ctx)
	}
	if err != nil || deleted || installedIn == nil {
		return err
	}
	state, err := j.Provider.State(ctx)
	if err != nil || !state.Exists {
		return err
	}
	if !state.Running {
		return fmt.Errorf("deck %q can't be removed while cluster %s is stopped. Start that with Get", j.Deck.Name, j.Provider.Name)
	}
	if _, err = j.removeDeck(ctx, installedIn); !errors.Is(err, installer.ErrNotInstalled) {
		return err
	}
	return nil
}
