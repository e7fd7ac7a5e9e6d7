package k3d

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	hostName = k3dtypes.DefaultK3dInternalHostRecord
	// glanceTimeout bounds the look at CoreDNS's hosts in a cluster that may not answer yet.
	glanceTimeout = 2 * time.Second
	// stagingTimeout is for k3s to write its manifests, which it does as soon as its API server is up.
	stagingTimeout = 15 * time.Second
)

// Mend fails if k3s is dead in a node. It starts a load balancer or registry that is stopped, and restores the host names
// that k3d adds only when it starts the nodes itself. When Docker starts one, it writes /etc/hosts anew, and k3s does
// the same to CoreDNS's manifest.
func (d *Driver) Mend(ctx context.Context) error {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return err
	}
	if err := startHelpers(ctx, n); err != nil {
		return err
	}
	var config *rest.Config
	var dnsLost bool
	var group errgroup.Group
	group.Go(func() (err error) {
		config, err = d.restConfig(ctx)
		dnsLost = err == nil && dnsLacksHost(ctx, config)
		return err
	})
	restarted, err := d.restartedNodes(ctx, n)
	configErr := group.Wait()
	if err != nil {
		return withAdvice(err)
	}
	if configErr != nil || len(restarted) == 0 && !dnsLost || n.Kubelets[0].Labels[k3dtypes.LabelNetwork] == "host" {
		return configErr
	}
	err = d.Watch(ctx, func(ctx context.Context) error { return driver.AwaitAPI(ctx, config, func() error { return nil }) })
	if err != nil {
		return withAdvice(err)
	}
	if err := d.restoreHosts(ctx, n, restarted, config); err != nil && ctx.Err() == nil {
		d.spec.Warn(fmt.Sprintf("%s can't be restored: %v. Run deck stop and then deck get.", hostName, err))
	}
	return ctx.Err()
}

// lacksOnlyHelpers reports whether every node runs and is meant to, and all else either runs or is simply stopped.
func lacksOnlyHelpers(ctx context.Context, n docker.Nodes) bool {
	notRunning := func(c types.Container) bool { return c.State != "running" }
	stuck := func(c types.Container) bool { return notRunning(c) && c.State != "exited" && !isTools(c) }
	if slices.ContainsFunc(n.Kubelets, notRunning) || slices.ContainsFunc(n.All, stuck) {
		return false
	}
	_, stopping := readNote(ctx, n.Engine, n.Kubelets[0])
	return !stopping
}

func startHelpers(ctx context.Context, n docker.Nodes) error {
	stopped := slices.DeleteFunc(slices.Clone(n.All), func(c types.Container) bool { return !isStopped(c) || isTools(c) })
	if len(stopped) == 0 {
		return nil
	}
	if err := n.CheckPorts(ctx); err != nil {
		return err
	}
	return docker.Each(stopped, func(c types.Container) error { return n.Engine.ContainerStart(ctx, c.ID, container.StartOptions{}) })
}

func (d *Driver) restConfig(ctx context.Context) (*rest.Config, error) {
	kubeconfig, err := d.Kubeconfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("can't get its kubeconfig: %w", err)
	}
	return clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
}

// restartedNodes returns the nodes that have lost the host's name, or a deadError.
func (d *Driver) restartedNodes(ctx context.Context, n docker.Nodes) (restarted []types.Container, err error) {
	var mutex sync.Mutex
	err = docker.Each(n.Kubelets, func(node types.Container) error {
		if err := awaitSteady(ctx, n.Engine, node, d.spec.Progress); err != nil {
			return err
		}
		hosts, err := lookInto(ctx, n.Engine, node)
		if !parseHosts(hosts)[hostName].IsValid() {
			mutex.Lock()
			defer mutex.Unlock()
			restarted = append(restarted, node)
		}
		return err
	})
	return restarted, err
}

// dnsLacksHost is true only if CoreDNS has k3s's list of hosts, and the host's name isn't in it.
func dnsLacksHost(ctx context.Context, config *rest.Config) bool {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return false
	}
	settings, err := core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, dnsConfigMap, metav1.GetOptions{})
	if err != nil {
		return false
	}
	hosts, found := settings.Data[nodeHostsKey]
	return found && !parseHosts(hosts)[hostName].IsValid()
}

