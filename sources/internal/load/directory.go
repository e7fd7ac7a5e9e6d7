package load

import (
	"context"
	"fmt"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/location"
)

func init() { register(deckfile.Directory, loader{gather: gatherDirectory}) }

func gatherDirectory(ctx context.Context, r *location.Resolver, s deckfile.Source) (SourceFiles, error) {
	at, err := r.Locate(ctx, r.Base, s.Ref, s.Path, s.TargetRevision)
	if err != nil {
		return SourceFiles{}, err
	}
	if at.URL != nil {
		return SourceFiles{}, fmt.Errorf("%s is a URL, and a folder can't be listed over HTTP. Use a git ref, or a file source for each file", at)
	}
	return readManifests(ctx, r, at, s.Recursive)
}
