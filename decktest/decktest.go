// Package decktest gives a Go test a real Kubernetes environment of its own, from a Deckfile.
package decktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/describe"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/words"
)

const (
	// ttl lets deck gc remove what a test that was killed has left.
	ttl = 6 * time.Hour
	// cleanUpTime is kept back from go test's -timeout, which runs no clean-up when it strikes.
	cleanUpTime = 30 * time.Second
	// lockTimeout leaves the tests ahead the time for several installs.
	lockTimeout = 30 * time.Minute
	// longestPrefix keeps an instance's name short enough to stay readable in a cluster's.
	longestPrefix = 12
)

// Get brings a deck up as [deck.Get] does, and returns when it is ready. It is safe under t.Parallel.
//
// The environment is a new instance, with a cluster and ports of its own, or with Options.Context a namespace of its
// own. It stays out of the user's kubeconfig, and is deleted with its data when the test ends. Options.Instance, if
// set, begins its name, and Environment.Instance has all of it.
//
// If the deck doesn't come up, the test ends with the diagnosis. If the test fails later, the state of each source
// is logged before the environment goes. Events for which the options have no callback go to the test's log.
func Get(t testing.TB, options deck.Options) *deck.Environment {
	t.Helper()
	options.Instance = instanceName(cmp.Or(options.Instance, strings.TrimPrefix(t.Name(), "Test")))
	options.Wait = true
	options.LeaveKubeconfig = true
	options.DeleteClaims = true
	options.TTL = cmp.Or(options.TTL, ttl)
	log := &testLog{t: t}
	t.Cleanup(log.close)
	log.listen(&options)

	ctx, cancel := beforeTimeout(t)
	defer cancel()
	unlock, err := lockContext(ctx, options, home.LockShared)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock() // also if a callback ends the test
	env, err := deck.Get(ctx, options)
	timedOut := ctx.Err() != nil
	t.Cleanup(func() {
		// The test's own context has ended by now. Each step has a deadline of its own.
		ctx := context.WithoutCancel(t.Context())
		if timedOut && env.Config != nil || err == nil && t.Failed() {
			logStatus(ctx, t, options)
		}
		if err := deleteAlone(ctx, env, options); err != nil {
			t.Errorf("the environment %s can't be deleted: %v", options.Instance, err)
		}
	})
	if err != nil && timedOut {
		t.Fatal("the deck wasn't ready within go test's -timeout")
	} else if err != nil {
		t.Fatal(words.Printable(err.Error()))
	}
	return env
}

func deleteAlone(ctx context.Context, env *deck.Environment, options deck.Options) error {
	unlock, err := lockContext(ctx, options, func(ctx context.Context, name string) (func(), error) { return home.Lock(ctx, name, nil) })
	if err != nil {
		return err
	}
	defer unlock()
	return env.Delete(ctx)
}

// lockContext takes the lock of a cluster that tests may share. Instances there have some objects in common. Two
// removals at once would each leave those to the other, and an install could record one just as it is being deleted.
// So a removal mustn't overlap with either, in any of the processes of go test.
func lockContext(ctx context.Context, options deck.Options, lock func(context.Context, string) (func(), error)) (unlock func(), err error) {
	// Without either, nothing is installed into a cluster that deck only connects to.
	if options.Context == "" && options.Confirm == nil {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	return lock(ctx, fmt.Sprintf("decktest-%.8x", sha256.Sum256([]byte(options.Context))))
}

func instanceName(prefix string) string {
	slug := words.Slug(prefix)
	slug = strings.Trim(slug[:min(len(slug), longestPrefix)], "-")
	return cmp.Or(slug, "test") + "-" + strings.ToLower(rand.Text()[:6])
}

// beforeTimeout returns a context that ends while there is still time to say why and to clean up.
func beforeTimeout(t testing.TB) (context.Context, context.CancelFunc) {
	if timed, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, set := timed.Deadline(); set {
			return context.WithDeadline(t.Context(), deadline.Add(-min(cleanUpTime, time.Until(deadline)/4)))
		}
	}
	return context.WithCancel(t.Context())
}

func logStatus(ctx context.Context, t testing.TB, options deck.Options) {
	now, err := deck.Status(ctx, options)
	if err != nil {
		t.Logf("the deck's state can't be read: %v", err)
		return
	}
	t.Logf("deck %q when the test ended:\n%s", now.Deck, words.Printable(describe.Statuses(now.Sources)))
}

// testLog passes events on until the test has ended, after which a log line would make it panic.
type testLog struct {
	t      testing.TB
	mutex  sync.Mutex
	closed bool
}

func (l *testLog) listen(options *deck.Options) {
	if options.Info == nil {
		options.Info = l.write
	}
	if options.Warn == nil {
		options.Warn = func(message string) { l.write("warning: " + message) }
	}
	if options.Progress != nil {
		return
	}
	states := map[string]installer.State{}
	options.Progress = func(s installer.SourceStatus) {
		if s.State != installer.Pending && s.State != states[s.Name] {
			l.write(fmt.Sprintf("%s: %s", s.Name, s.State))
		}
		states[s.Name] = s.State
	}
}

func (l *testLog) write(line string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.closed {
		_, _ = fmt.Fprintln(l.t.Output(), "deck: "+words.Printable(line))
	}
}

func (l *testLog) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closed = true
}
