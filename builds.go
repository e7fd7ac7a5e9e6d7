package deck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
	"github.com/getdeck/deck/sources"
)

// builds gets a deck's images built and into its cluster, for one install.
type builds struct {
	*job
	builder *build.Builder
	round   *build.Round
	// failed ends, with the cause, if an image doesn't arrive that the install has been told of.
	failed context.Context
	fail   context.CancelCauseFunc
	// cluster is set before clusterUp is closed.
	cluster   *provider.Cluster
	clusterUp chan struct{}
}

func newBuilder(ctx context.Context, options Options) *build.Builder {
	return build.NewBuilder(ctx, build.Log{Info: options.Info, Debug: options.Debug})
}

// locateBuilds finds each build on disk. One that is missing is an error only if the plan, which may be nil, needs it.
func (j *job) locateBuilds(ctx context.Context, plan *installer.Plan) error {
	j.specs = nil
	j.missingBuilds = map[string]error{}
	for _, b := range j.Deck.Builds {
		if j.CarriedBuild(b.Image) != "" {
			continue
		}
		spec, err := j.BuildSpec(ctx, b)
		switch {
		case errors.Is(err, sources.ErrNoContext):
			if plan == nil || slices.Contains(plan.Builds(), b.Image) {
				j.options.Warn(fmt.Sprintf("the image %s isn't built, since %v. The cluster has to pull it, unless the bundle is made with --images.", b.Image, err))
			}
		case err == nil:
			j.specs = append(j.specs, spec)
		case plan == nil && len(j.options.Only) == 0 || plan != nil && slices.Contains(plan.Builds(), b.Image):
			return workspace.Usage(err)
		default:
			j.missingBuilds[b.Image] = err
		}
	}
	return nil
}

// beginBuilds starts on the images that a plan needs, or on all if there is no plan yet. They are delivered once
// setCluster has been called, unless ctx ends first. With keepSynced, edits that were synced are no reason to build.
func (j *job) beginBuilds(ctx context.Context, builder *build.Builder, plan *installer.Plan, keepSynced bool) *builds {
	builder.Define(j.specs)
	b := &builds{job: j, builder: builder, clusterUp: make(chan struct{})}
	b.failed, b.fail = context.WithCancelCause(context.Background())
	b.round = builder.NewRound(ctx, b.deliver, keepSynced)
	// What a context leads to shows only later, and bare runs no pods.
	if j.options.Registry == "" && !j.Provider.LoadsImages() {
		return b
	}
	if plan != nil {
		b.round.Start(plan.Builds())
	} else if len(j.options.Only) == 0 {
		b.round.Start(j.Target.Builds)
	}
	return b
}

// setCluster fails if the plan's images have no way into the cluster.
func (b *builds) setCluster(cluster *provider.Cluster, plan *installer.Plan) error {
	b.cluster = cluster
	close(b.clusterUp)
	needed := slices.DeleteFunc(plan.Builds(), func(image string) bool {
		return !slices.ContainsFunc(b.specs, func(spec build.Spec) bool { return spec.Image == image })
	})
	switch {
	case len(needed) == 0 || b.options.Registry != "" || b.Provider.LoadsImages():
		return nil
	case cluster.NoPods:
		b.options.Info("nothing is built, since this cluster runs no pods")
		return nil
	}
	return workspace.Usagef("deck builds %s, and can't load images into the cluster of context %s. Pass --registry HOST/PREFIX, to push them to where it pulls from",
		strings.Join(needed, " and "), cluster.Context)
}

func (b *builds) await(ctx context.Context, image string) (string, error) {
	if b.cluster.NoPods && b.options.Registry == "" {
		return "", nil
	}
	if ref := b.CarriedBuild(image); ref != "" {
		return ref, nil
	}
	if err := b.missingBuilds[image]; err != nil {
		return "", err
	}
	return b.round.Await(ctx, image)
}

func (b *builds) deliver(ctx context.Context, image *build.Image, result *build.Result) (ref string, err error) {
	if b.options.Registry != "" {
		ref, err = image.Push(ctx, result, b.options.Registry)
		if err != nil {
			return "", fmt.Errorf("can't push the image %s: %w", image.Image, err)
		}
		return ref, nil
	}
	select {
	case <-b.clusterUp:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	return result.Ref, b.load(ctx, image.Image, result.Ref)
}

// load returns when the nodes have an image, or are about to. If that then fails, it ends the install.
func (b *builds) load(ctx context.Context, image, ref string) error {
	imminent := make(chan struct{})
	loaded := make(chan error, 1)
	b.builder.Go(func() {
		err := b.Provider.LoadBuild(ctx, ref, func() { close(imminent) })
		if err != nil {
			err = fmt.Errorf("can't load the image %s: %w", image, err)
		}
		select {
		case <-imminent:
			if err != nil {
				b.fail(err)
			}
		default:
		}
		loaded <- err
	})
	select {
	case <-imminent:
		return nil
	case err := <-loaded:
		return err
	}
}

// warnOfUnused names the builds that nothing refers to, unless a source that might has been left out.
func (b *builds) warnOfUnused(statuses []installer.SourceStatus) {
	isSkipped := func(s installer.SourceStatus) bool { return s.State == installer.Skipped }
	if b.cluster.NoPods || slices.ContainsFunc(statuses, isSkipped) {
		return
	}
	for _, image := range b.round.Unused() {
		b.options.Warn(fmt.Sprintf("nothing in the deck names the image %s, so its build isn't used. Check its spelling under builds.", image.Image))
	}
}

// cleanUp removes earlier builds from Docker, and from the nodes unless something there still needs them.
func (b *builds) cleanUp(ctx context.Context) {
	inUse := sync.OnceValues(func() (map[string]bool, error) {
		cluster, err := pods.Connect(b.cluster.Config)
		if err != nil {
			return nil, err
		}
		return cluster.ImagesInUse(ctx)
	})
	err := b.round.DropSuperseded(ctx, func(isSuperseded func(string) bool) error {
		if !b.Provider.LoadsImages() {
			return nil
		}
		return b.Provider.DropImages(ctx, func(names []string) ([]string, error) {
			names = slices.DeleteFunc(names, func(name string) bool { return !isSuperseded(name) })
			if len(names) == 0 {
				return nil, nil
			}
			used, err := inUse()
			return slices.DeleteFunc(names, func(name string) bool { return used[name] }), err
		})
	})
	if err != nil && ctx.Err() == nil {
		b.options.Warn(fmt.Sprintf("earlier builds stay for now: %v", err))
	}
}

// forgetBuilds frees what Docker holds for an instance that has gone.
func (j *job) forgetBuilds(ctx context.Context) {
	if err := j.BuildEnvironment().Forget(ctx); err != nil {
		j.options.Warn(fmt.Sprintf("the instance's builds stay in Docker: %v", err))
	}
}
