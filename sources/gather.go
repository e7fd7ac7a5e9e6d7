package sources

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/bundle"
	"github.com/getdeck/deck/sources/internal/load"
)

// parallelFetches is enough to hide latency, and few enough that the largest downloads fit in memory together.
const parallelFetches = 6

func each(list []deckfile.Source, do func(int, deckfile.Source)) {
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, s := range list {
		group.Go(func() error {
			do(i, s)
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
}

// gather returns a source's files: from the bundle if the project is one, and else from where the source says.
func (p *Project) gather(ctx context.Context, s deckfile.Source) (load.SourceFiles, error) {
	s.Namespace = cmp.Or(s.Namespace, p.Namespace, "default")
	if p.bundle != nil && load.NeedsFiles(s) {
		return p.bundle.SourceFiles(s)
	}
	return load.Gather(ctx, p.resolver, s)
}

// gatherForBundle uses up what the latest Load gathered, and gathers only the rest.
func (p *Project) gatherForBundle(ctx context.Context, list []deckfile.Source) []bundle.Source {
	earlier := p.lastLoad.take()
	read := make([]bundle.Source, len(list))
	each(list, func(i int, s deckfile.Source) {
		at := slices.IndexFunc(earlier, func(e bundle.Source) bool { return e.Name == s.Name && reflect.DeepEqual(e.Source, s) })
		if at >= 0 {
			read[i] = earlier[at]
			return
		}
		files, err := p.gather(ctx, s)
		read[i] = bundle.Source{Source: s, Files: files, Err: err}
	})
	return read
}

// gathered hands the files that Load read to WriteBundle.
type gathered struct {
	mutex   sync.Mutex
	sources []bundle.Source
}

func (g *gathered) set(sources []bundle.Source) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.sources = sources
}

func (g *gathered) take() []bundle.Source {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	sources := g.sources
	g.sources = nil
	return sources
}
