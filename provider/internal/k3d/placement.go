package k3d

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// maxPlaceholders bounds the containers that are started only to take up an address.
const maxPlaceholders = 64

// placement is k3d's runtime for one start of a cluster, in which each container gets the address that it had.
//
// Where Docker can fix addresses, that is done before the start. Elsewhere it hands out the lowest free one, so
// placeholders take up all that are low enough, and each makes way for its node.
type placement struct {
	runtimes.Runtime
	engine  client.APIClient
	network string

	mutex sync.Mutex
	// waiting has the containers that are yet to start.
	waiting addresses
	// placeholders holds container IDs. It is nil if the addresses are fixed.
	placeholders map[netip.Addr]string
	// rejoin puts back the registries that had a node's address.
	rejoin func(context.Context) error
}

// place prepares the start of a stopped cluster. The caller holds the network's lock, and calls finish even after an error.
func (d *Driver) place(ctx context.Context, name string) (*placement, error) {
	p := &placement{Runtime: runtimes.Docker, network: name}
	n, err := d.containers.Nodes(ctx)
	if err != nil || len(n.Members) == 0 || name == "host" || name == "bridge" {
		return p, err
	}
	p.engine = n.Engine
	details, err := settleNetwork(ctx, n, name)
	if err != nil {
		return p, err
	}
	pool, found := poolOf(details)
	if !found {
		return p, nil
	}
	own, known, err := d.survey(ctx, name)
	if err != nil {
		return p, err
	}
	if err := p.evictRegistries(ctx, own, known); err != nil {
		return p, err
	}
	var names []string
	for _, c := range own {
		names = append(names, docker.Name(c))
	}
	// New addresses are far from those that Docker hands out next.
	parts := []netip.Prefix{upperHalf(pool.dynamic), pool.dynamic}
	if isSettled(details) {
		parts = []netip.Prefix{pool.subnet}
	}
	p.waiting, err = known.assign(names, pool, parts...)
	if err != nil {
		return p, err
	}
	fixed, err := p.fix(ctx, own, details.ID)
	if err == nil && !fixed {
		p.waiting, err = known.assign(names, pool, pool.dynamic)
		if err == nil {
			err = p.startPlaceholders(ctx, n.Kubelets[0], pool, known.held)
		}
	}
	if err == nil {
		d.warnOfMoves(n.Kubelets, known, p.waiting)
	}
	return p, err
}

// survey returns the cluster's stopped containers, the nodes first, and the claims of all in their network.
func (d *Driver) survey(ctx context.Context, network string) ([]types.Container, claims, error) {
	n, err := d.containers.Nodes(ctx)
	if err != nil {
		return nil, claims{}, err
	}
	others, err := attachedTo(ctx, network)
	others = slices.DeleteFunc(others, func(c types.Container) bool { return c.Labels[k3dtypes.LabelClusterName] == d.spec.Name })
	registries := slices.DeleteFunc(slices.Clone(n.All), func(c types.Container) bool { return role(c) != k3dtypes.RegistryRole })
	own := slices.DeleteFunc(slices.Concat(n.Members, registries), func(c types.Container) bool { return !isStopped(c) })
	return own, gatherClaims(ctx, n.Engine, slices.Concat(n.All, others), network), err
}

// evictRegistries takes registries and image caches that have a node's address off the network until the nodes run.
func (p *placement) evictRegistries(ctx context.Context, own []types.Container, known claims) error {
	attached, err := attachedTo(ctx, p.network)
	if err != nil {
		return err
	}
	var evicted []types.Container
	for _, c := range attached {
		address, running := known.held[docker.Name(c)]
		wanted := slices.ContainsFunc(own, func(node types.Container) bool { return known.last(docker.Name(node)) == address })
		if running && wanted && role(c) == k3dtypes.RegistryRole {
			evicted = append(evicted, c)
			delete(known.held, docker.Name(c))
		}
	}
	p.rejoin, err = disconnect(ctx, p.engine, p.network, evicted)
	return err
}

