package provider

import (
	"context"

	"github.com/getdeck/deck/internal/imageuse"
	"github.com/getdeck/deck/provider/internal/prefetch"
)

// Prefetch pulls a deck's images into the nodes before their pods exist, and tells Options.Progress of every pull
// there. For a cluster whose nodes aren't in Docker, it does nothing. It is safe for concurrent use.
type Prefetch struct {
	provider *Provider
	// run is nil if there is nothing to do.
	run *prefetch.Run
}

// NewPrefetch returns one that begins once it has both its images and its nodes. The caller closes it.
func (p *Provider) NewPrefetch(ctx context.Context) *Prefetch {
	f := &Prefetch{provider: p}
	if !p.hasDriver() {
		return f
	}
	if host, ok := p.driver().(prefetch.Host); ok {
		f.run = prefetch.Start(ctx, host.PrefetchCluster(), p.log())
	}
	return f
}

// Up is [Provider.Up], during which the first pulls may begin.
func (f *Prefetch) Up(ctx context.Context) (*Cluster, error) {
	if f.run == nil {
		return f.provider.Up(ctx)
	}
	before := f.provider.created.Load()
	spec := f.provider.spec()
	spec.CanPull = f.run.NodesCanPull
	cluster, err := f.provider.up(ctx, spec)
	if err != nil {
		return cluster, err
	}
	isNew := f.provider.created.Load() != before
	if isNew {
		f.run.NodesCanPull()
	}
	f.run.ClusterIsUp(cluster.Config, isNew)
	return cluster, nil
}

// SetImages says what the install will run, in the order of need.
func (f *Prefetch) SetImages(uses []imageuse.Use) {
	if f.run != nil {
		f.run.SetImages(uses)
	}
}

// AwaitImage returns when no pod of an image could land on a node that would pull it a second time, or when ctx ends.
func (f *Prefetch) AwaitImage(ctx context.Context, ref string) {
	if f.run != nil {
		f.run.AwaitImage(ctx, ref)
	}
}

// SourceIsReady says that the pods of a source have their images. It doesn't block.
func (f *Prefetch) SourceIsReady(name string) {
	if f.run != nil {
		f.run.SourceIsReady(name)
	}
}

// Finish is for the end of the install. It takes each image back from the nodes that turned out not to run it.
func (f *Prefetch) Finish(ctx context.Context) {
	if f.run != nil {
		f.run.Finish(ctx)
	}
}

// Close leaves a pull that is under way to end in its node.
func (f *Prefetch) Close() {
	if f.run != nil {
		f.run.Close()
	}
}
