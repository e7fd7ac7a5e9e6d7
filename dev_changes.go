package deck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/watch"
	"github.com/getdeck/deck/internal/words"
)

const (
	// writerTimeout bounds the wait for a program that has a source's file open. Closing a file gives no event.
	writerTimeout = time.Minute
	writerPoll    = 50 * time.Millisecond
	// maxLooks bounds the wait for folders to stop appearing.
	maxLooks = 100
)

// changes finds out what has changed for a session, and hands to its syncer what needs no round.
type changes struct {
	*watch.Watcher
	session *session
	// snapshots holds each build's context at the latest look, and answered the one for which a round was last begun.
	snapshots, answered map[*build.Image]*build.Snapshot
	// unreadable holds the builds whose context couldn't be read at the latest look.
	unreadable map[*build.Image]bool
}

// settle returns when the change that has begun seems complete.
func (c *changes) settle(ctx context.Context) {
	c.AwaitQuiet(ctx, false)
	folders := []string{c.session.job.Dir}
	for _, image := range c.session.builder.Images() {
		folders = append(folders, image.Folder)
	}
	for ctx.Err() == nil && slices.ContainsFunc(folders, watch.GitIsBusy) {
		c.AwaitQuiet(ctx, true)
	}
}

// look returns the changes that call for a round, as paths.
func (c *changes) look(ctx context.Context) (reasons []string) {
	s := c.session
	earlier, wasUnreadable := c.snapshots, c.unreadable
	c.scanUntilStill(ctx)
	reasons = s.files.Changed()
	if len(reasons) > 0 {
		awaitWriters(ctx, reasons)
		s.outdated = true
		s.editedAt = time.Now()
	}
	for image, now := range c.snapshots {
		// After a failure, any save tries again, and with a build: what has failed may be a Job, which no sync reaches.
		triesAgain := s.failed.Load() && earlier[image] != nil && now.WasSavedSince(earlier[image])
		needsRound := wasUnreadable[image] || triesAgain || c.needsBuild(image, now)
		if needsRound {
			c.answered[image] = now
			reasons = append(reasons, changedPaths(image, earlier[image], now)...)
		}
	}
	maps.DeleteFunc(c.answered, func(image *build.Image, _ *build.Snapshot) bool { return c.snapshots[image] == nil })
	s.syncer.Wake()
	return reasons
}

func awaitWriters(ctx context.Context, paths []string) {
	// After the timeout the file is read as it is, and pruning has a check of its own.
	_ = wait.PollUntilContextTimeout(ctx, writerPoll, writerTimeout, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(paths, watch.IsBeingWritten), nil
	})
}

// needsBuild reports whether a snapshot calls for a round. It has the containers synced if that will do.
func (c *changes) needsBuild(image *build.Image, now *build.Snapshot) bool {
	// That round may be under way, or may have failed before it came to the build.
	if answered := c.answered[image]; answered != nil && !now.WasSavedSince(answered) {
		return false
	}
	delete(c.answered, image)
	change := image.Compare(now)
	if !change.Needed || change.Base == nil {
		return change.Needed
	}
	return c.session.builder.IsBase(image) || !c.session.syncer.Offer(image, change.Base, now)
}

// scanUntilStill scans and watches until there is no new folder, in which files may have appeared without an event.
func (c *changes) scanUntilStill(ctx context.Context) {
	for looks := 1; ctx.Err() == nil && looks < maxLooks; looks++ {
		before := c.snapshots
		c.scan()
		grown, err := c.watchAll()
		if err != nil {
			c.session.job.options.Warn(fmt.Sprintf("some edits will go unnoticed: %v.", err))
		}
		isSame := func(a, b *build.Snapshot) bool { return a.Digest == b.Digest }
		if !grown && (looks == 1 || maps.EqualFunc(before, c.snapshots, isSame)) {
			return
		}
		c.AwaitQuiet(ctx, looks > 1) // the second look has found more, so something is writing many files
	}
}

func (c *changes) scan() {
	c.snapshots = map[*build.Image]*build.Snapshot{}
	c.unreadable = map[*build.Image]bool{}
	for _, image := range c.session.builder.Images() {
		snapshot, err := image.Scan()
		if err == nil {
			c.snapshots[image] = snapshot
			continue
		}
		c.unreadable[image] = true
		// The next round tells of a context or a Dockerfile that has gone.
		if !errors.Is(err, fs.ErrNotExist) {
			c.session.job.options.Warn(fmt.Sprintf("the build of %s is held up: %v.", image.Image, err))
		}
	}
}

func (c *changes) watchAll() (grown bool, err error) {
	contexts := map[string][]*build.Snapshot{}
	var inContexts []string
	for _, image := range c.session.builder.Images() {
		for _, file := range image.IgnoreFiles() {
			c.session.files.Note(file)
		}
		// Of one that can't be read, what it last was shows where to watch for its mending.
		if snapshot := image.LatestScan(); snapshot != nil {
			contexts[image.Folder] = append(contexts[image.Folder], snapshot)
			inContexts = append(inContexts, snapshot.Folders...)
		}
	}
	folders, isSource := c.session.files.Interest()
	return c.Watch(append(folders, inContexts...), func(path string) bool {
		for folder, snapshots := range contexts {
			name, err := filepath.Rel(folder, path)
			counts := func(s *build.Snapshot) bool { return !s.Ignores(filepath.ToSlash(name)) }
			if err == nil && filepath.IsLocal(name) && slices.ContainsFunc(snapshots, counts) {
				return true
			}
		}
		return isSource(path)
	})
}

// changedPaths returns what differs in a context from an earlier snapshot, which may be nil, or else the context itself.
func changedPaths(image *build.Image, earlier, now *build.Snapshot) (paths []string) {
	if earlier != nil {
		for _, name := range now.ChangesSince(earlier) {
			paths = append(paths, filepath.Join(image.Folder, name))
		}
	}
	if len(paths) == 0 {
		return []string{image.Folder}
	}
	return paths
}

func describeChange(paths []string) string {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	const most = 2
	for i := range min(most, len(paths)) {
		paths[i] = relative(paths[i])
	}
	return "changed: " + words.Some(paths, most)
}

// relative shortens a path that is under the working folder.
func relative(path string) string {
	folder, _ := os.Getwd() // without it, the path stays as it is
	if name, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return path
}
