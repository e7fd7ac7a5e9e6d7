package deck

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
)

// A cluster that deck only connects to can get cluster.images from a registry alone.

// trustAll is TrustAll, with the push of those images.
func (j *job) trustAll() error {
	if !j.ByContext() || j.options.Registry == "" {
		return j.TrustAll()
	}
	var pushes []string
	for _, image := range j.ImagesToCopy() {
		pushes = append(pushes, "push the image "+image+" from your Docker to "+j.options.Registry)
	}
	return j.TrustAllAnd(pushes)
}

// nameLocalImages gives each its reference in the registry, if there is one. It comes before the sources are loaded.
func (j *job) nameLocalImages(ctx context.Context) (err error) {
	if !j.ByContext() || j.options.Registry == "" || len(j.ImagesToCopy()) == 0 {
		return nil
	}
	j.Pushed, err = build.LocalPins(ctx, j.ImagesToCopy(), j.options.Registry)
	return workspace.Usage(err)
}

// pushLocalImages pushes what nameLocalImages has named, or says that the cluster has to do without.
func (j *job) pushLocalImages(ctx context.Context, cluster *provider.Cluster) error {
	if j.ByContext() && j.options.Registry == "" && len(j.ImagesToCopy()) > 0 && !cluster.NoPods {
		j.options.Warn(fmt.Sprintf("cluster.images isn't copied into the cluster of context %s, so that has to pull %s. Pass --registry HOST/PREFIX, to push them to where it pulls from.",
			cluster.Context, words.Some(j.ImagesToCopy(), 3)))
	}
	log := build.Log{Info: j.options.Info, Debug: j.options.Debug}
	for _, name := range slices.Sorted(maps.Keys(j.Pushed)) {
		if err := log.PushLocal(ctx, j.Pushed[name]); err != nil {
			return fmt.Errorf("can't push the image %s: %w", name, err)
		}
	}
	return nil
}
