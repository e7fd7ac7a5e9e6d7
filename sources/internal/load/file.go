package load

import (
	"context"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/location"
)

func init() { register(deckfile.File, loader{gather: gatherFile}) }

func gatherFile(ctx context.Context, r *location.Resolver, s deckfile.Source) (SourceFiles, error) {
	at, err := r.Locate(ctx, r.Base, s.Ref, s.Path, s.TargetRevision)
	if err != nil {
		return SourceFiles{}, err
	}
	return readManifests(ctx, r, at, s.Recursive)
}
