package provider

import (
	"context"
	"fmt"

	"github.com/getdeck/deck/provider/internal/driver"
)

// byContext is the provider that makes no cluster, and uses the one that a context of the kubeconfig names.
const byContext = "kubectlctx"

func init() { register(description{name: byContext, prominence: -1}) }

func (p *Provider) connectContext(ctx context.Context) (*Cluster, error) {
	loaded, err := loadContext(p.options.Context)
	if err != nil {
		return nil, err
	}
	name, config := loaded.name, loaded.config
	if err := driver.Probe(ctx, config, "/version"); err != nil {
		return nil, fmt.Errorf("the cluster of context %s, at %s, can't be used: %w. Start it, or pick another with --context", name, config.Host, err)
	}
	c := &Cluster{Name: name, Context: name, Provider: p.Kind, Ports: []Port{}, Config: config, ContextNamespace: loaded.namespace}
	// A cluster on this machine has the same nodes and ports by whichever name it is reached.
	for _, d := range registry {
		if d.findByServer == nil {
			continue
		}
		if s, found := d.findByServer(ctx, config.Host); found {
			c.NoPods = d.noPods
			c.Ports = publicPorts(s.Ports)
			c.NoControllers = s.NoControllers
			break
		}
	}
	return c, nil
}
