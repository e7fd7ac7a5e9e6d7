package provider

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/client"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3ddocker "github.com/k3d-io/k3d/v5/pkg/runtimes/docker"
	k3d "github.com/k3d-io/k3d/v5/pkg/types"
	"github.com/k3d-io/k3d/v5/pkg/types/fixes"
	"golang.org/x/sync/errgroup"
)

// quickStartTimeout is when a start with all nodes together is given up, leaving time for k3d's own order.
const quickStartTimeout = 2 * time.Minute

// quickStartError is a failure that starting the nodes one after another might avoid.
type quickStartError struct{ error }

func (e quickStartError) Unwrap() error { return e.error }

// sequential reports whether the user has asked for k3d's own order.
func sequential() bool {
	return !slices.Contains([]string{"", "0", "false"}, os.Getenv("DECK_K3D_SEQUENTIAL"))
}

// needsToolsNode reports whether Docker runs in a virtual machine, where only a container can find the host's address.
func needsToolsNode() bool {
	info, err := runtimes.Docker.Info()
	return err != nil || k3ddocker.IsDockerDesktop(info.OS) || info.InfoName == "colima"
}

func environment(ctx context.Context, cluster *k3d.Cluster) (*k3d.EnvironmentInfo, error) {
	if needsToolsNode() || cluster.Network.Name == "host" {
		return k3dclient.GatherEnvironmentInfo(ctx, runtimes.Docker, cluster)
	}
	info, err := runtimes.Docker.Info()
	if err != nil {
		return nil, err
	}
	gateway, err := k3dclient.GetHostIP(ctx, runtimes.Docker, cluster)
	return &k3d.EnvironmentInfo{RuntimeInfo: *info, HostGateway: gateway}, err
}

// runTogether is k3d's ClusterRun with another start. It runs alongside once the cluster's network exists.
func (d *k3dDriver) runTogether(ctx context.Context, engine client.APIClient, config *v1alpha5.ClusterConfig, alongside func()) error {
	cluster, opts := &config.Cluster, &config.ClusterCreateOpts
	if err := k3dclient.ClusterPrep(ctx, runtimes.Docker, config); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { alongside(); return nil })
	defer group.Wait() //nolint:errcheck // its one function returns nil
	if err := k3dclient.ClusterCreate(ctx, runtimes.Docker, cluster, opts); err != nil {
		return quickStartError{err}
	}
	info, err := environment(ctx, cluster)
	if err == nil {
		err = startTogether(ctx, cluster, k3d.ClusterStartOpts{
			WaitForServer: true, NodeHooks: opts.NodeHooks, EnvironmentInfo: info, Intent: k3d.IntentClusterCreate, HostAliases: opts.HostAliases,
		})
	}
	if err != nil {
		return quickStartError{err}
	}
	if len(opts.Registries.Use) > 0 {
		server := cluster.Nodes[slices.IndexFunc(cluster.Nodes, isServer)]
		if _, err := execute(ctx, engine, server.Name, nil, "kubectl", "apply", "-f", k3d.DefaultLocalRegistryHostingConfigmapTempPath); err != nil {
			d.options.Warn(fmt.Sprintf("the ConfigMap that announces the local registry can't be made: %v", err))
		}
	}
	return nil
}

func isServer(node *k3d.Node) bool { return node.Role == k3d.ServerRole }