func (d *Driver) restoreHosts(ctx context.Context, n docker.Nodes, restarted []types.Container, config *rest.Config) error {
	d.spec.Progress("restoring " + hostName + " in cluster " + d.spec.Name)
	aliases, err := d.hostAliases(ctx)
	if err != nil {
		return err
	}
	server := n.Kubelets[0]
	if slices.ContainsFunc(restarted, func(c types.Container) bool { return c.ID == server.ID }) {
		awaitStaging(ctx, n.Engine, server)
	}
	dnsErr := restoreDNS(ctx, n.Engine, server, aliases, config)
	if ctx.Err() != nil {
		return ctx.Err() // the nodes' files still show the next run what to do
	}
	return errors.Join(dnsErr, docker.Each(restarted, func(node types.Container) error {
		_, err := docker.Execute(ctx, n.Engine, node.ID, strings.NewReader(aliases), "sh", "-c", "cat >> /etc/hosts")
		return err
	}))
}

// hostAliases returns the host's name and nativeConfig's hostAliases, as lines for /etc/hosts.
func (d *Driver) hostAliases(ctx context.Context) (string, error) {
	leave := useLibrary(d.spec.Log)
	defer leave()
	cluster, err := k3dclient.ClusterGet(ctx, runtimes.Docker, &k3dtypes.Cluster{Name: d.spec.Name})
	if err != nil {
		return "", err
	}
	opts, err := k3dclient.GetClusterStartOptsFromLabels(cluster)
	if err != nil {
		return "", err
	}
	info, err := d.environmentInfo(ctx, cluster)
	if err != nil {
		return "", err
	}
	lines := fmt.Sprintln(info.HostGateway, hostName)
	for _, alias := range opts.HostAliases {
		for _, name := range alias.Hostnames {
			lines += fmt.Sprintln(alias.IP, name)
		}
	}
	return lines, nil
}

// awaitStaging waits until k3s has written CoreDNS's manifest since its start, so that it won't undo a change there.
// Nothing reports that but its log, which may have been rotated since.
func awaitStaging(ctx context.Context, engine client.APIClient, server types.Container) {
	details, err := engine.ContainerInspect(ctx, server.ID)
	if err != nil {
		return
	}
	started, _ := time.Parse(time.RFC3339Nano, details.State.StartedAt)
	// A manifest that is missing or stays as it is isn't k3s's own, and restoreDNS copes with both.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, stagingTimeout, true, func(ctx context.Context) (bool, error) {
		file, err := engine.ContainerStatPath(ctx, server.ID, dnsManifest)
		return file.Mtime.After(started), err
	})
}

// restoreDNS gives CoreDNS the aliases and the network's members. k3s applies the manifest only after some seconds,
// and would undo a change to the ConfigMap alone, so both are written.
func restoreDNS(ctx context.Context, engine client.APIClient, server types.Container, aliases string, config *rest.Config) error {
	manifest, err := docker.ReadFile(ctx, engine, server.ID, dnsManifest)
	if manifest == nil || err != nil {
		return err // without one, k3s's CoreDNS is disabled
	}
	network := server.Labels[k3dtypes.LabelNetwork]
	members, err := attachedTo(ctx, network)
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	configMaps := core.ConfigMaps(metav1.NamespaceSystem)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		settings, err := configMaps.Get(ctx, dnsConfigMap, metav1.GetOptions{})
		if err != nil {
			return err
		}
		hosts := withHosts(settings.Data[nodeHostsKey], aliases+heldBy(members, network).hosts())
		edited, err := withNodeHosts(manifest, hosts)
		if err != nil {
			return err
		}
		if err := docker.WriteFile(ctx, engine, server.ID, dnsManifest, edited); err != nil {
			return err
		}
		setNodeHosts(settings, hosts)
		_, err = configMaps.Update(ctx, settings, metav1.UpdateOptions{FieldManager: "deck"})
		return err
	})
}
