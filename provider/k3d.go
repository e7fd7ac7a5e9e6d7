package provider

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	k3dlog "github.com/k3d-io/k3d/v5/pkg/logger"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3d "github.com/k3d-io/k3d/v5/pkg/types"
	k3dversion "github.com/k3d-io/k3d/v5/version"
	"github.com/sirupsen/logrus"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	k3dClusterLabel = k3d.LabelClusterName
	// formatLabel marks what deck made, with the version of its labels.
	formatLabel = "deck.getdeck.dev/format"
	// cachesLabel lists the image caches that a cluster's nodes use.
	cachesLabel = "deck.getdeck.dev/image-caches"
	loopback    = "127.0.0.1"
)

type k3dDriver struct {
	*Provider
	simple v1alpha5.SimpleConfig
}

// k3dLog receives what k3d logs. k3d has one logger for the process, so it goes to the latest provider.
type k3dLog struct{ options atomic.Pointer[Options] }

// Levels stops at Info, since k3d's debug lines hold tokens and kubeconfigs.
func (*k3dLog) Levels() []logrus.Level { return logrus.AllLevels[:logrus.DebugLevel] }

func (l *k3dLog) Fire(entry *logrus.Entry) error {
	if options := l.options.Load(); entry.Level <= logrus.FatalLevel {
		options.Warn("k3d: " + entry.Message)
	} else {
		options.Debug("k3d: " + entry.Message)
	}
	return nil
}

var k3dLogHook = sync.OnceValue(func() *k3dLog {
	// k3d's own build sets these with linker flags, which go install can't.
	k3dversion.Version, k3dversion.K3sVersion = "v"+k3dVersion, k3sTag
	hook := &k3dLog{}
	k3dlog.Log().SetOutput(io.Discard)
	k3dlog.Log().AddHook(hook)
	return hook
})

func setUpK3d(options Options) { k3dLogHook().options.Store(&options) }

func (d *k3dDriver) nodes(ctx context.Context) (nodeSet, error) {
	return findNodes(ctx, k3dClusterLabel+"="+d.Name, k3d.LabelRole, string(k3d.ServerRole), string(k3d.AgentRole))
}

func role(c types.Container) k3d.Role { return k3d.Role(c.Labels[k3d.LabelRole]) }

// isTools reports whether a container is k3d's short-lived helper.
func isTools(c types.Container) bool { return role(c) == "" || role(c) == k3d.NoRole }

func (d *k3dDriver) inspect(ctx context.Context) (status, error) {
	n, err := d.nodes(ctx)
	if err != nil {
		return status{}, err
	}
	s, err := n.status(ctx, d.Name, isTools)
	s.halfMade = s.exists && s.record == nil && n.kubelets[0].Labels[formatLabel] != ""
	return s, err
}

func (d *k3dDriver) save(ctx context.Context, r record) error { return saveInNode(ctx, d, r) }

func (d *k3dDriver) kubeconfig(ctx context.Context) (*clientcmdapi.Config, error) {
	return k3dclient.KubeconfigGet(ctx, runtimes.Docker, &k3d.Cluster{Name: d.Name})
}

func (d *k3dDriver) stop(ctx context.Context) error { return stopNodes(ctx, d) }

// remove does what k3d's ClusterDelete does, and also when no node was made or the nodes are half made.
func (d *k3dDriver) remove(ctx context.Context) error {
	n, err := d.nodes(ctx)
	if err != nil {
		return err
	}
	name, external := k3d.DefaultObjectNamePrefix+"-"+d.Name, false
	if len(n.kubelets) > 0 {
		labels := n.kubelets[0].Labels
		// k3d also calls a network external that an interrupted run of its own left behind.
		external = labels[k3d.LabelNetworkExternal] == "true" && labels[k3d.LabelNetwork] != name
		name = labels[k3d.LabelNetwork]
	}
	own := slices.DeleteFunc(n.all, func(c types.Container) bool {
		for joined := range c.NetworkSettings.Networks {
			if role(c) == k3d.RegistryRole && !slices.Contains([]string{name, "bridge", "host"}, joined) {
				return true // another cluster uses this registry too
			}
		}
		return false
	})
	if err := each(own, func(c types.Container) error { return removeContainer(ctx, n.engine, c.ID) }); err != nil {
		return err
	}
	if !external {
		if err := removeNetwork(ctx, n.engine, name); err != nil {
			return err
		}
	}
	return removeVolumes(ctx, n.engine, k3dClusterLabel+"="+d.Name)
}

// removeNetwork removes a network that k3d made, unless something other than registries still uses it.
func removeNetwork(ctx context.Context, engine client.APIClient, name string) error {
	details, err := engine.NetworkInspect(ctx, name, network.InspectOptions{})
	if client.IsErrNotFound(err) || err == nil && (details.Name != name || details.Labels["app"] != "k3d") {
		return nil
	} else if err != nil {
		return err
	}
	containers, err := listContainers(ctx, "")
	if err != nil {
		return err
	}
	members := slices.DeleteFunc(containers, func(c types.Container) bool { return c.NetworkSettings.Networks[name] == nil })
	if slices.ContainsFunc(members, func(c types.Container) bool { return role(c) != k3d.RegistryRole }) {
		return nil
	}
	if err := each(members, func(c types.Container) error { return engine.NetworkDisconnect(ctx, name, c.ID, true) }); err != nil {
		return err
	}
	return engine.NetworkRemove(ctx, name)
}
