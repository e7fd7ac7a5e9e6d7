// Package archive packs files into a reproducible .tgz, and unpacks one within limits and within its folder.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// File is an entry of an archive: a regular file, or a symbolic link if Link is set.
type File struct {
	Name string
	Data []byte
	Link string
}

// Named returns a test for a file's name, for use with package slices.
func Named(name string) func(File) bool {
	return func(file File) bool { return file.Name == name }
}

// Budget is what may still be unpacked. Nested archives share one.
type Budget struct {
	bytes, maxBytes     int64
	entries, maxEntries int
	// Streamed, if set, picks the entries that are never held, whose size doesn't count.
	Streamed func(name string) bool
}

// InMemory is the budget for a chart or a bundle.
func InMemory() *Budget { return &Budget{maxBytes: 256 << 20, maxEntries: 100_000} }

// OnDisk is the budget for a git checkout with its submodules.
func OnDisk() *Budget { return &Budget{maxBytes: 2 << 30, maxEntries: 500_000} }

// Spend counts one entry of the given size.
func (b *Budget) Spend(size int64) error {
	b.entries++
	if b.entries > b.maxEntries {
		return fmt.Errorf("it holds more than the limit of %d entries", b.maxEntries)
	}
	if size > b.maxBytes-b.bytes {
		return fmt.Errorf("unpacked, it is over the limit of %d MiB", b.maxBytes>>20)
	}
	b.bytes += size
	return nil
}

// IsGzip reports whether data begins as a gzip stream does.
func IsGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// BeginsAsGzip is IsGzip for a file.
func BeginsAsGzip(file io.ReaderAt) bool {
	start := make([]byte, 2)
	_, err := file.ReadAt(start, 0)
	return err == nil && IsGzip(start)
}

// BeginsAsTar reports whether a file is a tar archive without compression.
func BeginsAsTar(file io.ReaderAt) bool {
	_, err := tar.NewReader(io.NewSectionReader(file, 0, maxStreamed)).Next()
	return err == nil
}

// maxStreamed is more than any registry allows a layer.
const maxStreamed = 1 << 40

func walk(r io.Reader, budget *Budget, visit func(header *tar.Header, name string, content io.Reader) error) error {
	zip, err := gzip.NewReader(r)
	if err != nil {
		return errors.New("it isn't a .tgz archive")
	}
	// Headers and padding count too, or an endless run of them would pass for free.
	stream := &io.LimitedReader{R: zip, N: budget.maxBytes + int64(budget.maxEntries)*2048}
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the last entry. Some tars add zeros after that, which are no further gzip stream.
			_, err = io.Copy(io.Discard, stream)
			if err == nil || errors.Is(err, gzip.ErrHeader) {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("the archive is damaged: %w", err)
		}
		name, size := path.Clean(strings.ReplaceAll(header.Name, `\`, "/")), header.Size
		if budget.Streamed != nil && budget.Streamed(name) {
			stream.N += min(size, maxStreamed)
			size = 0
		}
		if err := budget.Spend(size); err != nil {
			return err
		}
		if !filepath.IsLocal(name) {
			return fmt.Errorf("its entry %q points outside the archive", header.Name)
		}
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := visit(header, name, reader); err != nil {
			return err
		}
	}
}

// Entry is a regular file of an archive that is being read.
type Entry struct {
	Name    string
	Content io.Reader
	Size    int64
}

// File reads the entry into memory.
func (e Entry) File() (File, error) {
	f := File{Name: e.Name, Data: make([]byte, e.Size)}
	if _, err := io.ReadFull(e.Content, f.Data); err != nil {
		return f, fmt.Errorf("the archive is damaged: %w", err)
	}
	return f, nil
}

// Walk visits the files of an archive that holds only regular ones.
func Walk(r io.Reader, budget *Budget, visit func(Entry) error) error {
	return walk(r, budget, func(header *tar.Header, name string, content io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return fmt.Errorf("its entry %q is a link or a device, not a file", name)
		}
		return visit(Entry{name, content, header.Size})
	})
}

// Read returns the files of an archive that holds only regular ones.
func Read(data []byte, budget *Budget) ([]File, error) {
	var files []File
	err := Walk(bytes.NewReader(data), budget, func(entry Entry) error {
		f, err := entry.File()
		files = append(files, f)
		return err
	})
	return files, err
}

// Extract unpacks an archive that Pack made. No entry, even by way of a link, is written outside dir.
// An image takes the modes over, so they are git's whatever the umask, and it is for dir to keep other users out.
func Extract(r io.Reader, dir string, budget *Budget) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return walk(r, budget, func(header *tar.Header, name string, content io.Reader) error {
		if err := MakeFolder(root, path.Dir(name)); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeSymlink {
			return root.Symlink(header.Linkname, name)
		}
		f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Chmod(0o644|fs.FileMode(header.Mode)&0o111), f.Close())
	})
}

// MakeFolder makes a folder of a checkout and those above it, with the mode that Extract gives them.
func MakeFolder(root *os.Root, name string) error {
	if info, err := root.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	err := root.MkdirAll(name, 0o755)
	for ; err == nil && name != "."; name = path.Dir(name) {
		err = root.Chmod(name, 0o755)
	}
	return err
}
