// Package home says where deck keeps its files, and writes and locks them safely.
package home

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
)

// Path returns a path in $DECK_HOME, which defaults to ~/.deck.
func Path(elements ...string) string {
	root := os.Getenv("DECK_HOME")
	if root == "" {
		root = filepath.Join(shared(), "home")
		if user, err := os.UserHomeDir(); err == nil {
			root = filepath.Join(user, ".deck")
		}
	}
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return filepath.Join(append([]string{root}, elements...)...)
}

// shared is a folder for all of this user's runs, whatever their home: they share one Docker and one set of ports.
func shared() string {
	return filepath.Join(os.TempDir(), "deck-"+strconv.Itoa(os.Getuid()))
}

// Expand replaces a leading ~ with the user's home folder.
func Expand(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, `~\`) {
		return path
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return filepath.Join(user, path[1:])
}

// Resolve follows the links in as much of a path as exists.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return path
}

// WriteFile replaces a file in one step, making its folder if needed. It writes through a symbolic link.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// An existing file hands its mode on, and a private file must not inherit a loose one.
	if info, err := os.Stat(path); err == nil && mode == 0o600 && info.Mode().Perm() != mode {
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
	}
	return maybe.WriteFile(path, data, mode)
}

const partialMark = ".partial-"

// IsPartial reports whether a file's name is one that WritePrivate uses until it is done.
func IsPartial(name string) bool {
	return strings.HasPrefix(name, ".") && strings.Contains(name, partialMark)
}

// WritePrivate is WriteFile with mode 0600, for content that is too large to hold. If write fails, nothing is left.
func WritePrivate(path string, write func(io.Writer) error) error {
	path = Resolve(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+partialMark)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 1<<20)
	if err := write(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// TryLock takes the named machine-wide lock if it is free, and returns nil if it isn't.
// The system drops the lock when the process ends, so none is ever stale.
func TryLock(name string) (unlock func(), err error) { return tryLock(name, (*flock.Flock).TryLock) }

func tryLock(name string, try func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	if err := os.MkdirAll(shared(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(shared(), name+".lock"))
	if held, err := try(lock); !held {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// Lock waits for the named lock until ctx ends. It calls busy once if it has to wait.
func Lock(ctx context.Context, name string, busy func()) (unlock func(), err error) {
	return awaitLock(ctx, name, (*flock.Flock).TryLock, busy)
}

// LockShared is Lock for those who needn't keep each other out, but only whoever calls Lock.
func LockShared(ctx context.Context, name string) (unlock func(), err error) {
	return awaitLock(ctx, name, (*flock.Flock).TryRLock, nil)
}

func awaitLock(ctx context.Context, name string, try func(*flock.Flock) (bool, error), busy func()) (unlock func(), err error) {
	// A blocking file lock can't be cancelled.
	retry := time.NewTicker(25 * time.Millisecond)
	defer retry.Stop()
	for {
		if unlock, err := tryLock(name, try); unlock != nil || err != nil {
			return unlock, err
		}
		if busy != nil {
			busy()
			busy = nil
		}
		select {
		case <-retry.C:
		case <-ctx.Done():
			return nil, fmt.Errorf("another deck process still holds the lock on %s: %w", name, ctx.Err())
		}
	}
}
