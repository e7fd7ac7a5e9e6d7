package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/getdeck/deck/internal/deletion"
	"github.com/getdeck/deck/provider/internal/driver"
)

// Up makes the cluster, or starts it if it is stopped, and selects its context. A failed creation leaves nothing.
func (p *Provider) Up(ctx context.Context) (*Cluster, error) { return p.up(ctx, p.spec()) }

// up is Up with the spec that a new cluster is made from.
func (p *Provider) up(ctx context.Context, spec driver.Spec) (*Cluster, error) {
	if !p.hasDriver() {
		return p.Connect(ctx)
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	s, err := p.driver().Inspect(ctx)
	if err != nil {
		return nil, err
	}
	var r driver.Record
	switch {
	case judge(s, p.options.Origin, false).Action == deletion.Delete:
		r, err = p.create(ctx, spec, s)
	case s.Lost != "":
		err = p.lostError(s)
	default:
		r, err = p.resume(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	if loader, ok := p.driver().(driver.ImageLoader); ok {
		r.Images, err = loader.LoadImages(ctx, r.Images)
		if err != nil {
			return nil, err
		}
	}
	r = p.withTTL(r)
	if !r.Equal(s.Record) {
		if err := p.driver().Save(ctx, r); err != nil {
			return nil, err
		}
	}
	addContext := !p.options.LeaveKubeconfig && !p.config.KeepKubeconfig
	return p.connect(ctx, addContext)
}

// withTTL sets when a cluster expires, which only the project that made it may do.
func (p *Provider) withTTL(r driver.Record) driver.Record {
	switch {
	case p.options.TTL == 0 && (!p.options.ClearTTL || r.Expires.IsZero()):
	case !r.Made:
		p.options.Warn(fmt.Sprintf("--ttl is ignored: deck didn't make cluster %s, so deck gc won't remove it.", p.Name))
	case r.Origin != p.options.Origin:
		p.options.Warn(fmt.Sprintf("--ttl is ignored: cluster %s was made for another Deckfile, %s.", p.Name, describeOrigin(r.Origin)))
	case p.options.TTL == 0:
		r.Expires = time.Time{}
	default:
		r.Expires = time.Now().Add(p.options.TTL).UTC()
	}
	return r
}

func (p *Provider) create(ctx context.Context, spec driver.Spec, found driver.Status) (driver.Record, error) {
	if found.HalfMade {
		p.options.Progress("removing what an interrupted run left of cluster " + p.Name)
	}
	if err := p.remove(ctx); err != nil {
		return driver.Record{}, err
	}
	p.options.Progress(fmt.Sprintf("creating %s cluster %s", p.Kind, p.Name))
	r := driver.Record{
		FormatVersion: driver.Format, Made: true, Origin: p.options.Origin, Instance: p.options.Instance,
		Created: time.Now().UTC().Truncate(time.Second), Config: p.configDigest(),
	}
	if p.options.TTL > 0 {
		r.Expires = r.Created.Add(p.options.TTL)
	}
	p.created.Store(new(r.Created))
	var err error
	r.MovedPorts, err = p.description.newDriver(spec).Create(ctx)
	if err == nil {
		r, err = p.saveFirstRecord(ctx, r)
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), driver.ChangeTimeout)
		defer cancel()
		removeErr := p.remove(cleanup)
		return driver.Record{}, errors.Join(fmt.Errorf("can't create cluster %s: %w", p.Name, err), removeErr)
	}
	return r, nil
}

func (p *Provider) saveFirstRecord(ctx context.Context, r driver.Record) (driver.Record, error) {
	made, err := p.driver().Inspect(ctx)
	if err != nil {
		return r, err
	}
	r.Parts = made.Parts
	return r, p.driver().Save(ctx, r)
}

// configDigest stands for the settings that can't change after creation.
func (p *Provider) configDigest() string {
	_, canCache := p.driver().(driver.CacheUser)
	if canCache && p.definition.ImageCache {
		return p.config.Digest + "+imageCache"
	}
	return p.config.Digest
}

func (p *Provider) resume(ctx context.Context, found driver.Status) (driver.Record, error) {
	r := driver.Record{FormatVersion: driver.Format}
	if found.Record != nil {
		r = *found.Record
	}
	r = p.withGuest(r)
	if gone := slices.DeleteFunc(slices.Clone(r.Parts), func(part string) bool { return slices.Contains(found.Parts, part) }); len(gone) > 0 {
		p.options.Warn(fmt.Sprintf("cluster %s has lost %s, and goes on with %s. Pass --recreate to make it anew.", p.Name, enumerate(gone, "and"), enumerate(found.Parts, "and")))
	}
	r.Parts = found.Parts
	if r.Made && r.Config != p.configDigest() {
		p.options.Warn(fmt.Sprintf("nativeConfig or imageCache has changed since cluster %s was made, and the cluster keeps its old settings. Pass --recreate to make it anew.", p.Name))
	}
	if cacheUser, ok := p.driver().(driver.CacheUser); ok && p.definition.ImageCache {
		cacheUser.ResumeCaches(ctx)
	}
	if (found.Running || found.Mendable) && !r.Starting {
		p.options.Progress(fmt.Sprintf("using %s cluster %s", p.Kind, p.Name))
		return r, p.mend(ctx)
	}
	p.options.Progress(fmt.Sprintf("starting %s cluster %s", p.Kind, p.Name))
	ctx, cancel := context.WithTimeout(ctx, driver.StartTimeout)
	defer cancel()
	// A start ends with steps that can't be seen from outside, so one that was cut short is done again in full.
	r.Starting = true
	saveErr := p.driver().Save(ctx, r)
	stopErr := p.driver().Stop(ctx)
	if err := errors.Join(saveErr, stopErr); err != nil {
		return driver.Record{}, err
	}
	if err := p.driver().Start(ctx); err != nil {
		return driver.Record{}, fmt.Errorf("can't start cluster %s: %w", p.Name, err)
	}
	r.Starting = false
	return r, p.driver().Save(ctx, r)
}

func (p *Provider) mend(ctx context.Context) error {
	mender, ok := p.driver().(driver.Mender)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, driver.StartTimeout)
	defer cancel()
	if err := mender.Mend(ctx); err != nil {
		return fmt.Errorf("can't use cluster %s: %w", p.Name, err)
	}
	return nil
}
