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
	// MadeByDeck is false for a cluster of the same name that another program made.
	MadeByDeck bool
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
	return State{Exists: s.Exists, Running: s.Running && !s.HalfMade, MadeByDeck: s.HalfMade || s.MadeByDeck()}, err
}

// Stop stops the cluster, which keeps its data.
func (p *Provider) Stop(ctx context.Context) error {
	return p.change(ctx, "stop", func(ctx context.Context) error { return p.driver().Stop(ctx) })
}

// Delete deletes the cluster and its context, or whatever is left of them.
func (p *Provider) Delete(ctx context.Context) error {
	return p.change(ctx, "delete", p.delete)
}

// DeleteIfExpired deletes a cluster that deck made and whose TTL is over. It looks under the cluster's lock, since
// another run may just have renewed the TTL.
func (p *Provider) DeleteIfExpired(ctx context.Context) (deleted bool, err error) {
	return p.deleteIf(ctx, func(s driver.Status) bool { return s.MadeByDeck() && s.Record.Expired() })
}

// DeleteIfCreated deletes the cluster if this Provider's Up made it, also if Up then failed. It looks under the
// cluster's lock, since another run may have replaced it.
func (p *Provider) DeleteIfCreated(ctx context.Context) (deleted bool, err error) {
	if p.created.Load() == nil {
		return false, nil
	}
	return p.deleteIf(ctx, p.isOwn)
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

func (p *Provider) lock(ctx context.Context) (unlock func(), err error) {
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
