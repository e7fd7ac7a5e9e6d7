package filesync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/build"
	"github.com/getdeck/deck/internal/pods"
	"github.com/getdeck/deck/internal/words"
)

const (
	copyTimeout    = 2 * time.Minute
	commandTimeout = 10 * time.Minute
	// statusLag is how long a container that has ended may still be reported as running.
	statusLag = time.Second
	retries   = 2
)

// task is the sync of one container.
type task struct {
	target
	into  pods.Container
	state *container
	from  *build.Snapshot
}

func (s *Syncer) sync(ctx context.Context, t task) {
	began := time.Now()
	w, _ := plan(t.image.Sync, t.from, t.wanted) // both differ from the base only where a rule applies
	// While it is busy, nothing else touches the state.
	unfinished := slices.DeleteFunc(slices.Clone(t.state.unfinished), w.runs)
	copying, cancel := context.WithTimeout(ctx, copyTimeout)
	err := copyInto(copying, s.Cluster, t.into, t.image.Folder, w)
	cancel()
	if err == nil {
		s.Info(fmt.Sprintf("synced %s into %s in %.2fs", words.Count(w.changed, "file"), t.into, time.Since(began).Seconds()))
		unfinished = s.runCommands(ctx, t.into, append(unfinished, w.commands...))
		if len(unfinished) == 0 && len(t.state.unfinished) > 0 {
			s.Failed(t.into, nil)
		}
	}
	mayHaveEnded := err != nil && !errors.Is(err, errOutdated) && !isLasting(err)
	if mayHaveEnded {
		select {
		case <-time.After(statusLag):
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	t.state.busy = false
	switch {
	case err == nil:
		*t.state = container{Container: t.into, has: t.wanted, unfinished: unfinished}
		s.Wake()
	case mayHaveEnded && t.state.failures < retries:
		t.state.failures++
		s.Wake()
	case errors.Is(err, errOutdated):
		if latest := s.targets[t.image.Image]; latest != nil && latest.wanted != t.wanted {
			s.Wake()
		}
	default:
		s.giveUp(t, err)
	}
}

// runCommands stops at one that fails, and returns it with the rest. That is a mistake in the edit, which a build wouldn't mend.
func (s *Syncer) runCommands(ctx context.Context, c pods.Container, commands [][]string) (unfinished [][]string) {
	for i, command := range commands {
		running, cancel := context.WithTimeoutCause(ctx, commandTimeout, errors.New("it hasn't ended after "+words.Duration(commandTimeout)))
		err := s.Cluster.Execute(running, c, nil, command...)
		cancel()
		if err != nil && ctx.Err() == nil {
			s.Failed(c, &pods.Crash{Reason: fmt.Sprintf("has failed to run %q", strings.Join(command, " ")), Lines: lastLines(err, 3)})
			s.Info(err.Error())
		}
		if err != nil {
			return commands[i:]
		}
	}
	return nil
}

func lastLines(err error, count int) []string {
	lines := strings.Split(err.Error(), "\n    ")
	return lines[max(0, len(lines)-count):]
}

// giveUp has an image built in place of its sync. It must be called with the mutex held.
func (s *Syncer) giveUp(t task, err error) {
	if latest := s.targets[t.image.Image]; latest == nil || latest.base != t.base {
		return // another container has failed first
	}
	delete(s.targets, t.image.Image)
	if isLatest := t.image.SetSynced(t.base, nil); isLatest {
		s.noteFailure(t.image, t.base, fmt.Errorf("in %s, %w", t.into, err))
		s.Rebuild()
	}
}

func (s *Syncer) noteFailure(image *build.Image, base *build.Result, err error) {
	_, warned := s.failedTags[image.Image]
	s.failedTags[image.Image] = base.Tag
	if warned {
		return
	}
	reason, _, _ := strings.Cut(err.Error(), "\n")
	if lacksCommand(err) {
		reason = "its container lacks tar or rm"
	}
	s.Warn(fmt.Sprintf("files can't be synced into %s, so it is rebuilt instead: %s", image.Image, words.Sentence(reason)))
}
