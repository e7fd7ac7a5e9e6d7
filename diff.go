package deck

import (
	"context"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/worker"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// Diff returns what Get would do with the same options. It writes nothing, builds nothing, and makes or starts no
// cluster: if there is none, everything is to be created. Options.Confirm is asked what Get would ask before it prunes.
//
// If a chart can't be previewed, it returns the rest with an error. After any other error the result is nil.
func Diff(ctx context.Context, options Options) (_ *installer.Difference, err error) {
	ctx, end := begin(ctx)
	defer end(&err)
	defer worker.Keep()()
	j, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	plan, err := j.readAndPlan(ctx)
	if err != nil {
		return nil, err
	}
	if err := j.locateBuilds(ctx, plan); err != nil {
		return nil, err
	}
	cluster, err := j.Provider.Peek(ctx)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	builder := newBuilder(ctx, j.options)
	defer builder.Close()
	defer stop()
	previewing := j.installerOptions()
	previewing.Info = j.options.Debug // it would speak of writes as done
	previewing.AwaitBuild, err = j.foreseeBuilds(ctx, builder, cluster, plan)
	if err != nil {
		return nil, err
	}
	return installer.Diff(ctx, workspace.ForInstaller(cluster), plan, previewing)
}

// foreseeBuilds returns the function that gives each image the reference that Get would, or a stand-in if it has to be built.
func (j *job) foreseeBuilds(ctx context.Context, builder *build.Builder, cluster *provider.Cluster, plan *installer.Plan) (func(context.Context, string) (string, error), error) {
	if cluster.Config == nil {
		return nil, nil
	}
	builder.Define(j.specs)
	b := &builds{job: j, round: builder.NewDryRound(ctx, j.options.Registry), clusterUp: make(chan struct{})}
	return b.await, b.setCluster(cluster, plan)
}
