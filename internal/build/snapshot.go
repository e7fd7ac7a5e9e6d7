package build

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// racyAge is how long after a write a file's time may not move for another one. FAT counts in steps of two seconds.
const racyAge = 2 * time.Second

// Snapshot is what a build's context held at one moment. It never changes.
type Snapshot struct {
	// Files maps each path in the context that counts, with slashes, to what is there. It holds folders too.
	Files map[string]File
	// Folders lists every folder that was looked into, as absolute paths.
	Folders []string
	// Recipe stands for the Dockerfile and the rules of .dockerignore.
	Recipe [sha256.Size]byte
	// Digest stands for Recipe and Files.
	Digest [sha256.Size]byte
	// Modified is the latest time of a file.
	Modified time.Time

	dockerfile []byte
	ignore     *ignore
	taken      time.Time
	stats      map[string]fs.FileInfo
}

// File is a file, a folder or a link.
type File struct {
	Mode fs.FileMode
	// Sum is of a file's content, or of a link's target.
	Sum [sha256.Size]byte
}

// Ignores reports whether a path in the context, with slashes, is of no account.
func (s *Snapshot) Ignores(name string) bool {
	ignored, mayHoldMore := s.ignore.judge(name)
	return ignored && !mayHoldMore
}

// WasSavedSince reports whether a file has changed, or has been saved as it was.
func (s *Snapshot) WasSavedSince(earlier *Snapshot) bool {
	return s.Digest != earlier.Digest || !s.Modified.Equal(earlier.Modified)
}

// ChangesSince returns the paths at which two snapshots differ, with each folder before what it holds.
func (s *Snapshot) ChangesSince(earlier *Snapshot) (changed []string) {
	for name, file := range s.Files {
		if old, existed := earlier.Files[name]; !existed || old != file {
			changed = append(changed, name)
		}
	}
	for name := range earlier.Files {
		if _, exists := s.Files[name]; !exists {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// scan reads a context. It takes the sums of files that look the same from an earlier snapshot, which may be nil.
func scan(spec Spec, earlier *Snapshot) (*Snapshot, error) {
	s := &Snapshot{Files: map[string]File{}, stats: map[string]fs.FileInfo{}, taken: time.Now()}
	var err error
	s.dockerfile, err = os.ReadFile(spec.DockerfilePath)
	if err != nil {
		return nil, err
	}
	s.ignore, err = readIgnore(spec)
	if err != nil {
		return nil, err
	}
	s.Recipe = sha256.Sum256(fmt.Appendf(nil, "%q %q", s.dockerfile, s.ignore.patterns))

	err = filepath.WalkDir(spec.Folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = s.visit(spec.Folder, path, entry, earlier)
		}
		if errors.Is(err, fs.ErrNotExist) && path != spec.Folder {
			return nil // it was deleted during the walk
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	sum.Write(s.Recipe[:])
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		file := s.Files[name]
		fmt.Fprintf(sum, "%s\x00%o\x00%s", name, uint32(file.Mode), file.Sum[:])
	}
	sum.Sum(s.Digest[:0])
	return s, nil
}

func (s *Snapshot) visit(root, path string, entry fs.DirEntry, earlier *Snapshot) error {
	name, err := filepath.Rel(root, path)
	if err != nil {
		return err
	}
	name = filepath.ToSlash(name)
	ignored, mayHoldMore := s.ignore.judge(name)
	if entry.IsDir() && ignored && !mayHoldMore {
		return filepath.SkipDir
	}
	if entry.IsDir() {
		s.Folders = append(s.Folders, path)
	}
	if ignored || name == "." {
		return nil
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	file := File{Mode: info.Mode()}
	switch {
	case info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		target, err = os.Readlink(path)
		file.Sum = sha256.Sum256([]byte(target))
	case !info.Mode().IsRegular():
		return nil // Docker leaves sockets out, and a pipe has no content
	case earlier.stillHolds(name, info):
		file.Sum = earlier.Files[name].Sum
	default:
		file.Sum, err = sumOf(path)
	}
	if err != nil {
		return err
	}
	s.Files[name] = file
	s.stats[name] = info
	if !info.IsDir() && info.ModTime().After(s.Modified) {
		s.Modified = info.ModTime()
	}
	return nil
}

// stillHolds reports whether a file needn't be read again. The snapshot may be nil.
func (s *Snapshot) stillHolds(name string, now fs.FileInfo) bool {
	if s == nil || s.stats[name] == nil {
		return false
	}
	then := s.stats[name]
	same := os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
	return same && s.taken.Sub(then.ModTime()) > racyAge
}

func sumOf(path string) (sum [sha256.Size]byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return sum, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	hash.Sum(sum[:0])
	return sum, err
}
