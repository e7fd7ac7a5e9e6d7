package load

import (
	"context"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/sources/internal/location"
)

func init() { register(deckfile.Inline, loader{check: checkInline, decode: decodeInline}) }

func checkInline(s deckfile.Source) error {
	if IsEncrypted(s.Content) {
		return nil
	}
	_, err := manifest.Parse("content", s.Content, nil)
	return err
}

func decodeInline(ctx context.Context, r *location.Resolver, s *Source, _ SourceFiles) error {
	return decodeManifests(ctx, r, s, oneManifest("content", s.Content))
}
