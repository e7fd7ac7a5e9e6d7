package provider

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/getdeck/deck/provider/internal/driver"
)

// Cluster is a cluster that answers.
type Cluster struct {
	Name     string `json:"name"`
	Context  string `json:"context"`
	Provider string `json:"provider"`
	Ports    []Port `json:"ports"`
	// Expires is zero if the cluster has no TTL.
	Expires time.Time `json:"expires,omitzero"`

	Config *rest.Config `json:"-"`
	// ContextNamespace is the one that a context of the user's names, if it does.
	ContextNamespace string `json:"-"`
	// NoPods says that the cluster has no nodes, and NoControllers that it has no controller manager either.
	NoPods        bool `json:"-"`
	NoControllers bool `json:"-"`
	// Images maps each image that was loaded from the local Docker to its ID.
	Images map[string]string `json:"-"`
	// HostPorts maps each TCP host port that the Deckfile names to the one in use, or to 0 if it isn't published.
	HostPorts map[int]int `json:"-"`
	// NodeStarts maps the name of each node that runs in Docker to when its container was last started.
	NodeStarts map[string]time.Time `json:"-"`
}

// Port is a port of the cluster that is published on the host.
type Port struct {
	Host      int    `json:"host"`
	Container int    `json:"container"`
	Protocol  string `json:"protocol"`
}

// publicPorts never returns nil, which JSON would show as null.
func publicPorts(ports []driver.Port) []Port {
	public := []Port{}
	for _, port := range ports {
		public = append(public, Port(port))
	}
	return public
}

// Connect returns the cluster if it is running. It changes nothing.
func (p *Provider) Connect(ctx context.Context) (*Cluster, error) {
	if err := p.description.unavailable; err != nil {
		return nil, err
	}
	if !p.hasDriver() {
		return p.connectContext(ctx)
	}
	return p.connect(ctx, false)
}

func (p *Provider) connect(ctx context.Context, addContext bool) (*Cluster, error) {
	s, err := p.driver().Inspect(ctx)
	switch {
	case err != nil:
		return nil, err
	case !s.Exists || s.HalfMade:
		return nil, fmt.Errorf("the %s cluster %s doesn't exist. deck get makes it", p.Kind, p.Name)
	case s.Lost != "":
		return nil, p.lostError(s)
	case !s.Running:
		return nil, fmt.Errorf("the %s cluster %s is stopped. deck get starts it", p.Kind, p.Name)
	}
	kubeconfig, err := p.driver().Kubeconfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("can't get the kubeconfig of cluster %s: %w", p.Name, err)
	}
	c := p.describe(s)
	c.Context = kubeconfig.CurrentContext
	c.Config, err = clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	if runner, ok := p.driver().(driver.NodeRunner); ok {
		c.NodeStarts, err = runner.NodeStarts(ctx)
		if err != nil {
			return nil, fmt.Errorf("can't inspect the nodes of cluster %s: %w", p.Name, err)
		}
	}
	if addContext {
		if err := mergeKubeconfig(ctx, kubeconfig, !p.config.KeepContext); err != nil {
			return nil, fmt.Errorf("the cluster is running, but its context can't be added to your kubeconfig: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	await := func(ctx context.Context) error { return driver.AwaitAPI(ctx, c.Config, func() error { return nil }) }
	if mender, ok := p.driver().(driver.Mender); ok {
		return c, mender.Watch(ctx, await)
	}
	return c, await(ctx)
}

func (p *Provider) describe(s driver.Status) *Cluster {
	c := &Cluster{
		Name: p.Name, Provider: p.Kind, Ports: publicPorts(s.Ports),
		NoPods: p.description.noPods, NoControllers: s.NoControllers, HostPorts: map[int]int{},
	}
	for _, port := range p.unpublished {
		if port.Protocol == "tcp" {
			c.HostPorts[port.Number] = 0
		}
	}
	if s.Record != nil {
		c.Expires = s.Record.Expires
		c.Images = s.Record.Images
		maps.Copy(c.HostPorts, s.Record.MovedPorts)
	}
	return c
}