// startTogether starts every container at once, and leaves the rest to k3d's ClusterStart: the waiting, the hooks
// that follow a start, and the host aliases. An agent retries until its server is up, as k3s documents.
func startTogether(ctx context.Context, cluster *k3d.Cluster, opts k3d.ClusterStartOpts) error {
	ctx, cancel := context.WithTimeout(ctx, quickStartTimeout)
	defer cancel()
	at := func(stage k3d.LifecycleStage, hooks ...[]k3d.NodeHook) []k3d.NodeHook {
		return slices.DeleteFunc(slices.Concat(hooks...), func(hook k3d.NodeHook) bool { return hook.Stage != stage })
	}
	fixes.GetFixes(runtimes.Docker) // fills a global that isn't safe to fill from several goroutines
	group, starting := errgroup.WithContext(ctx)
	for _, node := range cluster.Nodes {
		hooks := at(k3d.LifecycleStagePreStart, node.HookActions)
		if runsK3s(node) {
			hooks = at(k3d.LifecycleStagePreStart, opts.NodeHooks, node.HookActions)
		}
		node.HookActions = at(k3d.LifecycleStagePostStart, node.HookActions)
		group.Go(func() error {
			return k3dclient.NodeStart(starting, runtimes.Docker, node, &k3d.NodeStartOpts{NodeHooks: hooks, EnvironmentInfo: opts.EnvironmentInfo})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		node.State.Running = false // or ClusterStart would pass it over
	}
	opts.NodeHooks = slices.Clip(at(k3d.LifecycleStagePostStart, opts.NodeHooks))
	// The host aliases needn't wait for the load balancer, which pauses for 6 s before it listens.
	kubelets, helpers := *cluster, *cluster
	kubelets.Nodes = slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *k3d.Node) bool { return !runsK3s(node) })
	helpers.Nodes = slices.DeleteFunc(slices.Clone(cluster.Nodes), runsK3s)
	group, starting = errgroup.WithContext(ctx)
	for _, part := range []*k3d.Cluster{&kubelets, &helpers} {
		group.Go(func() error { return k3dclient.ClusterStart(starting, alreadyStarted{runtimes.Docker}, part, opts) })
	}
	return group.Wait()
}

func runsK3s(node *k3d.Node) bool { return node.Role == k3d.ServerRole || node.Role == k3d.AgentRole }

// alreadyStarted keeps ClusterStart from starting nodes again, and from rewriting scripts that they are running.
type alreadyStarted struct{ runtimes.Runtime }

func (alreadyStarted) StartNode(context.Context, *k3d.Node) error { return nil }

// ExecInNodeGetLogs returns when the command ends. k3d's own asks once a second whether it has.
func (alreadyStarted) ExecInNodeGetLogs(ctx context.Context, node *k3d.Node, command []string) (*bufio.Reader, error) {
	engine, err := docker()
	if err != nil {
		return nil, err
	}
	output, err := execute(ctx, engine, node.Name, nil, command...)
	return bufio.NewReader(strings.NewReader(output)), err
}

func (r alreadyStarted) WriteToNode(ctx context.Context, content []byte, path string, mode os.FileMode, node *k3d.Node) error {
	if strings.HasPrefix(path, "/bin/k3d-entrypoint") {
		return nil
	}
	return r.Runtime.WriteToNode(ctx, content, path, mode, node)
}

func (d *k3dDriver) start(ctx context.Context) error {
	n, err := d.nodes(ctx)
	if err != nil {
		return err
	}
	for _, c := range n.all {
		if isTools(c) {
			if err := removeContainer(ctx, n.engine, c.ID); err != nil {
				return err
			}
		}
	}
	if err := checkPorts(ctx, stoppedPorts(ctx, n.engine, n.all)); err != nil {
		return err
	}
	try := func(quick bool) error {
		cluster, err := k3dclient.ClusterGet(ctx, runtimes.Docker, &k3d.Cluster{Name: d.Name})
		if err != nil {
			return err
		}
		opts, err := k3dclient.GetClusterStartOptsFromLabels(cluster)
		if err != nil {
			return err
		}
		opts.WaitForServer, opts.Intent = true, k3d.IntentClusterStart
		if opts.EnvironmentInfo, err = environment(ctx, cluster); err != nil {
			return err
		}
		if servers, _ := cluster.ServerCountRunning(); !quick || servers > 1 {
			return k3dclient.ClusterStart(ctx, runtimes.Docker, cluster, opts)
		}
		if err = startTogether(ctx, cluster, opts); err != nil && ctx.Err() == nil {
			return quickStartError{err}
		}
		return err
	}
	err = try(!sequential())
	if _, retry := errors.AsType[quickStartError](err); !retry {
		return err
	}
	d.options.Warn(fmt.Sprintf("starting the nodes together failed, so they are started one after another: %v", err))
	if err := d.stop(ctx); err != nil {
		return err
	}
	return try(false)
}
