package load

import (
	"context"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/sources/internal/location"
)

func init() { register(deckfile.Wait, loader{decode: installNothing}) }

func installNothing(context.Context, *location.Resolver, *Source, SourceFiles) error { return nil }
