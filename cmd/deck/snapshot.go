package main

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/internal/workspace"
)

// snapshotResult is the result of snapshot save and restore. Only the second has an environment.
type snapshotResult struct {
	Snapshot *deck.Snapshot `json:"snapshot,omitempty"`
	*deck.Environment
}

func (c *invocation) snapshot(ctx context.Context) error {
	withName := map[string]func(context.Context, string) error{"save": c.saveSnapshot, "restore": c.restoreSnapshot, "delete": c.deleteSnapshot}
	switch {
	case len(c.args) == 0 || c.args[0] != "list" && withName[c.args[0]] == nil:
		return workspace.Usagef("say what to do: deck snapshot save NAME, restore NAME, delete NAME or list")
	case c.args[0] == "list" && len(c.args) > 2:
		return workspace.Usagef("deck snapshot list doesn't expect %q. It takes only a location", c.args[2])
	case c.args[0] == "list":
		c.args = c.args[1:]
		return c.listSnapshots(ctx)
	case len(c.args) == 1:
		return workspace.Usagef("name the snapshot, as in deck snapshot %s seeded", c.args[0])
	}
	action, name := c.args[0], c.args[1]
	c.args = c.args[2:]
	return withName[action](ctx, name)
}

func (c *invocation) saveSnapshot(ctx context.Context, name string) error {
	saved, err := deck.SaveSnapshot(ctx, c.options(ctx), name)
	c.result = snapshotResult{Snapshot: saved}
	if err == nil {
		c.Print("Saved snapshot %s of cluster %s, in %s (%s).", name, saved.Cluster, saved.Path, megabytes(saved.Bytes))
		c.Print("It holds the cluster's keys and Secrets, so don't share it.")
	}
	return err
}

func (c *invocation) restoreSnapshot(ctx context.Context, name string) error {
	restored, env, err := deck.RestoreSnapshot(ctx, c.options(ctx), name)
	c.result = snapshotResult{restored, env}
	if err == nil {
		c.PrintRestored(restored, env)
	}
	return err
}

func (c *invocation) deleteSnapshot(ctx context.Context, name string) error {
	err := deck.DeleteSnapshot(ctx, c.options(ctx), name)
	if err == nil {
		c.Print("Deleted snapshot %s.", name)
	}
	return err
}

func (c *invocation) listSnapshots(ctx context.Context) error {
	list, err := deck.Snapshots(ctx, c.options(ctx))
	c.result = struct {
		Snapshots []deck.Snapshot `json:"snapshots"`
	}{append([]deck.Snapshot{}, list...)}
	if err != nil {
		return err
	}
	if len(list) == 0 {
		c.Print("This Deckfile's cluster has no snapshots. deck snapshot save NAME makes one.")
		return nil
	}
	rows := [][]string{{"NAME", "AGE", "SIZE", "DECKFILE"}}
	for _, s := range list {
		rows = append(rows, []string{s.Name, duration.HumanDuration(time.Since(s.Created)), megabytes(s.Bytes), s.Deckfile})
		if s.Problem != "" {
			c.Warn(s.Problem + ".")
		}
	}
	c.PrintColumns(rows)
	return nil
}
