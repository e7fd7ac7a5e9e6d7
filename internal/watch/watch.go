// Package watch notices changes to files. An event of the system is only a hint to look again: what has changed is
// found by comparing, so no editor's way of saving and no lost event can hide an edit.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/getdeck/deck/internal/wake"
)

const (
	// shortQuiet ends the few events of one save, and longQuiet a burst of more than fewEvents.
	shortQuiet = 25 * time.Millisecond
	longQuiet  = 500 * time.Millisecond
	fewEvents  = 20
	// These two keep files that are written all the time from holding everything else up.
	longestBurst   = time.Minute
	longestTrickle = 2 * time.Second
)

// scratch matches the files that Vim, Emacs, JetBrains, Kate, GNOME's editors and the Finder leave beside the real ones.
var scratch = regexp.MustCompile(`~$|^\..*\.(sw[a-px]|kate-swp)$|^4913$|^\.#|^#.*#$|___jb_(tmp|old|bak)___$|^\.goutputstream-|^\.DS_Store$`)

// IsScratch reports whether a file's name is one that editors use for their own ends.
func IsScratch(name string) bool { return scratch.MatchString(name) }

// Watcher watches a set of folders. One goroutine uses it.
type Watcher struct {
	system *fsnotify.Watcher
	// folders holds what each watched path led to when its watch began.
	folders map[string]fs.FileInfo
	matters atomic.Pointer[func(path string) bool]
	// events has a value if something has happened, and touched holds the first few paths to which it has.
	events  wake.Signal
	mutex   sync.Mutex
	touched map[string]bool
}

// New returns a watcher of no folder. The caller closes it.
func New() (*Watcher, error) {
	system, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, explainLimit(err)
	}
	w := &Watcher{system: system, folders: map[string]fs.FileInfo{}, events: wake.New(), touched: map[string]bool{}}
	go w.receive()
	return w, nil
}

// Close ends all watches.
func (w *Watcher) Close() { _ = w.system.Close() }

func (w *Watcher) receive() {
	for {
		select {
		case event, open := <-w.system.Events:
			if !open {
				return
			}
			if matters := w.matters.Load(); matters != nil && (*matters)(event.Name) {
				w.note(event.Name)
			}
		case _, open := <-w.system.Errors:
			if !open {
				return
			}
			w.note("") // events were lost
		}
	}
}

func (w *Watcher) note(path string) {
	w.mutex.Lock()
	if len(w.touched) <= fewEvents {
		w.touched[path] = true
	}
	w.mutex.Unlock()
	w.events.Send()
}

// Watch sets the folders to watch, and which paths in them matter. It reports whether one of them is new, in which
// case the caller has to look again: what happened there before gave no event. Its error is of the first that fails.
func (w *Watcher) Watch(folders []string, matters func(path string) bool) (grown bool, err error) {
	w.matters.Store(&matters)
	wanted := map[string]fs.FileInfo{}
	for _, folder := range folders {
		if info, err := os.Stat(folder); err == nil {
			wanted[folder] = info
		}
	}
	active := map[string]bool{}
	for _, folder := range w.system.WatchList() {
		// A watch follows a folder that is moved, and another may have its name by now.
		active[folder] = os.SameFile(wanted[folder], w.folders[folder])
		if !active[folder] {
			_ = w.system.Remove(folder) // it may have ended by itself
		}
	}
	w.folders = wanted
	for _, folder := range slices.Sorted(maps.Keys(wanted)) {
		if active[folder] {
			continue
		}
		switch failure := w.system.Add(folder); {
		case failure == nil || errors.Is(failure, fs.ErrNotExist):
			grown = true
		case err == nil:
			err = fmt.Errorf("can't watch %s: %w", folder, explainLimit(failure))
		}
	}
	return grown, err
}

func explainLimit(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		return errors.New("the system's limit on watches is reached. List large folders in .dockerignore, or raise the limit: fs.inotify.max_user_watches and max_user_instances on Linux, ulimit -n on macOS")
	}
	return err
}

// Events has a value when something that matters may have changed.
func (w *Watcher) Events() <-chan struct{} { return w.events }

// AwaitQuiet returns when events have stopped. It waits longer after many, and if the caller knows of a burst.
func (w *Watcher) AwaitQuiet(ctx context.Context, burst bool) {
	for began := time.Now(); ctx.Err() == nil; {
		w.mutex.Lock()
		burst = burst || len(w.touched) > fewEvents
		w.mutex.Unlock()
		quiet, longest := shortQuiet, longestTrickle
		if burst {
			quiet, longest = longQuiet, longestBurst
		}
		goesOn := time.Since(began) <= longest && w.awaitEvent(ctx, quiet)
		if !goesOn {
			break
		}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	clear(w.touched)
}

func (w *Watcher) awaitEvent(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-w.events:
		return true
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return false
}

// GitIsBusy reports whether git has just locked the work tree that a folder is in, as it does while it checks files
// out. An older lock is left over, or waits for a commit's message.
func GitIsBusy(folder string) bool {
	const youngLock = 10 * time.Second
	for ; filepath.Dir(folder) != folder; folder = filepath.Dir(folder) {
		if lock, err := os.Stat(filepath.Join(folder, ".git", "index.lock")); err == nil {
			return time.Since(lock.ModTime()) < youngLock
		}
	}
	return false
}
