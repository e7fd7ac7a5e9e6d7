// Package imageset holds images on their way into a bundle, or out of one. Their content is never in memory: it is
// streamed from where it lies, and checked against its digest as it passes.
package imageset

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/imagename"
)

// Image is one image for one platform. A bundle's index stores it.
type Image struct {
	// Name is its full reference, by tag or by digest.
	Name string `json:"name"`
	// Build is set if it stands for one of the deck's builds.
	Build    string `json:"build,omitempty"`
	Platform string `json:"platform"`
	// MediaType is that of the first blob, which is its index or its manifest. An index is as the registry has it, so
	// that it keeps its digest, and it may list platforms that aren't here.
	MediaType string `json:"mediaType"`
	Blobs     []Blob `json:"blobs"`
}

// Blob is an index, a manifest, a config or a layer.
type Blob struct {
	Digest digest.Digest `json:"digest"`
	Size   int64         `json:"size"`
}

// Digest returns the digest by which a reference names the image.
func (i Image) Digest() string { return i.Blobs[0].Digest.String() }

// IsValid reports whether an image that was read from a file is safe to go by.
func (i Image) IsValid() bool {
	isBad := func(blob Blob) bool { return blob.Digest.Validate() != nil || blob.Size < 0 }
	if _, err := platforms.Parse(i.Platform); err != nil || len(i.Blobs) == 0 || slices.ContainsFunc(i.Blobs, isBad) {
		return false
	}
	named := imagename.Digest(i.Name)
	return i.Name != "" && imagename.Full(i.Name) == i.Name && (named == "" || named == i.Digest())
}

// RunsOn reports whether a node of a platform runs the image without emulation.
func (i Image) RunsOn(platform oci.Platform) bool {
	return platforms.Only(platform).Match(i.platform())
}

func (i Image) platform() oci.Platform {
	parsed, _ := platforms.Parse(i.Platform) // IsValid has checked one from a file
	return parsed
}

// IsIndex reports whether a media type is that of a list of manifests.
func IsIndex(mediaType string) bool {
	return mediaType == oci.MediaTypeImageIndex || mediaType == "application/vnd.docker.distribution.manifest.list.v2+json"
}

// Store passes to visit each blob that it has, if wants asks for it at that moment.
type Store func(ctx context.Context, wants func(digest.Digest) bool, visit func(digest.Digest, io.Reader) error) error

// Set is some images with the stores that have their blobs.
type Set struct {
	Images []Image
	Stores []Store
}

// Add takes in another set.
func (s *Set) Add(other Set) {
	s.Images = append(s.Images, other.Images...)
	s.Stores = append(s.Stores, other.Stores...)
}

// Only returns the set of the images that keep accepts.
func (s Set) Only(keep func(Image) bool) Set {
	s.Images = slices.DeleteFunc(slices.Clone(s.Images), func(image Image) bool { return !keep(image) })
	return s
}

// For returns one image for each name: the one that runs best on a platform, or else one that only emulation could
// run. An index that lacks the platform is left out, since a node can do nothing with it.
func (s Set) For(platform oci.Platform) Set {
	native := s.Only(func(image Image) bool { return image.RunsOn(platform) })
	best := platforms.Only(platform)
	sort.SliceStable(native.Images, func(i, j int) bool { return best.Less(native.Images[i].platform(), native.Images[j].platform()) })
	foreign := s.Only(func(image Image) bool { return !IsIndex(image.MediaType) })
	chosen := Set{Stores: s.Stores}
	for _, image := range slices.Concat(native.Images, foreign.Images) {
		if !slices.Contains(chosen.Names(), image.Name) {
			chosen.Images = append(chosen.Images, image)
		}
	}
	return chosen
}

// Names returns that of each image once, whatever its platforms.
func (s Set) Names() (names []string) {
	for _, image := range s.Images {
		if !slices.Contains(names, image.Name) {
			names = append(names, image.Name)
		}
	}
	return names
}

func (s Set) sizes() map[digest.Digest]int64 {
	sizes := map[digest.Digest]int64{}
	for _, image := range s.Images {
		for _, blob := range image.Blobs {
			sizes[blob.Digest] = blob.Size
		}
	}
	return sizes
}

// Size counts a blob that several images share once.
func (s Set) Size() (total int64) {
	for _, size := range s.sizes() {
		total += size
	}
	return total
}

// EachBlob passes each blob to visit once. That it was damaged shows only afterwards, as the error.
func (s Set) EachBlob(ctx context.Context, visit func(Blob, io.Reader) error) error {
	sizes := s.sizes()
	wants := func(blob digest.Digest) bool {
		_, isLeft := sizes[blob]
		return isLeft
	}
	check := func(blob digest.Digest, content io.Reader) error {
		verifier := blob.Verifier()
		rest := &io.LimitedReader{R: io.TeeReader(content, verifier), N: sizes[blob]}
		if err := visit(Blob{blob, sizes[blob]}, rest); err != nil {
			return err
		}
		if rest.N > 0 || !verifier.Verified() {
			return s.damaged(blob)
		}
		delete(sizes, blob)
		return nil
	}
	for _, store := range s.Stores {
		if err := store(ctx, wants, check); err != nil {
			return err
		}
	}
	for blob := range sizes {
		return s.damaged(blob)
	}
	return nil
}

// Check reads every blob.
func (s Set) Check(ctx context.Context) error {
	return s.EachBlob(ctx, func(_ Blob, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

func (s Set) damaged(blob digest.Digest) error {
	at := slices.IndexFunc(s.Images, func(image Image) bool {
		return slices.ContainsFunc(image.Blobs, func(own Blob) bool { return own.Digest == blob })
	})
	return fmt.Errorf("a part of the image %s is missing or doesn't match its digest", imagename.Short(s.Images[at].Name))
}
