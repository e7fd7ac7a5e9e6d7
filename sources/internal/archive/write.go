package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Writer writes a .tgz whose bytes depend only on the files added.
type Writer struct {
	out io.Writer
	zip *gzip.Writer
	tar *tar.Writer
	// storing says that it has stopped compressing.
	storing bool
}

// NewWriter starts an archive.
func NewWriter(w io.Writer) *Writer {
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only on an unknown level
	return &Writer{out: w, zip: zip, tar: tar.NewWriter(zip)}
}

// Add appends a file.
func (w *Writer) Add(f File) error { return w.add(f, 0o644) }

func (w *Writer) add(f File, mode int64) error {
	header := &tar.Header{Name: f.Name, Mode: mode, Size: int64(len(f.Data)), Typeflag: tar.TypeReg}
	if f.Link != "" {
		header.Typeflag = tar.TypeSymlink
		header.Linkname = f.Link
	}
	if err := w.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := w.tar.Write(f.Data)
	return err
}

// AddCompressed appends a file that is compressed already, and nothing is compressed from then on. That takes a second
// gzip member, which every reader of gzip joins to the first.
func (w *Writer) AddCompressed(name string, size int64, content io.Reader) error {
	if !w.storing {
		if err := errors.Join(w.tar.Flush(), w.zip.Close()); err != nil {
			return err
		}
		w.storing = true
		w.zip, _ = gzip.NewWriterLevel(w.out, gzip.NoCompression) // fails only on an unknown level
		w.tar = tar.NewWriter(w.zip)
	}
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size, Typeflag: tar.TypeReg}); err != nil {
		return err
	}
	_, err := io.Copy(w.tar, content)
	return err
}

// Close ends the archive.
func (w *Writer) Close() error { return errors.Join(w.tar.Close(), w.zip.Close()) }

// Pack writes some extra files and a folder as an archive, without the folder's .git.
func Pack(w io.Writer, dir string, extra ...File) error {
	out := NewWriter(w)
	for _, file := range extra {
		if err := out.Add(file); err != nil {
			return err
		}
	}
	budget := OnDisk()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || info.IsDir() {
			return err
		}
		if err := budget.Spend(info.Size()); err != nil {
			return err
		}
		f := File{Name: name}
		if entry.Type()&fs.ModeSymlink != 0 {
			f.Link, err = os.Readlink(filepath.Join(dir, name))
		} else {
			f.Data, err = os.ReadFile(filepath.Join(dir, name))
		}
		if err != nil {
			return err
		}
		if info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			return out.add(f, 0o755)
		}
		return out.Add(f)
	})
	return errors.Join(err, out.Close())
}
