package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/patches"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/bundle"
	"github.com/getdeck/deck/sources/internal/load"
	"github.com/getdeck/deck/sources/internal/location"
)

// Source is a source with what it installs.
type Source struct {
	deckfile.Source
	// Objects is set for every type but helm and wait.
	Objects []*unstructured.Unstructured
	// Release is set for a helm source.
	Release *Release
	// Err says why the source couldn't be loaded.
	Err error
}

// Release is a chart with its values, and the helmArgs that bear on installing it.
type Release struct {
	Name string
	// Digest changes when a file of the chart or of a dependency does.
	Digest string
	// Values holds a whole number of a million or more as a json.Number, unless a parameter or a --set flag gave it.
	Values map[string]any

	SkipCRDs, SkipTests, NoHooks, SkipSchemaValidation, TakeOwnership, Wait bool

	KubeVersion, Description string
	APIVersions              []string

	files []archive.File
}

// Chart returns a fresh copy of the chart, since rendering changes it.
func (r *Release) Chart() (*chart.Chart, error) { return load.Chart(r.files) }

func publicRelease(r *load.Release) *Release {
	if r == nil {
		return nil
	}
	return &Release{
		Name: r.Name, Digest: r.Digest, Values: r.Values, files: r.Files,
		SkipCRDs: r.SkipCRDs, SkipTests: r.SkipTests, NoHooks: r.NoHooks,
		SkipSchemaValidation: r.SkipSchemaValidation, TakeOwnership: r.TakeOwnership, Wait: r.Wait,
		KubeVersion: r.KubeVersion, Description: r.Description, APIVersions: r.APIVersions,
	}
}

// Load fetches and reads sources side by side. It returns one Source for each, and their errors joined.
// A source that is skipped is left empty. Each call reads the files on disk anew.
func (p *Project) Load(ctx context.Context, list []deckfile.Source) ([]Source, error) {
	if err := p.readLock(ctx); err != nil {
		return nil, err
	}
	p.lastLoad.set(nil)
	read := make([]bundle.Source, len(list))
	loaded := make([]Source, len(list))
	each(list, func(i int, s deckfile.Source) {
		if s.Skip {
			loaded[i] = Source{Source: s}
			return
		}
		files, err := p.gather(ctx, s)
		read[i] = bundle.Source{Source: s, Files: files, Err: err}
		loaded[i] = p.decode(ctx, read[i])
	})
	// An interruption says nothing about a source, so it isn't kept for a bundle.
	if ctx.Err() == nil {
		p.lastLoad.set(read)
	}
	var problems []error
	total := 0
	for _, s := range loaded {
		problems = append(problems, s.Err)
		total += len(s.Objects)
	}
	if total > manifest.MaxObjects {
		return nil, manifest.ErrTooMany
	}
	return loaded, errors.Join(problems...)
}

func (p *Project) decode(ctx context.Context, s bundle.Source) Source {
	if s.Err != nil {
		return Source{Source: s.Source, Err: sourceError(s.Source, s.Err)}
	}
	decoded, err := load.Decode(ctx, p.resolverAt(s.Pos), s.Source, s.Files)
	if err == nil {
		decoded.Patches, err = p.withPatchTexts(ctx, s.Patches)
	}
	return Source{Source: decoded.Source, Objects: decoded.Objects, Release: publicRelease(decoded.Release), Err: sourceError(s.Source, err)}
}

func sourceError(s deckfile.Source, err error) error {
	if _, hasPlace := errors.AsType[deckfile.Errors](err); hasPlace || err == nil {
		return err
	}
	return fmt.Errorf("%s: source %q: %w", s.Pos, s.Name, err)
}

// IsRemote reports whether a source's ref must be fetched, rather than read from disk.
func (p *Project) IsRemote(s deckfile.Source) bool {
	return p.bundle == nil && s.Ref != "" && (location.IsRemote(s.Ref) || p.resolverAt(s.Pos).Base.URL != nil)
}

// Check finds the mistakes in a Deckfile's sources that show without reading a file or using the network.
func Check(file *deckfile.Deckfile) deckfile.Errors {
	var problems deckfile.Errors
	for _, deck := range file.Decks {
		problems = append(problems, checkSources(deck.Sources)...)
	}
	return problems
}

func checkSources(list []deckfile.Source) (problems deckfile.Errors) {
	for _, s := range list {
		if err := load.Check(s); err != nil {
			problems = append(problems, mistakeIn(s, err))
		}
		for _, patch := range s.Patches {
			if patch.Path != "" {
				continue
			}
			if _, err := patches.Parse(patch); err != nil && !slices.ContainsFunc(problems, func(e deckfile.Error) bool { return e.Pos == patch.Pos }) {
				problems = append(problems, deckfile.Error{Pos: patch.Pos, Message: words.Sentence("this patch can't be used: " + err.Error())})
			}
		}
	}
	return problems
}

func mistakeIn(s deckfile.Source, err error) deckfile.Error {
	return deckfile.Error{Pos: s.Pos, Message: words.Sentence(fmt.Sprintf("source %q: %v", s.Name, err))}
}
