package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/docker/go-units"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider/internal/docker"
)

// LoadSet streams images into each node that lacks them.
func (l Loader) LoadSet(ctx context.Context, all imageset.Set) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	nodes, platform, err := l.Nodes(ctx)
	if err != nil {
		return err
	}
	set := all.For(platform)
	native := all.Only(func(image imageset.Image) bool { return image.RunsOn(platform) }).Names()
	var foreign []string
	for _, name := range all.Names() {
		if !slices.Contains(native, name) {
			foreign = append(foreign, imagename.Short(name))
		}
	}
	if len(foreign) > 0 {
		l.spec.Warn(fmt.Sprintf("the bundle doesn't hold %s for %s, which is what these nodes run, so that is pulled or emulated. Make the bundle again with --platform %[2]s.",
			words.Some(foreign, 3), platforms.Format(platform)))
	}
	var group errgroup.Group
	for _, n := range nodes {
		group.Go(func() error {
			if err := l.loadSetInto(ctx, n, set); err != nil {
				return fmt.Errorf("can't load the bundle's images into %s: %w", n.Name(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (l Loader) loadSetInto(ctx context.Context, n Node, set imageset.Set) error {
	present, err := n.Images(ctx)
	if err != nil {
		return err
	}
	set = set.Only(func(image imageset.Image) bool {
		return slices.ContainsFunc(namesFor(image), func(name string) bool { return present[name] != image.Digest() })
	})
	if len(set.Images) == 0 {
		return nil
	}
	var each []string
	for _, image := range set.Images {
		each = append(each, image.Platform)
	}
	began, what := time.Now(), words.Count(len(set.Images), "image")
	l.spec.Progress(fmt.Sprintf("loading %s into %s: %s", what, n.Name(), units.HumanSizeWithPrecision(float64(set.Size()), 3)))
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(each))) {
		part := set.Only(func(image imageset.Image) bool { return image.Platform == platform })
		if err := n.importSet(ctx, platform, part); err != nil {
			return err
		}
	}
	l.spec.Progress(fmt.Sprintf("loaded %s into %s in %.1fs", what, n.Name(), time.Since(began).Seconds()))
	return nil
}

// importSet imports images that are all for one platform.
func (n Node) importSet(ctx context.Context, platform string, set imageset.Set) error {
	usage, err := n.ctr(ctx, nil, "images", "import", "--help")
	if err != nil {
		return err
	}
	command := importCommand(usage, platform)
	// Without this, containerd 2 unpacks for no platform but its own, and refuses an image that is to be emulated.
	if strings.Contains(usage, "--local") {
		command = slices.Insert(command, len(command)-1, "--local")
	}
	return n.feed(ctx, command, func(to io.Writer) error { return writeSet(ctx, to, set) })
}

// feed gives a command what write produces as its input. An error of write's own comes before the command's.
func (n Node) feed(ctx context.Context, command []string, write func(io.Writer) error) error {
	archive, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(writer)
		writer.CloseWithError(err)
		written <- err
	}()
	_, err := docker.Execute(ctx, n.engine, n.container.ID, archive, command...)
	archive.Close()
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

// namesFor returns an image's names in a node. The kubelet's runtime finds a digest only under a name that ends in it.
func namesFor(image imageset.Image) []string {
	if image.Build != "" || imagename.Digest(image.Name) != "" {
		return []string{image.Name}
	}
	return []string{image.Name, imagename.At(image.Name, image.Digest())}
}

// writeSet writes an OCI archive. Its index comes last, so that containerd names no image of one that is cut short.
func writeSet(ctx context.Context, to io.Writer, set imageset.Set) error {
	archive := tar.NewWriter(to)
	err := set.EachBlob(ctx, func(blob imageset.Blob, content io.Reader) error {
		return addFile(archive, blobPath(blob.Digest), blob.Size, content)
	})
	if err != nil {
		return err
	}
	var entries []oci.Descriptor
	for _, image := range set.Images {
		for _, name := range namesFor(image) {
			root := image.Blobs[0]
			entries = append(entries, oci.Descriptor{MediaType: image.MediaType, Digest: root.Digest, Size: root.Size, Annotations: map[string]string{nameAnnotation: name}})
		}
	}
	if err := addIndex(archive, entries); err != nil {
		return err
	}
	return archive.Close()
}
