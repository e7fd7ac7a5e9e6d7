// Package dockerapi connects to the user's Docker engine.
package dockerapi

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/flags"
	"github.com/docker/docker/client"
	"github.com/spf13/pflag"
)

const (
	// pingTimeout leaves Docker Desktop the 10 s that it may take to wake. A Docker that is off refuses at once.
	pingTimeout = 15 * time.Second
	// failureLifetime lets one command wait for a hung Docker only once, and a longer program see it come back.
	failureLifetime = 5 * time.Second
)

// connection is the outcome of the latest attempt to reach Docker.
type connection struct {
	mutex    sync.Mutex
	engine   client.APIClient
	err      error
	failedAt time.Time
}

var shared connection

// Engine returns a client for the engine that the docker command would use, once it has answered.
// k3d's own lookup exits the process on a bad context, so this one always comes first.
func Engine(ctx context.Context) (client.APIClient, error) { return shared.get(ctx, connect) }

func (c *connection) get(ctx context.Context, connect func(context.Context) (client.APIClient, error)) (client.APIClient, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.engine != nil || time.Since(c.failedAt) < failureLifetime {
		return c.engine, c.err
	}
	c.engine, c.err = connect(ctx)
	if c.err != nil && ctx.Err() != nil {
		return nil, ctx.Err() // that says nothing about Docker, so the next caller tries again
	}
	if c.err != nil {
		c.failedAt = time.Now()
	}
	return c.engine, c.err
}

func connect(ctx context.Context) (client.APIClient, error) {
	const advice = "Start Docker, or pass --provider bare for an API server without it"
	options := flags.NewClientOptions()
	set := pflag.NewFlagSet("docker", pflag.ContinueOnError)
	options.InstallFlags(set)
	options.SetDefaultOptions(set)
	engine, err := command.NewAPIClientFromFlags(options, config.LoadDefaultConfigFile(io.Discard))
	if err != nil {
		return nil, fmt.Errorf("Docker isn't running: its context can't be used (%w). %s", err, advice)
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	ping, err := engine.Ping(ctx)
	if err != nil && strings.Contains(err.Error(), "permission denied") {
		return nil, fmt.Errorf("you may not use Docker at %s. Join the docker group, or pass --provider bare for an API server without it", engine.DaemonHost())
	}
	if err != nil {
		return nil, fmt.Errorf("Docker isn't running: nothing answers at %s. %s", engine.DaemonHost(), advice)
	}
	engine.NegotiateAPIVersionPing(ping)
	return engine, nil
}

func isLocal(host string) bool {
	return strings.HasPrefix(host, "unix://") || strings.HasPrefix(host, "npipe://")
}

// IsLocal reports whether Docker publishes ports on this machine.
func IsLocal(ctx context.Context) bool {
	engine, err := Engine(ctx)
	return err == nil && isLocal(engine.DaemonHost())
}
