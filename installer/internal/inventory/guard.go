package inventory

import (
	"context"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// glance is how long a lease is trusted that could be read, but not renewed.
const glance = time.Second

// Guard returns a config that sends a write only while the lease, once taken, is sure to be this run's.
func (l *Lease) Guard(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guard{l, next} })
	return config
}

type guard struct {
	lease *Lease
	next  http.RoundTripper
}

type unguardedKey struct{}

// unguarded is for the requests that keep the lease itself.
func unguarded(ctx context.Context) context.Context {
	return context.WithValue(ctx, unguardedKey{}, true)
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.Context().Value(unguardedKey{}) != nil {
		return g.next.RoundTrip(request)
	}
	if err := g.lease.Check(request.Context()); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return g.next.RoundTrip(request)
}

// Check returns nil if the run may write. If the lease may have run out, it first asks the cluster.
func (l *Lease) Check(ctx context.Context) error {
	if l.isSure() {
		return l.Err()
	}
	return l.renew(unguarded(ctx), false)
}

// Err returns why the lease is lost, or nil.
func (l *Lease) Err() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.lost
}

// Abandon is for a run whose last write deletes the lease's namespace. It fails unless that write may be sent.
func (l *Lease) Abandon(ctx context.Context) error {
	if err := l.Check(ctx); err != nil {
		return err
	}
	l.setHeld(false)
	return nil
}

// isSure reports whether there is no need to ask the cluster.
func (l *Lease) isSure() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.held || l.lost != nil || age(l.confirmed, time.Now()) < l.trusted
}

// age goes by both clocks: the monotonic one stands still while the machine sleeps, and the other can be set back.
func age(then, now time.Time) time.Duration {
	return max(now.Sub(then), now.Round(0).Sub(then.Round(0)))
}

// renew fails if the lease is lost, or the cluster can't say. A renewal that is late still shows that nobody has
// held the lease since, as it is conditional on the one before.
func (l *Lease) renew(ctx context.Context, evenIfSure bool) error {
	select {
	case l.renewing <- struct{}{}:
		defer func() { <-l.renewing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.Err() != nil || !evenIfSure && l.isSure() {
		return l.Err()
	}
	writing, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	if err := l.write(writing); err == nil {
		return nil
	}
	// The answer to an earlier renewal may have gone astray, or a webhook that this run is to mend may be in the way.
	reading, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	began := time.Now()
	stored, err := l.leases.Get(reading, l.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		l.lose(nil)
	case err != nil:
		return err
	case !l.isMine(stored):
		l.lose(stored)
	default:
		l.version = stored.ResourceVersion
		l.trust(began, glance)
	}
	return l.Err()
}

func (l *Lease) setHeld(held bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.held = held
}

// trust never shortens the time for which the lease is trusted.
func (l *Lease) trust(from time.Time, period time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if age(l.confirmed, from) > l.trusted-period {
		l.confirmed = from
		l.trusted = period
	}
}

// lose stops the run. It is given the lease as it is now, or nil if that has gone.
func (l *Lease) lose(stored *coordinationv1.Lease) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.held || l.lost != nil {
		return
	}
	l.lost = lostBecause("another run has worked on the deck meanwhile, or its Lease was deleted")
	if stored != nil && stored.Spec.HolderIdentity != nil {
		l.lost = lostBecause(describe(*stored.Spec.HolderIdentity) + " has taken it over")
	}
	l.stopRun()
}
