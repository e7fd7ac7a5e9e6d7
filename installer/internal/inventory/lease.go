package inventory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/getdeck/deck/installer/internal/kube"
)

const (
	// leaseLife is how long a holder may be silent before another run takes its place.
	leaseLife     = 20 * time.Second
	renewInterval = 5 * time.Second
	// deleteTimeout leaves a busy server time to delete a lease. A run that is interrupted waits only interruptedWait for that.
	deleteTimeout   = 10 * time.Second
	interruptedWait = time.Second
	// runAnnotation tells two runs in one process apart.
	runAnnotation = "deck.getdeck.dev/run"
)

var (
	// ErrBusy says that another run still holds the deck.
	ErrBusy = errors.New("another deck is working on this deck")
	// ErrLost says that another run has taken the deck over.
	ErrLost = errors.New("this run has lost its lock on the deck, and has stopped")
)

func lostBecause(reason string) error {
	return fmt.Errorf("%w: %s. Run the same command again if you still want it", ErrLost, reason)
}

// Lease is one run's lock on a deck. It is safe for concurrent use.
type Lease struct {
	name, holder, run string
	// stopRun is called when the lease is lost.
	stopRun func()
	leases  coordinationclient.LeaseInterface

	// renewing is a mutex that a waiter can give up on. It guards version and uid.
	renewing chan struct{}
	version  string
	// uid makes an update fail on a lease that has been deleted, which it would otherwise make anew.
	uid types.UID

	mutex sync.Mutex
	// held is false before the lease is taken, and from when it is given up.
	held bool
	// trusted is how long after confirmed the lease is sure to be this run's.
	confirmed time.Time
	trusted   time.Duration
	lost      error
}

// NewLease returns a lease that isn't held yet. If it is ever lost, it calls stopRun.
func NewLease(name string, stopRun func()) *Lease {
	return &Lease{name: name, holder: thisProcess(), run: rand.Text(), stopRun: stopRun, renewing: make(chan struct{}, 1)}
}

// Take takes the lease, waiting for up to timeout, and holds it until release is called.
// It tells waiting who the holder is, once.
func (l *Lease) Take(ctx context.Context, config *rest.Config, namespace string, timeout time.Duration, waiting func(holder string)) (release func(), err error) {
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	l.leases = client.Leases(namespace)
	ctx = unguarded(ctx)
	liveRuns.Store(l.run, true)
	if err := l.awaitTurn(ctx, timeout, waiting); err != nil {
		l.giveUp(ctx) // a write that failed or was cut short may have got through
		liveRuns.Delete(l.run)
		return nil, err
	}
	l.setHeld(true)
	keeping, stop := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	taken := l.version
	keeper.Go(func() { l.keep(keeping, taken) })
	return func() {
		stop()
		keeper.Wait()
		l.giveUp(ctx)
		liveRuns.Delete(l.run)
	}, nil
}

func (l *Lease) awaitTurn(ctx context.Context, timeout time.Duration, waiting func(holder string)) error {
	// Silence is timed here, so that the holder's clock needn't be right. A holder's death is no event to watch for.
	holder, lastHeard := "", time.Now()
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		old, err := l.leases.Get(ctx, l.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			old = &coordinationv1.Lease{}
		} else if err != nil {
			return false, err
		}
		if old.ResourceVersion != l.version {
			l.version = old.ResourceVersion
			l.uid = old.UID
			lastHeard = time.Now()
		}
		if held := old.Spec.HolderIdentity; held != nil && !isDead(*held, old.Annotations[runAnnotation]) && !l.isMine(old) {
			if holder != *held {
				holder = *held
				waiting(describe(holder))
			}
			if time.Since(lastHeard) < leaseLife {
				return false, nil
			}
		}
		if err = l.write(ctx); apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
			return false, nil
		}
		return err == nil, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%w: %s. Wait for it to end, or stop it", ErrBusy, describe(holder))
	}
	return err
}

func (l *Lease) isMine(stored *coordinationv1.Lease) bool {
	holder := stored.Spec.HolderIdentity
	return holder != nil && *holder == l.holder && stored.Annotations[runAnnotation] == l.run
}

// write puts this run's name on the lease, unless that has changed since it was last seen.
func (l *Lease) write(ctx context.Context) (err error) {
	began := time.Now()
	next := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: l.name, ResourceVersion: l.version, Labels: map[string]string{Label: l.name}, Annotations: map[string]string{runAnnotation: l.run},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &l.holder, LeaseDurationSeconds: new(int32(leaseLife.Seconds())), RenewTime: new(metav1.NewMicroTime(began))},
	}
	if l.version == "" {
		next, err = l.leases.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next.UID = l.uid
		next, err = l.leases.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	l.version = next.ResourceVersion
	l.uid = next.UID
	l.trust(began, leaseLife-renewInterval) // the rest is for a write that is on its way
	return nil
}

// keep renews the lease until ctx ends. Its watch only brings bad news sooner, so it isn't missed if it fails.
func (l *Lease) keep(ctx context.Context, version string) {
	var changes <-chan watch.Event
	if watcher, err := l.leases.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + l.name, ResourceVersion: version}); err == nil {
		defer watcher.Stop()
		changes = watcher.ResultChan()
	}
	ticker := time.NewTicker(renewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = l.renew(ctx, true) // one that fails is made up for by the next, or by the next write
		case change, open := <-changes:
			stored, isLease := change.Object.(*coordinationv1.Lease)
			switch {
			case !open:
				changes = nil
			case change.Type == watch.Deleted:
				l.lose(nil)
			case isLease && !l.isMine(stored):
				l.lose(stored)
			}
		}
	}
}

// giveUp deletes the lease. One that stays behind holds the next run up for leaseLife, unless this process has ended.
// Once ctx has ended, it waits only briefly, and the delete goes on behind it for the sake of a process that lives on.
func (l *Lease) giveUp(ctx context.Context) {
	deleting, finish := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	go func() {
		defer finish()
		// A renewal that was cut short may still land between the read and the delete.
		_ = retry.OnError(retry.DefaultBackoff, mayPass, func() error { return l.deleteIfMine(deleting) })
	}()
	select {
	case <-deleting.Done():
		return
	case <-ctx.Done():
	}
	select {
	case <-deleting.Done():
	case <-time.After(interruptedWait):
	}
}

func mayPass(err error) bool {
	cause := kube.Classify(err).Cause
	return cause == kube.Unavailable || cause == kube.WebhookDown
}

func (l *Lease) deleteIfMine(ctx context.Context) error {
	stored, err := l.leases.Get(ctx, l.name, metav1.GetOptions{})
	if err != nil || !l.isMine(stored) {
		return err
	}
	return l.leases.Delete(ctx, l.name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &stored.ResourceVersion}})
}
