package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	recordDir  = "/etc"
	recordFile = "deck-cluster.json"
	apiPort    = 6443
)

// Cluster says by which labels the containers of one cluster are found.
type Cluster struct {
	Name string
	// NameLabel holds the cluster's name, and RoleLabel one of the two roles if the container runs pods.
	NameLabel, RoleLabel  string
	ServerRole, AgentRole string
}

// Nodes is the containers of one cluster, each list in name order.
type Nodes struct {
	Engine client.APIClient
	// All holds every container, and Kubelets those that run pods, the servers first.
	All, Kubelets []types.Container

	cluster string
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
	engine, err := Engine()
	if err != nil {
		return Nodes{}, err
	}
	all, err := List(ctx, c.NameLabel+"="+c.Name)
	if err != nil {
		return Nodes{}, err
	}
	slices.SortFunc(all, func(a, b types.Container) int { return strings.Compare(Name(a), Name(b)) })
	n := Nodes{Engine: engine, All: all, cluster: c.Name}
	for _, role := range []string{c.ServerRole, c.AgentRole} {
		for _, node := range all {
			if node.Labels[c.RoleLabel] == role {
				n.Kubelets = append(n.Kubelets, node)
			}
		}
	}
	return n, nil
}

// Stop stops all of the cluster's containers.
func (c Cluster) Stop(ctx context.Context) error {
	n, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	return Each(n.All, func(node types.Container) error { return n.Engine.ContainerStop(ctx, node.ID, container.StopOptions{}) })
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

// Save stores the record in the cluster's first node.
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
	data := r.Encode()
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	if err := writer.WriteHeader(&tar.Header{Name: recordFile, Mode: 0o600, Size: int64(len(data))}); err != nil {
		return err
	}
	if _, err := writer.Write(data); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return n.Engine.CopyToContainer(ctx, n.Kubelets[0].ID, recordDir, &packed, container.CopyToContainerOptions{})
}

// Status describes the cluster. Containers for which optional is true needn't run for the cluster to.
func (n Nodes) Status(ctx context.Context, optional func(types.Container) bool) (driver.Status, error) {
	if len(n.Kubelets) == 0 {
		return driver.Status{}, nil
	}
	missed := func(c types.Container) bool { return c.State != "running" && !optional(c) }
	record, err := n.record(ctx)
	return driver.Status{Exists: true, Running: !slices.ContainsFunc(n.All, missed), Ports: n.publishedPorts(), Record: record}, err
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

// record returns nil if the first node holds none.
func (n Nodes) record(ctx context.Context) (*driver.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	stream, _, err := n.Engine.CopyFromContainer(ctx, n.Kubelets[0].ID, recordDir+"/"+recordFile)
	if client.IsErrNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	reader := tar.NewReader(stream)
	if _, err := reader.Next(); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	return driver.DecodeRecord(n.cluster, data)
}
