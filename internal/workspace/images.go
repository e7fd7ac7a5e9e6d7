package workspace

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageuse"
)

// IsBuilt reports whether one of the deck's builds takes the place of an image.
func (w *Workspace) IsBuilt(ref string) bool {
	return slices.Contains(w.Target.Builds, imagename.Of(ref))
}

// LocalImages returns cluster.images, which come from the user's Docker.
func (w *Workspace) LocalImages() []string {
	if w.File.Cluster == nil {
		return nil
	}
	return w.File.Cluster.Images
}

// IsLocal reports whether cluster.images has an image.
func (w *Workspace) IsLocal(ref string) bool {
	return slices.ContainsFunc(w.LocalImages(), func(local string) bool { return imagename.Full(local) == imagename.Full(ref) })
}

// ImagesToCopy returns those of cluster.images that a bundle doesn't carry.
func (w *Workspace) ImagesToCopy() []string {
	if cluster := w.clusterWithoutCarried(); cluster != nil {
		return cluster.Images
	}
	return nil
}

// clusterWithoutCarried returns the cluster block, which may be nil. What a bundle carries isn't asked of Docker.
func (w *Workspace) clusterWithoutCarried() *deckfile.Cluster {
	if w.File.Cluster == nil {
		return nil
	}
	cluster, carried := *w.File.Cluster, w.Carried().Names()
	cluster.Images = slices.DeleteFunc(slices.Clone(cluster.Images), func(ref string) bool { return slices.Contains(carried, imagename.Full(ref)) })
	return &cluster
}

// pins returns what the bundle carries, and else what the first lock says. The locks must have been read.
func (w *Workspace) pins() imageuse.Pins {
	pins := imageuse.Pins{}
	for _, locked := range slices.Backward(w.LockedImages()) {
		if !w.IsLocal(locked.Image) && !w.IsBuilt(locked.Image) {
			pins[locked.Image] = imageuse.Pin{Digest: locked.Digest}
		}
	}
	loads := w.Provider.LoadsImages()
	for _, image := range w.Carried().Images {
		// No registry knows the digest of a local image.
		if image.Build == "" && (loads || !w.IsLocal(image.Name)) {
			pins[image.Name] = imageuse.Pin{Digest: image.Digest(), Carried: loads}
		}
	}
	maps.Copy(pins, w.Pushed)
	return pins
}

// CarriedBuild returns the reference under which a bundle has one of the deck's builds, or "".
func (w *Workspace) CarriedBuild(name string) string {
	for _, image := range w.Carried().Images {
		if image.Build == name {
			return image.Name
		}
	}
	return ""
}

// CheckCarried reads all of a bundle's images, so that one that is damaged is refused before anything is made.
func (w *Workspace) CheckCarried(ctx context.Context) error {
	carried := w.Carried()
	if len(carried.Images) == 0 {
		return nil
	}
	w.options.Info("checking the bundle's images")
	err := carried.Check(ctx)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the archive is cut short")
	}
	return Usagef("%s: %w. Copy or make the bundle again", strings.TrimSuffix(w.Name, "//deck.yaml"), err)
}
