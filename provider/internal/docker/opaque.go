package docker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"
)

// A folder that one layer of an image has replaced is "opaque": an extended attribute hides what lower layers have
// there. Docker's copy drops that attribute, which would bring deleted files back, and a node has no program that
// reads it. But the kernel shows it. In an overlay of a volume on a tree that has a marker in each of the volume's
// folders, the opaque ones lack their marker.

const (
	// opaqueRecord is the attribute in a tar header. Docker sets it when it unpacks.
	opaqueRecord = "SCHILY.xattr.trusted.overlay.opaque"
	opaqueMarker = ".deck-marker"
	// listOverlay lists the folders of that overlay. One that can't be entered is a container's, which is never used again.
	listOverlay = `set -e
mkdir /scratch
mount -t tmpfs tmpfs /scratch
mkdir /scratch/lower /scratch/merged
cd /volume
find . -type d -print0 >/scratch/folders
xargs -0 printf '/scratch/lower/%s/` + opaqueMarker + `\000' </scratch/folders >/scratch/markers
xargs -0 mkdir -p </scratch/markers
mount -t overlay overlay -o lowerdir=/volume:/scratch/lower /scratch/merged
cd /scratch/merged
find . -type d -print0 || true`
)

// OpaqueFolders returns the opaque folders in a volume of a node, by their paths in the node. It looks from a helper
// container of the node's image, with some labels.
func OpaqueFolders(ctx context.Context, engine client.APIClient, image string, volume types.MountPoint, labels map[string]string) (_ []string, err error) {
	settings := &container.Config{Image: image, Entrypoint: []string{"sleep"}, Cmd: []string{"3600"}, Labels: labels}
	host := &container.HostConfig{
		Privileged: true, AutoRemove: true, NetworkMode: "none",
		Mounts: []mount.Mount{{Type: mount.TypeVolume, Source: volume.Name, Target: "/volume", ReadOnly: true}},
	}
	helper, err := engine.ContainerCreate(ctx, settings, host, nil, nil, "")
	if err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := Uninterrupted(ctx)
		defer cancel()
		err = errors.Join(err, Remove(ctx, engine, helper.ID))
	}()
	if err := engine.ContainerStart(ctx, helper.ID, container.StartOptions{}); err != nil {
		return nil, err
	}
	listing, output := io.Pipe()
	defer listing.Close()
	go func() { _ = output.CloseWithError(Stream(ctx, engine, helper.ID, output, "sh", "-c", listOverlay)) }()
	return unmarkedFolders(bufio.NewReader(listing), volume.Destination)
}

// unmarkedFolders reads a listing of the folders below root, and returns the topmost that have no marker.
func unmarkedFolders(listing *bufio.Reader, root string) (topmost []string, err error) {
	unmarked := map[string]bool{}
	for {
		name, err := listing.ReadString(0)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		name = path.Join(root, strings.TrimSuffix(name, "\x00"))
		if path.Base(name) == opaqueMarker {
			delete(unmarked, path.Dir(name))
		} else {
			unmarked[name] = true
		}
	}
	if unmarked[root] {
		return nil, fmt.Errorf("an overlay on %s shows nothing of its lower layer", root)
	}
	for name := range unmarked {
		if !unmarked[path.Dir(name)] {
			topmost = append(topmost, name)
		}
	}
	return topmost, nil
}
