package build

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/imagename"
)

// Builder holds a deck's builds, from one round of building to the next. It is safe for concurrent use.
type Builder struct {
	// life bounds each docker build, which may outlast the round that began it.
	life    context.Context
	end     context.CancelFunc
	log     Log
	running sync.WaitGroup

	mutex  sync.Mutex
	images []*Image
}

// NewBuilder returns a builder with no builds. The caller closes it.
func NewBuilder(ctx context.Context, log Log) *Builder {
	b := &Builder{log: log}
	b.life, b.end = context.WithCancel(ctx)
	return b
}

// Close ends the builds that are under way, and waits for them. The contexts of all rounds must have ended.
func (b *Builder) Close() {
	b.end()
	b.running.Wait()
}

// Go runs a part of a delivery that Close is to wait for.
func (b *Builder) Go(work func()) { b.running.Go(work) }

// Define sets the deck's builds. One whose definition has changed starts afresh.
func (b *Builder) Define(specs []Spec) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	former := b.images
	b.images = nil
	for _, spec := range specs {
		spec.Pos = deckfile.Position{} // a build that has moved is the same
		at := slices.IndexFunc(former, func(i *Image) bool { return reflect.DeepEqual(i.Spec, spec) })
		if at >= 0 {
			b.images = append(b.images, former[at])
			continue
		}
		fresh := &Image{Spec: spec, log: b.log}
		fresh.life, fresh.end = context.WithCancel(b.life)
		b.images = append(b.images, fresh)
	}
	for _, i := range former {
		if !slices.Contains(b.images, i) {
			i.end()
		}
	}
}

// Images returns the builds in the Deckfile's order.
func (b *Builder) Images() []*Image {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.images
}

// Push sends a built image to a registry, such as registry.example.com/team, and returns its reference there.
func (i *Image) Push(ctx context.Context, result *Result, registry string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errTooLong)
	defer cancel()
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return "", err
	}
	ref := i.refIn(registry, result)
	if err := engine.ImageTag(ctx, result.Ref, ref); err != nil {
		return "", err
	}
	subject := "pushing " + ref
	i.log.Info(subject)
	return ref, i.log.docker(ctx, subject, i.Folder, "push", ref)
}

func (i *Image) refIn(registry string, result *Result) string {
	return registry + "/" + imagename.Path(i.Image) + ":" + result.Tag
}
