package k3d

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// quickStartTimeout is when a start with all nodes together is given up, leaving time for k3d's own order.
const quickStartTimeout = 2 * time.Minute

// quickStartError is a failure that starting the nodes one after another might avoid.
type quickStartError struct{ error }

func (e quickStartError) Unwrap() error { return e.error }

// startWithFallback makes a quick attempt, with all nodes started together, where that can work. If it ends in a
// quickStartError, undo clears the way for a second attempt in k3d's own order.
func startWithFallback(ctx context.Context, log driver.Log, servers int, attempt func(quick bool) error, undo func(context.Context) error) error {
	// Several servers must join one after another.
	if servers != 1 || sequential() {
		return attempt(false)
	}
	err := attempt(true)
	_, avoidable := errors.AsType[quickStartError](err)
	if !avoidable || ctx.Err() != nil {
		return err
	}
	reason := err.Error()
	if death, found := errors.AsType[deadError](err); found {
		reason = death.summary() // its log follows if it dies again
	}
	log.Warn("starting the nodes together failed, so they are started one after another: " + reason)
	if err := undo(ctx); err != nil {
		return err
	}
	return attempt(false)
}

// sequential reports whether the user has asked for k3d's own order.
func sequential() bool {
	return !slices.Contains([]string{"", "0", "false"}, os.Getenv("DECK_K3D_SEQUENTIAL"))
}

// startTogether starts every container at once, and leaves the rest to k3d's ClusterStart: the waiting, the hooks
// that follow a start, and the host aliases. An agent retries until its server is up, as k3s documents.
// It calls started in between.
func startTogether(ctx context.Context, runtime runtimes.Runtime, cluster *k3dtypes.Cluster, opts k3dtypes.ClusterStartOpts, started func(context.Context)) error {
	ctx, cancel := context.WithTimeout(ctx, quickStartTimeout)
	defer cancel()
	at := func(stage k3dtypes.LifecycleStage, hooks ...[]k3dtypes.NodeHook) []k3dtypes.NodeHook {
		return slices.DeleteFunc(slices.Concat(hooks...), func(hook k3dtypes.NodeHook) bool { return hook.Stage != stage })
	}
	group, starting := errgroup.WithContext(ctx)
	for _, node := range cluster.Nodes {
		hooks := at(k3dtypes.LifecycleStagePreStart, node.HookActions)
		if runsK3s(node) {
			hooks = at(k3dtypes.LifecycleStagePreStart, opts.NodeHooks, node.HookActions)
		}
		node.HookActions = at(k3dtypes.LifecycleStagePostStart, node.HookActions)
		group.Go(func() error {
			return k3dclient.NodeStart(starting, runtime, node, &k3dtypes.NodeStartOpts{NodeHooks: hooks, EnvironmentInfo: opts.EnvironmentInfo})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	started(ctx)
	for _, node := range cluster.Nodes {
		node.State.Running = false // or ClusterStart would pass it over
	}
	opts.NodeHooks = slices.Clip(at(k3dtypes.LifecycleStagePostStart, opts.NodeHooks))
	// The host aliases needn't wait for the load balancer, which pauses for 6 s before it listens.
	kubelets, others := *cluster, *cluster
	kubelets.Nodes = slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *k3dtypes.Node) bool { return !runsK3s(node) })
	others.Nodes = slices.DeleteFunc(slices.Clone(cluster.Nodes), runsK3s)
	group, starting = errgroup.WithContext(ctx)
	for _, part := range []*k3dtypes.Cluster{&kubelets, &others} {
		group.Go(func() error { return k3dclient.ClusterStart(starting, alreadyStarted{runtimes.Docker}, part, opts) })
	}
	return group.Wait()
}

func runsK3s(node *k3dtypes.Node) bool {
	return node.Role == k3dtypes.ServerRole || node.Role == k3dtypes.AgentRole
}

// alreadyStarted keeps ClusterStart from starting nodes again, and from rewriting scripts that they are running.
type alreadyStarted struct{ runtimes.Runtime }

func (alreadyStarted) StartNode(context.Context, *k3dtypes.Node) error { return nil }

// ExecInNodeGetLogs returns when the command ends. k3d's own asks once a second whether it has.
func (alreadyStarted) ExecInNodeGetLogs(ctx context.Context, node *k3dtypes.Node, command []string) (*bufio.Reader, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	output, err := docker.Execute(ctx, engine, node.Name, nil, command...)
	return bufio.NewReader(strings.NewReader(output)), err
}

func (r alreadyStarted) ExecInNode(ctx context.Context, node *k3dtypes.Node, command []string) error {
	_, err := r.ExecInNodeGetLogs(ctx, node, command)
	return err
}

func (r alreadyStarted) WriteToNode(ctx context.Context, content []byte, path string, mode os.FileMode, node *k3dtypes.Node) error {
	if strings.HasPrefix(path, "/bin/k3d-entrypoint") {
		return nil
	}
	return r.Runtime.WriteToNode(ctx, content, path, mode, node)
}
