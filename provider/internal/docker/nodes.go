package docker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	recordFile = "/etc/deck-cluster.json"
	apiPort    = 6443
)

// Cluster says by which labels the containers of one cluster are found.
type Cluster struct {
	Name string
	// NameLabel holds the cluster's name, and RoleLabel the container's role.
	NameLabel, RoleLabel                string
	ServerRole, AgentRole, BalancerRole string
	// ServerGrace, if not zero, is how long a server has to stop before it is killed, in place of Docker's 10 s.
	ServerGrace time.Duration
}

// Nodes is the containers of one cluster, each list in name order.
type Nodes struct {
	Engine client.APIClient
	// All holds every container, and Kubelets those that run pods, the servers first. Members adds the load balancer to those.
	All, Kubelets, Members []types.Container

	cluster Cluster
	// aside holds the containers of a swap that aren't the cluster's yet, or any more. All lacks them.
	aside []types.Container
}

// ClusterNames returns the values that containers have for a label.
func ClusterNames(ctx context.Context, nameLabel string) ([]string, error) {
	containers, err := List(ctx, nameLabel)
	if err != nil {
		return nil, errors.New("Docker doesn't answer") // without advice, since the user may have no use for Docker
	}
	var names []string
	for _, c := range containers {
		name := c.Labels[nameLabel]
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Nodes looks the cluster's containers up.
func (c Cluster) Nodes(ctx context.Context) (Nodes, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return Nodes{}, err
	}
	all, err := List(ctx, c.NameLabel+"="+c.Name)
	if err != nil {
		return Nodes{}, err
	}
	slices.SortFunc(all, func(a, b types.Container) int { return strings.Compare(Name(a), Name(b)) })
	n := Nodes{Engine: engine, cluster: c}
	for _, found := range all {
		if IsAside(Name(found)) {
			n.aside = append(n.aside, found)
		} else {
			n.All = append(n.All, found)
		}
	}
	n.Kubelets = slices.Concat(n.withRole(c.ServerRole), n.withRole(c.AgentRole))
	n.Members = slices.Concat(n.Kubelets, n.withRole(c.BalancerRole))
	return n, nil
}

func (n Nodes) withRole(role string) []types.Container {
	return slices.DeleteFunc(slices.Clone(n.All), func(c types.Container) bool { return c.Labels[n.cluster.RoleLabel] != role })
}

// Servers returns how many servers there are.
func (n Nodes) Servers() int { return len(n.withRole(n.cluster.ServerRole)) }

// HasBalancer reports whether there is a load balancer.
func (n Nodes) HasBalancer() bool { return len(n.Members) > len(n.Kubelets) }

// Stop stops all of the cluster's containers.
func (c Cluster) Stop(ctx context.Context) error {
	n, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	return Each(n.All, func(node types.Container) error {
		var options container.StopOptions
		if c.ServerGrace != 0 && node.Labels[c.RoleLabel] == c.ServerRole {
			options.Timeout = new(int(c.ServerGrace.Seconds()))
		}
		return n.Engine.ContainerStop(ctx, node.ID, options)
	})
}

// NodeStarts returns when each container that runs pods was last started. A node has its container's name.
func (c Cluster) NodeStarts(ctx context.Context) (map[string]time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	n, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	starts := map[string]time.Time{}
	for _, node := range n.Kubelets {
		details, err := n.Engine.ContainerInspect(ctx, node.ID)
		if err != nil {
			return nil, err
		}
		if started, err := time.Parse(time.RFC3339Nano, details.State.StartedAt); err == nil {
			starts[Name(node)] = started
		}
	}
	return starts, nil
}

// Save stores the record in each of the cluster's members, so that whichever is left can say whose it is.
func (c Cluster) Save(ctx context.Context, r driver.Record) error {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	n, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	if len(n.Kubelets) == 0 {
		return errors.New("the cluster's nodes have gone")
	}
	return Each(n.Members, func(member types.Container) error { return WriteRecord(ctx, n.Engine, member.ID, r) })
}

// WriteRecord stores the record in one container.
func WriteRecord(ctx context.Context, engine client.APIClient, id string, r driver.Record) error {
	return WriteFile(ctx, engine, id, recordFile, r.Encode())
}

// Status describes the cluster. Containers for which optional is true needn't run for the cluster to.
func (n Nodes) Status(ctx context.Context, optional func(types.Container) bool) (driver.Status, error) {
	if len(n.Members) == 0 {
		return driver.Status{}, nil
	}
	missed := func(c types.Container) bool { return c.State != "running" && !optional(c) }
	s := driver.Status{Exists: true, Running: !slices.ContainsFunc(n.All, missed), Ports: n.publishedPorts()}
	if n.Servers() == 0 {
		s.Lost = "its server"
	}
	for _, member := range n.Members {
		s.Parts = append(s.Parts, Name(member))
	}
	var err error
	for _, member := range n.Members {
		s.Record, err = n.record(ctx, member)
		if s.Record != nil || err != nil {
			break
		}
	}
	return s, err
}

// publishedPorts leaves out the API's, which the kubeconfig has.
func (n Nodes) publishedPorts() []driver.Port {
	var ports []driver.Port
	for _, c := range n.All {
		for _, port := range c.Ports {
			if port.PublicPort != 0 && port.PrivatePort != apiPort {
				ports = append(ports, driver.Port{Host: int(port.PublicPort), Container: int(port.PrivatePort), Protocol: port.Type})
			}
		}
	}
	slices.SortFunc(ports, func(a, b driver.Port) int {
		return cmp.Or(a.Container-b.Container, a.Host-b.Host, strings.Compare(a.Protocol, b.Protocol))
	})
	return slices.Compact(ports)
}

// record returns nil if the container holds none.
func (n Nodes) record(ctx context.Context, c types.Container) (*driver.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	data, err := ReadFile(ctx, n.Engine, c.ID, recordFile)
	if data == nil || err != nil {
		return nil, err
	}
	return driver.DecodeRecord(n.cluster.Name, data)
}
