package k3d

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// subnetAttempts allows for other programs taking the subnet that Docker has just shown to be free.
const subnetAttempts = 10

// lockNetwork keeps two clusters that share a network from choosing the same addresses.
func lockNetwork(ctx context.Context, name string) (unlock func(), err error) {
	return home.Lock(ctx, "network-"+driver.Digest([]byte(name))[:16], nil)
}

// attachedTo returns the containers of a network, running or not.
func attachedTo(ctx context.Context, name string) ([]types.Container, error) {
	containers, err := docker.List(ctx, "")
	return slices.DeleteFunc(containers, func(c types.Container) bool { return c.NetworkSettings.Networks[name] == nil }), err
}

// settleNetwork returns the network of a stopped cluster. Docker fixes addresses only in a network whose subnet was
// named at its creation, so one that k3d made is made anew on the same subnet, unless that would disturb others.
func settleNetwork(ctx context.Context, n docker.Nodes, name string) (network.Inspect, error) {
	details, err := n.Engine.NetworkInspect(ctx, name, network.InspectOptions{})
	missing := client.IsErrNotFound(err)
	if err != nil && !missing {
		return details, err
	}
	attached, err := attachedTo(ctx, name)
	if err != nil {
		return details, err
	}
	switch {
	case missing:
		details, err = formerNetwork(n.Members[0].Labels)
		if err != nil {
			return details, err
		}
	case details.Labels["app"] != "k3d" || slices.ContainsFunc(attached, needsNetworkAsItIs):
		return details, nil
	case wantsItsSubnetBack(ctx, n, details):
		details.IPAM = formerSubnet(n.Members[0].Labels)
	case isSettled(details):
		return details, nil
	}

	// Stopping halfway would leave registries cut off.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), driver.ChangeTimeout)
	defer cancel()
	rejoin, err := disconnect(ctx, n.Engine, name, attached)
	if err == nil && !missing {
		if refusal := n.Engine.NetworkRemove(ctx, details.ID); refusal != nil {
			return details, rejoin(ctx) // a container has joined it meanwhile
		}
	}
	if err == nil {
		err = createNetwork(ctx, n.Engine, details)
	}
	if err = errors.Join(err, rejoin(ctx)); err != nil {
		return details, fmt.Errorf("can't give the Docker network %s a fixed subnet: %w", name, err)
	}
	return n.Engine.NetworkInspect(ctx, name, network.InspectOptions{})
}

// formerNetwork describes the network that a node's labels name, and that has gone.
func formerNetwork(labels map[string]string) (network.Inspect, error) {
	name, subnet := labels[k3dtypes.LabelNetwork], labels[k3dtypes.LabelNetworkIPRange]
	if isExternal(labels) {
		return network.Inspect{}, fmt.Errorf("its Docker network %s has gone. Make it again, with: docker network create --subnet %s %[1]s", name, subnet)
	}
	return network.Inspect{Name: name, Driver: "bridge", Labels: k3dtypes.DefaultRuntimeLabels, IPAM: formerSubnet(labels)}, nil
}

func formerSubnet(labels map[string]string) network.IPAM {
	return network.IPAM{Config: []network.IPAMConfig{{Subnet: labels[k3dtypes.LabelNetworkIPRange]}}}
}

// ensureNetwork makes the network that a node's labels name, if that has gone.
func ensureNetwork(ctx context.Context, engine client.APIClient, labels map[string]string) error {
	if _, err := engine.NetworkInspect(ctx, labels[k3dtypes.LabelNetwork], network.InspectOptions{}); !client.IsErrNotFound(err) {
		return err
	}
	former, err := formerNetwork(labels)
	if err != nil {
		return err
	}
	return createNetwork(ctx, engine, former)
}

// wantsItsSubnetBack reports whether a cluster's own network has been on another subnet since its server last ran, as
// it may be when a snapshot and the cluster that it replaces take turns.
func wantsItsSubnetBack(ctx context.Context, n docker.Nodes, details network.Inspect) bool {
	server := n.Members[0]
	now, _ := poolOf(details)
	former, _ := netip.ParsePrefix(server.Labels[k3dtypes.LabelNetworkIPRange])
	if isExternal(server.Labels) || former == now.subnet {
		return false
	}
	noted, current := readNote(ctx, n.Engine, server)
	return current && former.Contains(noted[docker.Name(server)])
}

// isSettled reports whether settleNetwork made a network.
func isSettled(details network.Inspect) bool { return details.Labels[docker.FormatLabel] != "" }

