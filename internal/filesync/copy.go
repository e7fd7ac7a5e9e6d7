package filesync

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/exec"

	"github.com/getdeck/deck/internal/pods"
)

// pathsAtOnce keeps a command's URL within what servers accept.
const pathsAtOnce = 100

// errOutdated says that a file has changed since its snapshot, so that another snapshot is about to come.
var errOutdated = errors.New("a file has changed again")

// pack returns the copies as a tar archive, from a context's folder.
func pack(folder string, copies []copying) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, c := range copies {
		header, content, err := entryFor(filepath.Join(folder, filepath.FromSlash(c.name)), c)
		if err != nil {
			return nil, errOutdated // its snapshot could read it
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

func entryFor(path string, c copying) (header *tar.Header, content []byte, err error) {
	// The time is the present, so that a watcher or a make in the container takes the file for new.
	header = &tar.Header{Name: "./" + strings.TrimPrefix(c.to, "/"), Mode: int64(c.Mode.Perm()), ModTime: time.Now(), Format: tar.FormatPAX}
	if runtime.GOOS == "windows" {
		header.Mode = 0o755 // as docker build does
	}
	var sum [sha256.Size]byte
	switch {
	case c.Mode.IsDir():
		header.Typeflag = tar.TypeDir
	case c.Mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(path)
		sum = sha256.Sum256([]byte(header.Linkname))
	default:
		content, err = os.ReadFile(path)
		header.Size = int64(len(content))
		sum = sha256.Sum256(content)
	}
	if err == nil && sum != c.Sum {
		err = errOutdated
	}
	return header, content, err
}

// copyInto does a container's work, but for the commands. It needs no shell there.
func copyInto(ctx context.Context, cluster *pods.Cluster, c pods.Container, folder string, w work) error {
	archive, err := pack(folder, w.copies)
	if err != nil {
		return err
	}
	for paths := range slices.Chunk(w.files, pathsAtOnce) {
		if err := cluster.Execute(ctx, c, nil, append([]string{"rm", "-f", "--"}, paths...)...); err != nil {
			return err
		}
	}
	for paths := range slices.Chunk(w.folders, pathsAtOnce) {
		// A folder stays if it holds what the context never had, which may be a volume's data.
		_ = cluster.Execute(ctx, c, nil, append([]string{"rmdir", "--"}, paths...)...)
	}
	if len(w.copies) == 0 {
		return nil
	}
	// -p keeps the modes, and -o makes the files the container's user's.
	return cluster.Execute(ctx, c, bytes.NewReader(archive), "tar", "-x", "-p", "-o", "-C", "/", "-f", "-")
}

// isLasting reports whether a copy has failed for what its container is, and not because that has ended meanwhile.
func isLasting(err error) bool {
	const killedBySignal = 128
	exit, hasExited := errors.AsType[exec.CodeExitError](err)
	return hasExited && exit.Code < killedBySignal || lacksCommand(err) || apierrors.IsForbidden(err)
}

func lacksCommand(err error) bool { return strings.Contains(err.Error(), "executable file not found") }
