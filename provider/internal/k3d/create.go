package k3d

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/docker/docker/client"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	k3dconfig "github.com/k3d-io/k3d/v5/pkg/config"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/images"
)

// tokenLength is that of the tokens that k3d makes.
const tokenLength = 20

func (d *Driver) Create(ctx context.Context) (map[int]int, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := images.LocalIDs(ctx, d.spec.Images); err != nil {
		return nil, err
	}
	leave := useLibrary(d.spec.Log)
	defer leave()
	picker := docker.NewPortPicker(ctx, engine, k3dtypes.LabelClusterName)
	defer picker.Release()
	moved, err := docker.ReservePorts(ctx, d.spec, picker)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "deck-k3d-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	simple := namedCopy(d.simple, d.spec.Name)
	portsErr := d.assignPorts(ctx, &simple, picker, moved)
	filesErr := d.resolveFiles(ctx, &simple, dir)
	if err := errors.Join(portsErr, filesErr); err != nil {
		return nil, err
	}
	attempt := func(quick bool) error { return d.createNodes(ctx, engine, simple, dir, quick) }
	return moved, startWithFallback(ctx, d.spec.Log, simple.Servers, attempt, d.Remove)
}

// createNodes is one attempt to make and start the cluster.
func (d *Driver) createNodes(ctx context.Context, engine client.APIClient, simple v1alpha5.SimpleConfig, dir string, quick bool) error {
	config, err := transform(ctx, simple, dir)
	if err != nil {
		return err
	}
	// k3d would draw the token from a source that isn't safe for two clusters at once.
	config.Token = cmp.Or(config.Token, rand.Text()[:tokenLength])
	opts := &config.ClusterCreateOpts
	opts.GlobalLabels[docker.FormatLabel] = "1"
	opts.GlobalLabels[docker.CreationLabel] = rand.Text()
	opts.WaitForServer = true
	var caches []images.Cache
	if d.spec.ImageCache && config.Network.Name != "host" {
		caches = addCaches(opts)
	}
	if err := images.Pull(ctx, engine, d.spec.Log, neededImages(config)...); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, driver.StartTimeout))
	defer cancel()
	if err := d.mark(ctx, engine, opts.GlobalLabels[docker.CreationLabel]); err != nil {
		return err
	}
	restore := hideMountOptions(config.Nodes)
	err = k3dconfig.ValidateClusterConfig(ctx, runtimes.Docker, *config)
	restore()
	if err != nil {
		return err
	}
	chooseFixes()
	startCaches := func() { images.StartCaches(ctx, engine, d.spec.Log, config.Network.Name, caches) }
	return d.run(ctx, engine, config, quick, startCaches)
}

func neededImages(config *v1alpha5.ClusterConfig) []string {
	var names []string
	for _, node := range config.Nodes {
		names = append(names, node.Image)
	}
	if registry := config.ClusterCreateOpts.Registries.Create; registry != nil {
		names = append(names, registry.Image)
	}
	if needsToolsNode() || config.Network.Name == "host" {
		names = append(names, k3dtypes.GetToolsImage())
	}
	return names
}

// run is k3d's ClusterRun with another start, during which it starts the caches.
func (d *Driver) run(ctx context.Context, engine client.APIClient, config *v1alpha5.ClusterConfig, quick bool, startCaches func()) error {
	cluster, opts := &config.Cluster, &config.ClusterCreateOpts
	unlock, err := lockNetwork(ctx, cluster.Network.Name)
	if err != nil {
		return err
	}
	if err := createContainers(ctx, config, quick); err != nil {
		unlock()
		return err
	}
	start := k3dtypes.ClusterStartOpts{NodeHooks: opts.NodeHooks, Intent: k3dtypes.IntentClusterCreate, HostAliases: opts.HostAliases}
	if err := d.launch(ctx, cluster, start, quick, unlock, startCaches); err != nil {
		return err
	}
	if len(opts.Registries.Use) > 0 {
		server := cluster.Nodes[slices.IndexFunc(cluster.Nodes, isServer)]
		_, err := docker.Execute(ctx, engine, server.Name, nil, "kubectl", "apply", "-f", k3dtypes.DefaultLocalRegistryHostingConfigmapTempPath)
		if err != nil {
			d.spec.Warn(fmt.Sprintf("the ConfigMap that announces the local registry can't be made: %v", err))
		}
	}
	return nil
}

// createContainers makes the cluster's network, volume and containers.
func createContainers(ctx context.Context, config *v1alpha5.ClusterConfig, quick bool) error {
	if err := k3dclient.ClusterPrep(ctx, runtimes.Docker, config); err != nil {
		return err
	}
	if !quick {
		return k3dclient.ClusterCreate(ctx, runtimes.Docker, &config.Cluster, &config.ClusterCreateOpts)
	}
	if err := createAtOnce(ctx, &config.Cluster, &config.ClusterCreateOpts); err != nil {
		return quickStartError{err}
	}
	return nil
}

func isServer(node *k3dtypes.Node) bool { return node.Role == k3dtypes.ServerRole }
