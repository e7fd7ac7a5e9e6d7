package workspace

import (
	"cmp"
	"context"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/build"
)

// BuildEnvironment identifies where the deck's builds go.
func (w *Workspace) BuildEnvironment() build.Environment {
	context, _ := w.Provider.Context() // connecting says what is wrong with it
	return build.Environment{Context: context, Instance: w.Instance()}
}

// BuildSpec finds a build on disk. An included deck's gets the same tags whichever deck or instance includes it, so
// that they don't restart each other's pods.
func (w *Workspace) BuildSpec(ctx context.Context, b deckfile.Build) (spec build.Spec, err error) {
	spec = build.Spec{Build: b, Environment: w.BuildEnvironment(), Deck: cmp.Or(b.IncludedFrom, w.Target.Namespace+"/"+w.Target.Name)}
	if namespace, _, _ := strings.Cut(spec.Deck, "/"); w.ByContext() && namespace != w.Target.Namespace && !strings.Contains(namespace, w.Instance()) {
		spec.Environment.Instance = ""
	}
	spec.Folder, spec.DockerfilePath, err = w.LocateBuild(ctx, b)
	return spec, err
}
