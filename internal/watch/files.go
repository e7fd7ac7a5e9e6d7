package watch

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/getdeck/deck/internal/home"
)

// Files remembers how some files and folders looked when they were read. It is safe for concurrent use.
type Files struct {
	mutex sync.Mutex
	looks map[string]look
}

// look is a file's size and time with where it really is, or the names in a folder. It is zero for what is missing.
type look struct {
	text           string
	isDir, isEmpty bool
}

func lookAt(path string) look {
	info, err := os.Stat(path)
	if err != nil {
		return look{}
	}
	if !info.IsDir() {
		return look{text: fmt.Sprint(home.Resolve(path), info.Size(), info.Mode(), info.ModTime().UnixNano()), isEmpty: info.Size() == 0}
	}
	entries, _ := os.ReadDir(path) // whoever reads it reports that
	var names []string
	for _, entry := range entries {
		if !IsScratch(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return look{text: fmt.Sprintf("%q", names), isDir: true}
}

// Note remembers a path as it is now, unless it has been noted before. It must be called before the path is read.
func (f *Files) Note(path string) {
	path, _ = filepath.Abs(path) // it fails only without a working folder, in which nothing can be read either
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.looks == nil {
		f.looks = map[string]look{}
	}
	if _, noted := f.looks[path]; !noted {
		f.looks[path] = lookAt(path)
	}
}

func (f *Files) all() map[string]look {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return maps.Clone(f.looks)
}

// Changed returns the paths that no longer look as they did, in order.
func (f *Files) Changed() (paths []string) {
	for path, then := range f.all() {
		if lookAt(path) != then {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// BeingWritten returns the files that some program has open for writing.
func (f *Files) BeingWritten() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.all())), func(path string) bool { return !IsBeingWritten(path) })
}

// EmptiedSince returns the files that were read empty, and had content in an earlier reading.
func (f *Files) EmptiedSince(earlier *Files) (paths []string) {
	before := earlier.all()
	for path, now := range f.all() {
		if then := before[path]; now.isEmpty && then != (look{}) && !then.isEmpty {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Interest returns the folders in which a change of the paths shows, and which paths in those may be one.
func (f *Files) Interest() (folders []string, matters func(path string) bool) {
	paths, listed := map[string]bool{}, map[string]bool{}
	for path, then := range f.all() {
		// Where it is a link, both the link and its target may change.
		for _, path := range []string{filepath.Join(home.Resolve(filepath.Dir(path)), filepath.Base(path)), home.Resolve(path)} {
			if then.isDir {
				listed[home.Resolve(path)] = true
			}
			// One that is missing is seen to appear from the nearest folder above it.
			for exists := false; !exists && filepath.Dir(path) != path; {
				paths[path] = true
				path = filepath.Dir(path)
				_, err := os.Stat(path)
				exists = err == nil
			}
			paths[path] = true
			folders = append(folders, path)
		}
	}
	matters = func(path string) bool {
		return paths[path] || listed[filepath.Dir(path)] && !IsScratch(filepath.Base(path))
	}
	return slices.AppendSeq(folders, maps.Keys(listed)), matters
}
