package sources

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/bundle"
	"github.com/getdeck/deck/sources/internal/compose"
	"github.com/getdeck/deck/sources/internal/fetch"
	"github.com/getdeck/deck/sources/internal/load"
)

// parallelFetches is enough to hide latency, and few enough that the largest downloads fit in memory together.
const parallelFetches = 6

func each[T any](list []T, do func(int, T)) {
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
	s.Namespace = cmp.Or(s.Namespace, s.Included.Namespace, p.Namespace, "default")
	if p.bundle != nil && load.NeedsFiles(s) {
		return p.gatherInBundle(ctx, s)
	}
	return load.Gather(fetch.Inherit(ctx, p.pinsAt(s.Pos)), p.resolverAt(s.Pos), s)
}

// withPatchTexts returns a source's patches with their files read.
func (p *Project) withPatchTexts(ctx context.Context, patches []deckfile.Patch) ([]deckfile.Patch, error) {
	patches = slices.Clone(patches)
	for i, patch := range patches {
		if patch.Path == "" {
			continue
		}
		files, err := p.gather(ctx, compose.PatchSource(patch))
		if err == nil {
			patches[i].Text, err = load.PatchText(ctx, p.resolverAt(patch.Pos), patch, files)
		}
		if err != nil {
			return nil, fmt.Errorf("the patch at %s: %w", patch.Pos, err)
		}
	}
	return patches, nil
}

// gatherInputs gathers all that a deck may read. It uses up what the latest Load gathered.
func (p *Project) gatherInputs(ctx context.Context, file *deckfile.Deckfile, deck *deckfile.Deck) []bundle.Source {
	earlier := p.lastLoad.take()
	inputs := compose.Inputs(p.composing(ctx, file, deck))
	read := make([]bundle.Source, len(inputs))
	each(inputs, func(i int, input compose.Input) {
		read[i] = bundle.Source{Source: input.Source, ListedIn: p.listedIn(input.Source), Opened: input.Opened, Err: input.Err}
		switch at := slices.IndexFunc(earlier, func(e bundle.Source) bool { return readsAlike(e.Source, input.Source) }); {
		case input.Type == deckfile.Include:
		case at >= 0:
			read[i].Files = earlier[at].Files
			read[i].Err = earlier[at].Err
		default:
			read[i].Files, read[i].Err = p.gather(ctx, input.Source)
		}
	})
	for i, s := range read {
		if s.Type != deckfile.Include || s.Ref == "" {
			continue
		}
		// It has been read, or has failed, by now.
		if included, err := p.readIncluded(ctx, s.Source); err == nil && included.Name != p.Name {
			read[i].Files.Manifests = []archive.File{{Name: included.Name, Data: included.Text}}
		}
	}
	return read
}

// readsAlike reports whether two sources are the same but for what composing a deck adds, which doesn't bear on their files.
func readsAlike(a, b deckfile.Source) bool {
	if a.Name != b.Name {
		return false
	}
	a.DependsOn, a.Patches, a.Timeout, a.NoRestartOnChange = b.DependsOn, b.Patches, b.Timeout, b.NoRestartOnChange
	a.Included.DependsOn, a.Included.Aliases = b.Included.DependsOn, b.Included.Aliases
	return reflect.DeepEqual(a, b)
}

// gathered hands the files that Load read to WriteBundle and to Where.
type gathered struct {
	mutex   sync.Mutex
	sources []bundle.Source
}

func (g *gathered) set(sources []bundle.Source) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.sources = sources
}

// filesOf returns nothing for a source that the latest Load didn't read.
func (g *gathered) filesOf(name string) load.SourceFiles {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if at := slices.IndexFunc(g.sources, func(s bundle.Source) bool { return s.Name == name }); at >= 0 {
		return g.sources[at].Files
	}
	return load.SourceFiles{}
}

func (g *gathered) take() []bundle.Source {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	sources := g.sources
	g.sources = nil
	return sources
}
