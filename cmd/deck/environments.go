package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/provider"
	"github.com/getdeck/deck/sources"
)

func (c *invocation) ps(ctx context.Context) error {
	environments := provider.List(ctx, c.warn)
	c.result = struct {
		Environments []provider.Environment `json:"environments"`
	}{environments}
	if len(environments) == 0 {
		c.print("There are no environments on this machine.")
		return nil
	}
	rows := [][]string{{"NAME", "PROVIDER", "STATE", "PORTS", "AGE", "EXPIRES", "DECKFILE"}}
	for _, e := range environments {
		age, expires := "-", "never"
		if !e.Created.IsZero() {
			age = duration.HumanDuration(time.Since(e.Created))
		}
		if expired(e) {
			expires = "expired"
		} else if !e.Expires.IsZero() {
			expires = "in " + duration.HumanDuration(time.Until(e.Expires))
		}
		rows = append(rows, []string{e.Name, e.Provider, e.State, cmp.Or(formatPorts(e.Ports), "-"), age, expires, e.Origin})
	}
	c.printColumns(rows)
	return nil
}

func expired(e provider.Environment) bool { return !e.Expires.IsZero() && time.Now().After(e.Expires) }

func (c *invocation) gc(ctx context.Context) (problems error) {
	result := &struct {
		Removed []provider.Environment `json:"removed"`
	}{[]provider.Environment{}}
	c.result = result
	for _, e := range provider.List(ctx, c.warn) {
		if !expired(e) {
			continue
		}
		if c.dryRun {
			c.print("Would remove %s.", e.Name)
		} else if removed, err := c.collect(ctx, e); err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", e.Name, err))
			continue
		} else if !removed {
			continue
		} else {
			c.print("Removed %s.", e.Name)
		}
		result.Removed = append(result.Removed, e)
	}
	if len(result.Removed) == 0 && problems == nil {
		c.print("No environment has expired.")
	}
	return problems
}

func (c *invocation) collect(ctx context.Context, e provider.Environment) (removed bool, err error) {
	p, err := e.Open()
	if err != nil {
		return false, err
	}
	if e.Deck == "" {
		return p.DeleteIfExpired(ctx)
	}
	// The context may have gone with its cluster, or may lead to another one by now.
	if _, err := p.Context(); err != nil {
		c.warn(fmt.Sprintf("%s is forgotten: %v", e.Name, err))
		return false, provider.Forget(e)
	}
	cluster, err := p.Connect(ctx)
	if err != nil {
		return false, err
	}
	if cluster.Config.Host != e.Server {
		c.warn(fmt.Sprintf("%s is forgotten: context %s now leads to another cluster.", e.Name, e.Context))
		return false, provider.Forget(e)
	}
	options := c.installerOptions(ctx)
	// The TTL was the user's word that the data may go. It says nothing of what another Deckfile has put there since.
	options.Confirm, options.DeleteClaims = nil, true
	removal, err := installer.Remove(ctx, forInstaller(cluster), installer.Deck{Name: e.Deck, Namespace: e.Namespace, Instance: e.Instance, Origin: e.Origin}, options)
	if err != nil && !errors.Is(err, installer.ErrNotInstalled) {
		return false, err
	}
	c.printRemoval("Deleted", removal)
	return true, provider.Forget(e)
}

// cacheResult is the result of cache. After cache clear, it is what was there.
type cacheResult struct {
	Sources struct {
		Path  string `json:"path"`
		Bytes int64  `json:"bytes"`
	} `json:"sources"`
	Images []provider.ImageCache `json:"images"`
}

func (c *invocation) cache(ctx context.Context) (err error) {
	action := cmp.Or(c.args...)
	if action != "" && action != "clear" {
		return usagef("deck cache can't %q. Run deck cache, or deck cache clear", action)
	}
	result := &cacheResult{}
	c.result = result
	if result.Sources.Path, result.Sources.Bytes, err = sources.CacheSize(); err != nil {
		return err
	}
	images, noDocker := provider.ImageCaches(ctx)
	if result.Images = append([]provider.ImageCache{}, images...); noDocker != nil {
		c.warn("the image caches are left out: Docker doesn't answer.")
	}
	rows, total := [][]string{{"sources", megabytes(result.Sources.Bytes), result.Sources.Path}}, result.Sources.Bytes
	for _, cache := range images {
		rows, total = append(rows, []string{"images", megabytes(cache.Bytes), cache.Registry}), total+cache.Bytes
	}
	if action == "" {
		c.printColumns(rows)
		return nil
	}
	if err = sources.ClearCache(); noDocker == nil {
		err = errors.Join(err, provider.ClearImageCaches(ctx))
	}
	if err == nil {
		c.print("Emptied the caches, which held %s.", megabytes(total))
	}
	return err
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
