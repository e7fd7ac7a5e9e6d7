// Package worker does work that may never end, such as rendering a chart, in a child process of the same program.
// Go can neither stop a goroutine nor recover from a full memory or stack, but it can kill a process.
package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/getdeck/deck/internal/words"
)

// questionCost is the most that one question counts against the time. A slow server isn't the work's fault, and yet
// a loop of questions must end.
const questionCost = 50 * time.Millisecond

// Ask gets the work something that only the parent can reach, such as an object of the cluster.
type Ask func(question string) ([]byte, error)

// Task is one kind of work. In and Out are sent as gobs. Its package must call Serve from an init function.
type Task[In, Out any] struct {
	// Name tells the tasks apart, and shows in a list of processes.
	Name string
	// Time and Memory, in bytes, are the limits of one call.
	Time   time.Duration
	Memory int64
	// Do runs in the child, for one call at a time. Of its error only the text comes back, unless it is a LimitError.
	Do func(In, Ask) (Out, error)

	pool pool
}

// LimitError says that the work was stopped. It completes a sentence about that work.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// order goes to the child. It is an input, or the answer to a question.
type order[In any] struct {
	Input   In
	Answer  []byte
	Failure string
}

// reply comes from the child. It is a question, or the end of the work.
type reply[Out any] struct {
	Asks     bool
	Question string
	Output   Out
	Failure  string
	Limit    LimitError
}

// Call does the work, which has stopped by the time that it returns. The source's timeout applies if it isn't zero and
// is below the task's limit. Waiting for a free process doesn't count against either.
func (t *Task[In, Out]) Call(ctx context.Context, input In, timeout time.Duration, answer Ask) (output Out, err error) {
	defer Keep()()
	p, err := t.pool.take(ctx, t.Name)
	if err != nil {
		return output, err
	}
	left, late := t.Time, LimitError("takes longer than the limit of "+words.Duration(t.Time))
	if timeout > 0 && timeout < t.Time {
		left, late = timeout, LimitError("takes longer than the source's timeout of "+words.Duration(timeout))
	}
	next := order[In]{Input: input}
	for {
		began := time.Now()
		got, err := t.exchange(ctx, p, next, left, late)
		if err != nil {
			t.pool.discard(p)
			return output, err
		}
		if !got.Asks {
			t.pool.put(p)
			return got.Output, got.err()
		}
		asked := time.Now()
		data, err := answer(got.Question)
		next = order[In]{Answer: data, Failure: textOf(err)}
		left -= asked.Sub(began) + min(time.Since(asked), questionCost)
	}
}

// exchange sends one order and awaits its reply. After an error the process is of no more use.
func (t *Task[In, Out]) exchange(ctx context.Context, p *process, o order[In], limit time.Duration, late error) (got reply[Out], err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	spare := context.AfterFunc(ctx, p.kill)
	if err = p.orders.Encode(o); err == nil {
		err = p.replies.Decode(&got)
	}
	killed := !spare()
	switch {
	case killed:
		return got, context.Cause(ctx)
	case err != nil:
		return got, p.causeOfDeath(t.Memory)
	}
	return got, nil
}

func (r reply[Out]) err() error {
	if r.Limit != "" {
		return r.Limit
	}
	return errorOf(r.Failure)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func errorOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

// keepers counts those for whom idle processes are kept, in the pools of all tasks.
var keepers struct {
	sync.Mutex
	count int
	pools []*pool
}

// Keep has processes reused until release is called, since starting one takes longer than most work. The last release
// ends them all.
func Keep() (release func()) {
	keepers.Lock()
	defer keepers.Unlock()
	keepers.count++
	return func() {
		keepers.Lock()
		defer keepers.Unlock()
		keepers.count--
		if keepers.count == 0 {
			for _, pool := range keepers.pools {
				pool.drain()
			}
		}
	}
}