// isExternal reports whether a node's labels say that its network was there before the cluster. k3d also says so of
// one that an interrupted run of its own left behind.
func isExternal(labels map[string]string) bool {
	own := k3dtypes.DefaultObjectNamePrefix + "-" + labels[k3dtypes.LabelClusterName]
	return labels[k3dtypes.LabelNetworkExternal] == "true" && labels[k3dtypes.LabelNetwork] != own
}

// needsNetworkAsItIs is false for a registry, which is found by name, and for k3d's stopped nodes.
func needsNetworkAsItIs(c types.Container) bool {
	return c.Labels["app"] != "k3d" || !isStopped(c) && role(c) != k3dtypes.RegistryRole
}

func isStopped(c types.Container) bool { return c.State == "exited" || c.State == "created" }

// disconnect takes containers off a network. Also after an error, rejoin puts them back with the settings that they had.
func disconnect(ctx context.Context, engine client.APIClient, name string, containers []types.Container) (rejoin func(context.Context) error, err error) {
	left := map[string]*network.EndpointSettings{}
	rejoin = func(ctx context.Context) (err error) {
		for id, settings := range left {
			if engine.NetworkConnect(ctx, name, id, settings) != nil {
				// Its fixed address isn't in the subnet any more.
				err = errors.Join(err, engine.NetworkConnect(ctx, name, id, &network.EndpointSettings{Aliases: settings.Aliases}))
			}
		}
		return err
	}
	for _, c := range containers {
		details, err := engine.ContainerInspect(ctx, c.ID)
		if err != nil {
			return rejoin, err
		}
		endpoint := details.NetworkSettings.Networks[name]
		if endpoint == nil {
			continue
		}
		if err := engine.NetworkDisconnect(ctx, name, c.ID, true); err != nil {
			return rejoin, err
		}
		left[c.ID] = &network.EndpointSettings{IPAMConfig: endpoint.IPAMConfig, Aliases: endpoint.Aliases}
	}
	return rejoin, nil
}

// createNetwork makes a network like one that has gone, on another subnet only if its own is taken. Docker hands out
// the upper half, so that no other container gets the address of a stopped node.
func createNetwork(ctx context.Context, engine client.APIClient, like network.Inspect) error {
	options := network.CreateOptions{Driver: like.Driver, Options: like.Options, EnableIPv6: &like.EnableIPv6, Labels: maps.Clone(like.Labels)}
	options.Labels[docker.FormatLabel] = "1"
	var err error
	for range subnetAttempts {
		options.IPAM = &network.IPAM{Config: slices.Clone(like.IPAM.Config)}
		for i, pool := range options.IPAM.Config {
			if subnet, _ := netip.ParsePrefix(pool.Subnet); subnet.Addr().Is4() {
				options.IPAM.Config[i].Gateway = cmp.Or(pool.Gateway, subnet.Addr().Next().String())
				options.IPAM.Config[i].IPRange = upperHalf(subnet).String()
			}
		}
		_, err = engine.NetworkCreate(ctx, like.Name, options)
		if err == nil {
			return nil
		}
		free, probeErr := freeSubnet(ctx, engine, like)
		if probeErr != nil {
			return errors.Join(err, probeErr)
		}
		like.IPAM = free
	}
	return err
}

// freeSubnet has Docker choose, since only it knows its pools and the host's routes.
func freeSubnet(ctx context.Context, engine client.APIClient, like network.Inspect) (network.IPAM, error) {
	created, err := engine.NetworkCreate(ctx, like.Name, network.CreateOptions{Driver: like.Driver, EnableIPv6: &like.EnableIPv6, Labels: like.Labels})
	if err != nil {
		return network.IPAM{}, err
	}
	details, err := engine.NetworkInspect(ctx, created.ID, network.InspectOptions{})
	return details.IPAM, errors.Join(err, engine.NetworkRemove(ctx, created.ID))
}

// removeNetwork removes a network that k3d made, unless something other than registries still uses it.
func removeNetwork(ctx context.Context, engine client.APIClient, name string) error {
	details, err := engine.NetworkInspect(ctx, name, network.InspectOptions{})
	if client.IsErrNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if details.Name != name || details.Labels["app"] != "k3d" {
		return nil
	}
	members, err := attachedTo(ctx, name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(members, func(c types.Container) bool { return role(c) != k3dtypes.RegistryRole }) {
		return nil
	}
	if err := docker.Each(members, func(c types.Container) error { return engine.NetworkDisconnect(ctx, name, c.ID, true) }); err != nil {
		return err
	}
	return engine.NetworkRemove(ctx, name)
}
