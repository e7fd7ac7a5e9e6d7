package build

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Deliver gets a built image to where a cluster can run it, and returns its reference there.
type Deliver func(context.Context, *Image, *Result) (string, error)

// Round builds and delivers each image at most once, side by side, from when it is first asked for.
// It is safe for concurrent use.
type Round struct {
	ctx     context.Context
	builder *Builder
	images  imageList
	deliver Deliver
	// keepSynced says that edits which were synced are no reason to build.
	keepSynced bool
	// dry says that nothing is built, and that the images are only looked up.
	dry bool

	mutex     sync.Mutex
	built     map[*Image]*future[*Result]
	delivered map[*Image]*future[string]
}

// future is the outcome of work that another goroutine does. The other fields are set once done is closed.
type future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func (f *future[T]) await(ctx context.Context) (value T, err error) {
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// once returns an image's future among some, and starts its work if there is none yet.
func once[T any](r *Round, futures map[*Image]*future[T], i *Image, work func(*Image) (T, error)) *future[T] {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if futures[i] == nil {
		f := &future[T]{done: make(chan struct{})}
		futures[i] = f
		r.builder.running.Go(func() {
			defer close(f.done)
			f.value, f.err = work(i)
		})
	}
	return futures[i]
}

// NewRound returns a round that lasts until ctx ends.
func (b *Builder) NewRound(ctx context.Context, deliver Deliver, keepSynced bool) *Round {
	return &Round{
		ctx: ctx, builder: b, images: b.Images(), deliver: deliver, keepSynced: keepSynced,
		built: map[*Image]*future[*Result]{}, delivered: map[*Image]*future[string]{},
	}
}

// NewDryRound returns a round that builds and delivers nothing. It gives the reference that an image has if Docker
// holds a build of the present context, and otherwise one with a tag that says so. The registry may be empty.
func (b *Builder) NewDryRound(ctx context.Context, registry string) *Round {
	name := func(_ context.Context, i *Image, result *Result) (string, error) {
		if registry == "" {
			return result.Ref, nil
		}
		return i.refIn(registry, result), nil
	}
	r := b.NewRound(ctx, name, false)
	r.dry = true
	return r
}

// Start begins to build and deliver some images.
func (r *Round) Start(names []string) {
	for _, name := range names {
		if i := r.images.find(name); i != nil {
			once(r, r.delivered, i, r.buildAndDeliver)
		}
	}
}

// Await returns the reference of an image once it is delivered, or "" for one that the builder doesn't have.
func (r *Round) Await(ctx context.Context, name string) (string, error) {
	i := r.images.find(name)
	if i == nil {
		return "", nil
	}
	return once(r, r.delivered, i, r.buildAndDeliver).await(ctx)
}

func (r *Round) buildAndDeliver(i *Image) (string, error) {
	result, err := once(r, r.built, i, r.build).await(r.ctx)
	if err != nil {
		return "", err
	}
	return r.deliver(r.ctx, i, result)
}

func (r *Round) build(i *Image) (*Result, error) {
	if chain := r.images.cycle(i, nil); chain != nil {
		return nil, fmt.Errorf("the builds start from each other: %s. Change a FROM", strings.Join(chain, " -> "))
	}
	bases := r.images.basesOf(i)
	if r.dry {
		return r.lookUp(i, bases)
	}
	// In one order, so that two builds never wait for each other's names.
	for _, ref := range slices.Sorted(maps.Keys(bases)) {
		base, err := once(r, r.built, bases[ref], r.build).await(r.ctx)
		if err != nil {
			return nil, err
		}
		release, err := holdName(r.ctx, base, ref)
		if err != nil {
			return nil, fmt.Errorf("the build of %s can't be given %s: %w", i.Image, ref, err)
		}
		defer release()
	}
	result, err := i.buildInTurn(r.ctx, r.keepSynced)
	if err != nil {
		return nil, fmt.Errorf("the build of %s failed: %w", i.Image, err)
	}
	return result, nil
}

// lookUp is build for a dry round, which gives no base the name that a Dockerfile knows it by.
func (r *Round) lookUp(i *Image, bases map[string]*Image) (*Result, error) {
	built := map[string]string{}
	for ref, image := range bases {
		base, err := once(r, r.built, image, r.build).await(r.ctx)
		if err != nil {
			return nil, err
		}
		if base.Tag == unbuiltTag {
			return i.unbuilt(), nil
		}
		built[ref] = base.Ref
	}
	return i.lookUp(r.ctx, built)
}

// buildInTurn waits for an earlier build, and then runs its own to the end, even if ctx ends meanwhile.
func (i *Image) buildInTurn(ctx context.Context, keepSynced bool) (*Result, error) {
	unlock, err := i.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	building, abort := context.WithTimeoutCause(i.life, commandTimeout, errTooLong)
	defer abort()
	i.mutex.Lock()
	i.abort = abort
	i.mutex.Unlock()
	return i.build(building, keepSynced)
}

// Unused returns the builds that nothing has asked this round for.
func (r *Round) Unused() []*Image {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(r.images), func(i *Image) bool { return r.built[i] != nil })
}
