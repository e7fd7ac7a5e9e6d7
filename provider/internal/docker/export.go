package docker

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// Selection says what Export is to copy of a container, apart from the files that it has added to its image.
type Selection struct {
	// Volumes holds the paths of the mounts to copy, and Skipped those of all others.
	Volumes, Skipped []string
	// Opaque holds the folders that OpaqueFolders has found.
	Opaque map[string]bool
}

// Export writes the state of a container that stands still as one tar archive, to be unpacked at the root of another.
func Export(ctx context.Context, engine client.APIClient, id string, selection Selection, to io.Writer) error {
	changes, err := engine.ContainerDiff(ctx, id)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(to)
	for _, root := range selection.roots(changes) {
		stream, _, err := engine.CopyFromContainer(ctx, id, root)
		if err != nil {
			return err
		}
		err = selection.copyEntries(archive, tar.NewReader(stream), path.Dir(root))
		if err := errors.Join(err, stream.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}

// roots returns the fewest paths below which everything to copy lies.
func (s Selection) roots(changes []container.FilesystemChange) (roots []string) {
	hasChangeBelow := map[string]bool{}
	for _, change := range changes {
		hasChangeBelow[path.Dir(change.Path)] = true
	}
	mounts := slices.Concat(s.Volumes, s.Skipped)
	wanted := slices.Clone(s.Volumes)
	for _, change := range changes {
		holdsMount := slices.ContainsFunc(mounts, func(mount string) bool { return isWithin(mount, change.Path) })
		// A folder of the image counts as modified for what was added to it.
		isWhole := change.Kind == container.ChangeAdd || change.Kind == container.ChangeModify && !hasChangeBelow[change.Path]
		if isWhole && !holdsMount && s.includes(change.Path) {
			wanted = append(wanted, change.Path)
		}
	}
	slices.Sort(wanted)
	for _, name := range wanted {
		if !slices.ContainsFunc(roots, func(root string) bool { return isWithin(name, root) }) {
			roots = append(roots, name)
		}
	}
	return roots
}

// includes goes by the innermost mount that a path lies in.
func (s Selection) includes(name string) bool {
	for ; name != "/"; name = path.Dir(name) {
		if slices.Contains(s.Volumes, name) {
			return true
		}
		if slices.Contains(s.Skipped, name) {
			return false
		}
	}
	return true
}

func isWithin(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

// copyEntries copies what Docker has packed from a folder, with each name made to count from the root.
func (s Selection) copyEntries(to *tar.Writer, from *tar.Reader, folder string) error {
	buffer := make([]byte, 256<<10)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := path.Join(folder, header.Name)
		if !s.includes(name) {
			continue
		}
		header.Name = name[1:]
		header.Format = tar.FormatPAX // the name may have outgrown the format that it came in
		if header.Typeflag == tar.TypeLink {
			header.Linkname = path.Join(folder, header.Linkname)[1:]
		}
		if s.Opaque[name] {
			header.PAXRecords = map[string]string{opaqueRecord: "y"}
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(to, from, buffer); err != nil {
			return err
		}
	}
}
