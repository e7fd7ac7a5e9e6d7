package pods

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// retryTime is the pause before a log that has broken off is asked for again, unless its pod changes first.
	retryTime = 2 * time.Second
	// crashLines is how many of a crashed container's last lines are kept.
	crashLines = 3
)

// Crash is a container that has failed, and hasn't been ready since.
type Crash struct {
	// Reason is such as "exited with status 1".
	Reason string
	Lines  []string
}

type containerKey struct {
	pod  types.UID
	name string
}

func (c Container) key() containerKey { return containerKey{c.Pod.UID, c.Status.Name} }

// Follow reads each container's log as it grows, those of later pods and runs too, until ctx ends. It tells crashed
// of each crash, and with nil when that is over. Crashed is called from several goroutines.
func (l Logs) Follow(ctx context.Context, crashed func(Container, *Crash)) {
	var followers sync.WaitGroup
	defer followers.Wait()
	latest := map[containerKey]chan Container{}
	for {
		view := l.View()
		present := map[containerKey]chan Container{}
		for _, c := range l.containersIn(view) {
			updates := latest[c.key()]
			if updates == nil {
				updates = make(chan Container, 1)
				f := &follower{containerLog: containerLog{Logs: l}, crashed: crashed}
				followers.Go(func() { f.run(ctx, updates) })
			}
			delete(latest, c.key())
			present[c.key()] = updates
			select {
			case <-updates: // only the latest matters
			default:
			}
			updates <- c
		}
		for _, gone := range latest {
			close(gone)
		}
		latest = present
		select {
		case <-view.Changed:
		case <-ctx.Done():
			return
		}
	}
}

// follower follows one container.
type follower struct {
	containerLog
	crashed func(Container, *Crash)
	// told is the ID of the run whose failure was last told, and standing says that it hasn't been taken back.
	told     string
	standing bool
}

func (f *follower) run(ctx context.Context, updates <-chan Container) {
	var c Container
	var retry <-chan time.Time
	for {
		select {
		case update, present := <-updates:
			if !present {
				f.takeBack(c)
				return
			}
			c = update
		case <-retry:
		case <-ctx.Done():
			return
		}
		retry = nil
		if c.Status.State.Running != nil || c.Pod.DeletionTimestamp != nil {
			f.takeBack(c)
		}
		err := f.catchUp(ctx, c, true)
		if apierrors.IsForbidden(err) {
			f.warn(fmt.Sprintf("you may not read logs in namespace %s.", c.Pod.Namespace))
		} else if err != nil || c.Status.State.Running != nil {
			retry = time.After(retryTime)
		}
		f.tellOfCrash(ctx, c)
	}
}

func (f *follower) takeBack(c Container) {
	if f.standing {
		f.standing = false
		f.crashed(c, nil)
	}
}

func (f *follower) tellOfCrash(ctx context.Context, c Container) {
	failure := c.Failure()
	if failure == nil || failure.ContainerID == f.told {
		return
	}
	crash := &Crash{Reason: fmt.Sprintf("exited with status %d", failure.ExitCode)}
	if failure.Reason != "" && failure.Reason != "Error" {
		crash.Reason += " (" + failure.Reason + ")"
	}
	if !f.withheld {
		// They are read anew, since they may be older than Since. The crash is told without them too.
		options := corev1.PodLogOptions{TailLines: new(int64(crashLines)), Previous: c.Status.State.Waiting != nil}
		_ = f.cluster.readLog(ctx, c, options, func(line string) {
			if strings.TrimSpace(line) != "" {
				crash.Lines = append(crash.Lines, line)
			}
		})
	}
	f.told = failure.ContainerID
	f.standing = true
	f.crashed(c, crash)
}
