package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/provider"
)

const stillRunning = "The cluster is still running. Fix the cause and run the same command again."

func (c *invocation) get(ctx context.Context) error {
	result := newEnvironmentResult()
	c.result = result
	return c.with(ctx, func(w *workspace) error {
		result.describe(w)
		err := c.bringUp(ctx, w, result)
		if ctx.Err() == nil {
			c.noteOutcome(w, err)
		}
		return err
	})
}

func (c *invocation) bringUp(ctx context.Context, w *workspace, result *environmentResult) error {
	if c.recreate && w.byContext() {
		return usagef("--recreate needs a cluster that deck makes, and this one is only connected to")
	}
	if err := c.obtainTrust(ctx, w, true); err != nil {
		return err
	}
	state, err := w.provider.State(ctx)
	if err != nil {
		return err
	}
	// What is on disk is checked before anything is touched. So is the rest, if a cluster is to be deleted for it.
	var p *installer.Plan
	if recreate := c.recreate && state.Exists; recreate || !slices.ContainsFunc(w.deck.Sources, w.IsRemote) {
		if p, err = c.makePlan(ctx, w); err == nil && recreate {
			err = c.deleteCluster(ctx, w, state, true)
		}
	} else {
		err = usage(c.load(ctx, w, func(s deckfile.Source) bool { return !w.IsRemote(s) }))
	}
	if err == nil {
		err = c.confirmContext(ctx, w, fmt.Sprintf("Install deck %q into", w.deck.Name))
	}
	if err != nil {
		return err
	}

	var cluster *provider.Cluster
	group, side := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if cluster, err = w.provider.Up(side); err == nil {
			result.Cluster = cluster
			c.debug("the cluster answers")
		}
		return err
	})
	group.Go(func() (err error) {
		if p == nil {
			if err = c.load(side, w, w.IsRemote); err == nil {
				p, err = installer.NewPlan(w.target)
			}
		}
		c.debug("the sources are loaded and planned")
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := c.remember(w, cluster); err != nil {
		return err
	}

	options := c.installerOptions(ctx)
	options.Progress = c.showProgress(w.sourceNames())
	installed, err := installer.Install(ctx, forInstaller(cluster), p, options)
	c.endProgress()
	result.take(installed, w)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, stillRunning)
	}
	if c.wait && !w.byContext() {
		if c.awaitURLs(ctx, result.URLs); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	c.printSummary(result)
	if missing := missingHosts(w.deck.Hosts); len(missing) > 0 {
		c.print("\nYour hosts file lacks %s. To add that: sudo deck hosts write", some(missing, 3))
	}
	return nil
}

// asEnvironment describes a deck that is installed by context, for deck ps and deck gc.
func (w *workspace) asEnvironment(cluster *provider.Cluster) provider.Environment {
	return provider.Environment{
		Context: cluster.Context, Server: cluster.Config.Host, Deck: w.target.Name, Namespace: w.target.Namespace, Instance: w.target.Instance, Origin: w.Origin,
	}
}

func (c *invocation) remember(w *workspace, cluster *provider.Cluster) error {
	if !w.byContext() || c.instance == "" && c.ttl == 0 {
		return nil
	}
	environment := w.asEnvironment(cluster)
	if c.ttl > 0 {
		environment.Expires = time.Now().Add(c.ttl).UTC()
		cluster.Expires = environment.Expires
	}
	return provider.Remember(environment)
}