// fix has Docker give each container its address whenever it starts. It returns false if Docker refuses.
func (p *placement) fix(ctx context.Context, containers []types.Container, networkID string) (fixed bool, err error) {
	// Stopping halfway would leave a container with no network.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), driver.ChangeTimeout)
	defer cancel()
	fixed = true
	for _, c := range containers {
		address := p.waiting[docker.Name(c)].String()
		if endpoint := c.NetworkSettings.Networks[p.network]; endpoint != nil {
			// A stopped container keeps the ID of a network that has since been made anew, and can't start with it.
			sameNetwork := endpoint.NetworkID == "" || endpoint.NetworkID == networkID
			if sameNetwork && fixedAddress(c, p.network) == address {
				continue
			}
			if err := p.engine.NetworkDisconnect(ctx, p.network, c.ID, true); err != nil {
				return false, err
			}
		}
		refusal := p.engine.NetworkConnect(ctx, p.network, c.ID, &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: address}})
		if refusal == nil {
			continue
		}
		fixed = false
		if err := p.engine.NetworkConnect(ctx, p.network, c.ID, nil); err != nil {
			return false, err
		}
	}
	return fixed, nil
}

// startPlaceholders takes up every free address as far as the highest that a node is to have.
func (p *placement) startPlaceholders(ctx context.Context, node types.Container, pool pool, held addresses) error {
	p.placeholders = map[netip.Addr]string{}
	highest := slices.MaxFunc(slices.Collect(maps.Values(p.waiting)), netip.Addr.Compare)
	taken := slices.Collect(maps.Values(held))
	count := 0
	for address := range pool.in(pool.dynamic) {
		if highest.Less(address) || count == maxPlaceholders {
			break
		}
		if !slices.Contains(taken, address) {
			count++
		}
	}
	// With no role, one that a killed run leaves is removed as k3d's helper is.
	labels := map[string]string{k3dtypes.LabelClusterName: node.Labels[k3dtypes.LabelClusterName]}
	settings := &container.Config{Image: node.ImageID, Entrypoint: []string{"sleep"}, Cmd: []string{fmt.Sprint(driver.StartTimeout.Seconds())}, Labels: labels}
	var group errgroup.Group
	for range count {
		group.Go(func() error {
			created, err := p.engine.ContainerCreate(ctx, settings, &container.HostConfig{NetworkMode: container.NetworkMode(p.network), AutoRemove: true}, nil, nil, "")
			if err != nil {
				return err
			}
			startErr := p.engine.ContainerStart(ctx, created.ID, container.StartOptions{})
			details, err := p.engine.ContainerInspect(ctx, created.ID)
			if err := errors.Join(startErr, err); err != nil {
				return errors.Join(err, docker.Remove(context.WithoutCancel(ctx), p.engine, created.ID))
			}
			address, err := netip.ParseAddr(details.NetworkSettings.Networks[p.network].IPAddress)
			p.mutex.Lock()
			defer p.mutex.Unlock()
			p.placeholders[address] = created.ID
			return err
		})
	}
	return group.Wait()
}

func (d *Driver) warnOfMoves(nodes []types.Container, known claims, chosen addresses) {
	for _, c := range nodes {
		name := docker.Name(c)
		last := known.last(name)
		if !last.IsValid() || !chosen[name].IsValid() || last == chosen[name] {
			continue
		}
		reason := "is no longer free"
		for holder, address := range known.held {
			if address == last {
				reason = "is taken by the container " + holder
			}
		}
		d.spec.Warn(fmt.Sprintf("node %s moves to %s, since its address %s %s.", name, chosen[name], last, reason))
	}
}

// StartNode starts a container with its address.
func (p *placement) StartNode(ctx context.Context, node *k3dtypes.Node) error {
	if err := p.start(ctx, node); err != nil {
		return err
	}
	p.mutex.Lock()
	delete(p.waiting, node.Name)
	last := len(p.waiting) == 0
	p.mutex.Unlock()
	if last {
		return p.finish(ctx) // before k3d tells CoreDNS of the network's members
	}
	return nil
}

func (p *placement) start(ctx context.Context, node *k3dtypes.Node) error {
	if p.placeholders == nil {
		return p.Runtime.StartNode(ctx, node)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	address := p.waiting[node.Name]
	if id, found := p.placeholders[address]; found {
		if err := docker.Remove(ctx, p.engine, id); err != nil {
			return err
		}
		delete(p.placeholders, address)
	}
	return p.Runtime.StartNode(ctx, node)
}

// finish removes the placeholders that are left, and puts the registries back. It may be repeated.
func (p *placement) finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), driver.ChangeTimeout)
	defer cancel()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var group errgroup.Group
	if rejoin := p.rejoin; rejoin != nil {
		group.Go(func() error { return rejoin(ctx) })
		p.rejoin = nil
	}
	for _, id := range p.placeholders {
		group.Go(func() error { return docker.Remove(ctx, p.engine, id) })
	}
	clear(p.placeholders)
	return group.Wait()
}
