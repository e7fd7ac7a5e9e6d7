// Package load reads one source: it gathers the source's files, and decodes them into objects or a release.
//
// Each type of source has a file of its name here, which registers its loader, and a row in deckfile's sourceTypes.
package load

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/archive"
	"github.com/getdeck/deck/sources/internal/location"
)

// SourceFiles is every byte that a source reads, still encrypted where it was. It is what a bundle stores.
type SourceFiles struct {
	Manifests, Chart, Values, SetFiles []archive.File
	// Namespace is the source's, if the files were built for it.
	Namespace string
	// RenderedValues holds the values that went into Manifests. A bundle stores none, but a report learns their secrets.
	RenderedValues []archive.File
	// Inputs holds the files that Manifests was built from, which a bundle doesn't store either.
	Inputs []archive.File
}

// Source is a source with what it installs.
type Source struct {
	deckfile.Source
	Objects []*unstructured.Unstructured
	Release *Release
}

// loader is how one type of source is read. A type that only yields manifests sets gather alone.
type loader struct {
	// check finds the mistakes that show without a file or the network. It defaults to checkRef.
	check func(s deckfile.Source) error
	// gather reads all that the source needs, through r, so that the lock, the cache and trust apply. A bundle stores
	// the result in its place. It is nil for a type that is written wholly in the Deckfile.
	gather func(ctx context.Context, r *location.Resolver, s deckfile.Source) (SourceFiles, error)
	// decode fills in what s installs. It reads nothing more, and leaves files as they are, since a bundle may yet
	// store them. It defaults to decodeManifests.
	decode func(ctx context.Context, r *location.Resolver, s *Source, files SourceFiles) error
}

var loaders = map[deckfile.Type]loader{}

// register is called from the init of each type's file.
func register(name deckfile.Type, l loader) {
	if l.check == nil {
		l.check = checkRef
	}
	if l.decode == nil {
		l.decode = decodeManifests
	}
	loaders[name] = l
}

func loaderOf(s deckfile.Source) loader {
	if l, known := loaders[s.Type]; known {
		return l
	}
	// The parser lets no other type through, but a program may build a Source with only a Ref.
	return loaders[deckfile.File]
}

// Check finds the mistakes in a source that show without reading a file or using the network.
func Check(s deckfile.Source) error { return loaderOf(s).check(s) }

// NeedsFiles reports whether a source needs anything besides the Deckfile.
func NeedsFiles(s deckfile.Source) bool { return loaderOf(s).gather != nil }

// Gather reads and fetches all that a source needs.
func Gather(ctx context.Context, r *location.Resolver, s deckfile.Source) (SourceFiles, error) {
	if !NeedsFiles(s) {
		return SourceFiles{}, nil
	}
	files, err := loaderOf(s).gather(ctx, r, s)
	if err != nil {
		return SourceFiles{}, err
	}
	return files, nil
}

// Decode turns a source's files into what it installs. With an error, it returns as much as it had read.
func Decode(ctx context.Context, r *location.Resolver, s deckfile.Source, files SourceFiles) (Source, error) {
	decoded := Source{Source: s}
	err := loaderOf(s).decode(ctx, r, &decoded, files)
	return decoded, err
}
