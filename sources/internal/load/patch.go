package load

import (
	"context"
	"fmt"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/sources/internal/location"
)

// PatchText returns the content of a patch's file, which has been gathered as a file source's is.
func PatchText(ctx context.Context, r *location.Resolver, patch deckfile.Patch, files SourceFiles) ([]byte, error) {
	if len(files.Manifests) != 1 {
		return nil, fmt.Errorf("%s is a folder, where a file is needed", patch.Path)
	}
	text, err := clearManifest(ctx, r, files.Manifests[0])
	redact.From(ctx).File(patch.Path, text, PatchKind(patch))
	return text, err
}

// PatchKind says how the secrets in a patch's file are to be found.
func PatchKind(patch deckfile.Patch) redact.Kind {
	if patch.Target == nil {
		return redact.AnyPatch
	}
	return redact.PatchKind(patch.Target.Kind)
}
