package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// lockTimeout leaves another process the time to pull its images too.
const lockTimeout = 20 * time.Minute

// State is what there is of a cluster.
type State struct {
	Exists, Running bool
	// Incomplete says that it has lost a part without which it can't run, so that Up refuses it.
	Incomplete bool
	// MadeByDeck is false for a cluster of the same name that another program made.
	MadeByDeck bool
	// Objection says why deleting it takes more than this project's word, as in "it is also used by X". It may be empty.
	Objection string
}

// State looks the cluster up.
func (p *Provider) State(ctx context.Context) (State, error) {
	if err := p.description.unavailable; err != nil {
		return State{}, err
	}
	if !p.hasDriver() {
		return State{Exists: true, Running: true}, nil
	}
	s, err := p.driver().Inspect(ctx)
	return p.stateOf(s), err
}

func (p *Provider) stateOf(s driver.Status) State {
	return State{
		Exists: s.Exists, Running: s.Running && !s.HalfMade && s.Lost == "", Incomplete: s.Lost != "" && !s.HalfMade,
		MadeByDeck: s.HalfMade || s.MadeByDeck(), Objection: objection(s, p.options.Origin),
	}
}

// Stop stops the cluster, which keeps its data.
func (p *Provider) Stop(ctx context.Context) error {
	return p.change(ctx, "stop", func(ctx context.Context) error { return p.driver().Stop(ctx) })
}

// Delete deletes the cluster and its context, or whatever is left of them, whoever made it.
func (p *Provider) Delete(ctx context.Context) error {
	return p.change(ctx, "delete", p.delete)
}

// DeleteDespite is Delete for a user who has been told of [State.Objection], which may be empty. It looks under the
// cluster's lock, and fails if there is another objection by now.
func (p *Provider) DeleteDespite(ctx context.Context, accepted string) error {
	var now string
	deleted, err := p.deleteIf(ctx, func(s driver.Status) bool {
		now = objection(s, p.options.Origin)
		return now == "" || now == accepted
	})
	if err == nil && !deleted {
		return fmt.Errorf("cluster %s has changed meanwhile, and is kept: %s. Run the same command again", p.Name, now)
	}
	return err
}

// DeleteIfExpired deletes a cluster that deck made, whose TTL is over, and that no other project uses. It looks under
// the cluster's lock, since another run may just have renewed the TTL.
func (p *Provider) DeleteIfExpired(ctx context.Context) (deleted bool, err error) {
	return p.DeleteIfExpiredDespite(ctx, "")
}

// DeleteIfExpiredDespite is DeleteIfExpired for a user who has been told of [Provider.ExpiryObjection].
func (p *Provider) DeleteIfExpiredDespite(ctx context.Context, accepted string) (deleted bool, err error) {
	return p.deleteIf(ctx, func(s driver.Status) bool {
		return s.MadeByDeck() && s.Record.Expired() && objection(s, s.Record.Origin) == accepted
	})
}

// ExpiryObjection says why the TTL that a cluster's maker has set isn't enough to delete it, or returns "".
func (p *Provider) ExpiryObjection(ctx context.Context) (string, error) {
	if !p.hasDriver() {
		return "", nil
	}
	s, err := p.driver().Inspect(ctx)
	if err != nil || s.Record == nil {
		return "", err
	}
	return objection(s, s.Record.Origin), nil
}

// DeleteIfCreated deletes the cluster if this Provider's Up made it, also if Up then failed, and no other project has
// used it. It looks under the cluster's lock, since another run may have replaced it.
func (p *Provider) DeleteIfCreated(ctx context.Context) (deleted bool, err error) {
	if p.created.Load() == nil {
		return false, nil
	}
	return p.deleteIf(ctx, func(s driver.Status) bool { return p.isOwn(s) && objection(s, p.options.Origin) == "" })
}

// isOwn takes a half-made cluster for what a deletion that was cut short has left. Under the lock, nobody is making it.
func (p *Provider) isOwn(s driver.Status) bool {
	created := p.created.Load()
	return created != nil && (s.HalfMade || s.MadeByDeck() && s.Record.Created.Equal(*created))
}

func (p *Provider) deleteIf(ctx context.Context, holds func(driver.Status) bool) (deleted bool, err error) {
	err = p.change(ctx, "delete", func(ctx context.Context) error {
		s, err := p.driver().Inspect(ctx)
		if err != nil || !holds(s) {
			return err
		}
		deleted = true
		return p.delete(ctx)
	})
	return deleted, err
}

func (p *Provider) delete(ctx context.Context) error {
	if err := p.remove(ctx); err != nil {
		return err
	}
	if p.options.LeaveKubeconfig {
		return nil
	}
	return dropContext(ctx, p.qualifiedName())
}

// remove deletes the cluster, and leaves its context.
func (p *Provider) remove(ctx context.Context) error {
	if err := p.driver().Remove(ctx); err != nil {
		return err
	}
	p.created.Store(nil)
	return nil
}

// change runs do under the cluster's lock.
func (p *Provider) change(ctx context.Context, verb string, do func(context.Context) error) error {
	if err := p.description.unavailable; err != nil {
		return err
	}
	if !p.hasDriver() {
		return fmt.Errorf("deck doesn't %s a cluster that it only connects to. deck remove takes the deck out of it", verb)
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	if err := do(ctx); err != nil {
		return fmt.Errorf("can't %s cluster %s: %w", verb, p.Name, err)
	}
	return nil
}

// lock takes the cluster's lock, and clears up after a holder that was killed in the middle of a snapshot.
func (p *Provider) lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = p.lockOnly(ctx)
	snapshotter, ok := p.driver().(driver.Snapshotter)
	if err != nil || !ok {
		return unlock, err
	}
	if err := snapshotter.Recover(ctx); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (p *Provider) lockOnly(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	return home.Lock(ctx, p.lockName(), func() {
		p.options.Progress("waiting for another deck process that is changing cluster " + p.Name)
	})
}

// lockName must be the same in every release, since two may run on one machine.
func (p *Provider) lockName() string {
	if scoped, ok := p.driver().(driver.Scoped); ok {
		return p.qualifiedName() + "-" + driver.Digest([]byte(scoped.Scope()))[:8]
	}
	return p.qualifiedName()
}
