package build

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/imagename"
)

// Deliver gets a built image to where a cluster can run it, and returns its reference there.
type Deliver func(context.Context, *Image, *Result) (string, error)

// Round builds and delivers each image at most once, side by side, from when it is first asked for.
// It is safe for concurrent use.
type Round struct {
	ctx     context.Context
	builder *Builder
	images  []*Image
	deliver Deliver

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
func (b *Builder) NewRound(ctx context.Context, deliver Deliver) *Round {
	return &Round{ctx: ctx, builder: b, images: b.Images(), deliver: deliver, built: map[*Image]*future[*Result]{}, delivered: map[*Image]*future[string]{}}
}

func (r *Round) find(name string) *Image {
	if at := slices.IndexFunc(r.images, func(i *Image) bool { return i.Image == name }); at >= 0 {
		return r.images[at]
	}
	return nil
}

// Start begins to build and deliver some images.
func (r *Round) Start(names []string) {
	for _, name := range names {
		if i := r.find(name); i != nil {
			once(r, r.delivered, i, r.buildAndDeliver)
		}
	}
}

// Await returns the reference of an image once it is delivered, or "" for one that the builder doesn't have.
func (r *Round) Await(ctx context.Context, name string) (string, error) {
	i := r.find(name)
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
	if chain := r.cycle(i, nil); chain != nil {
		return nil, fmt.Errorf("the builds start from each other: %s. Change a FROM", strings.Join(chain, " -> "))
	}
	for ref, base := range r.basesOf(i) {
		if err := r.provideBase(base, ref); err != nil {
			return nil, err
		}
	}
	result, err := i.buildInTurn(r.ctx)
	if err != nil {
		return nil, fmt.Errorf("the build of %s failed: %w", i.Image, err)
	}
	return result, nil
}

// buildInTurn waits for an earlier build, and then runs its own to the end, even if ctx ends meanwhile.
func (i *Image) buildInTurn(ctx context.Context) (*Result, error) {
	unlock, err := i.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	building, abort := context.WithCancel(i.life)
	defer abort()
	i.mutex.Lock()
	i.abort = abort
	i.mutex.Unlock()
	return i.build(building)
}

// basesOf returns the other builds that an image's Dockerfile starts from, by the references that it uses.
func (r *Round) basesOf(i *Image) map[string]*Image {
	dockerfile, _ := os.ReadFile(i.DockerfilePath) // its build reports a failure
	bases := map[string]*Image{}
	for _, ref := range i.bases(dockerfile) {
		// A build called nginx may well start from the public one.
		if base := r.find(imagename.Of(ref)); base != nil && base != i && !strings.Contains(ref, "@") {
			bases[ref] = base
		}
	}
	return bases
}

// cycle returns a chain of builds that leads from an image to one that came before, or nil.
func (r *Round) cycle(i *Image, before []string) []string {
	chain := append(slices.Clone(before), i.Image)
	if slices.Contains(before, i.Image) {
		return chain
	}
	for _, base := range r.basesOf(i) {
		if found := r.cycle(base, chain); found != nil {
			return found
		}
	}
	return nil
}

// provideBase builds an image, and gives it the name under which another's Dockerfile looks for it in Docker.
func (r *Round) provideBase(base *Image, ref string) error {
	result, err := once(r, r.built, base, r.build).await(r.ctx)
	if err != nil {
		return err
	}
	engine, err := dockerapi.Engine(r.ctx)
	if err != nil {
		return err
	}
	return engine.ImageTag(r.ctx, result.Ref, ref)
}

// Unused returns the builds that nothing has asked this round for.
func (r *Round) Unused() []*Image {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(r.images), func(i *Image) bool { return r.built[i] != nil })
}
