package provider

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"
)

// nodeDriver is a driver whose nodes are containers.
type nodeDriver interface {
	nodes(ctx context.Context) (nodeSet, error)
}

// nodeSet is the containers of one cluster, each list in name order.
type nodeSet struct {
	engine client.APIClient
	// all holds every container, and kubelets those that run pods, the servers first.
	all, kubelets []types.Container
}

const (
	recordDir, recordFile = "/etc", "deck-cluster.json"
	apiPort               = 6443
)

func findNodes(ctx context.Context, cluster, roleLabel, serverRole, agentRole string) (nodeSet, error) {
	engine, err := docker()
	if err != nil {
		return nodeSet{}, err
	}
	set := nodeSet{engine: engine}
	set.all, err = listContainers(ctx, cluster)
	slices.SortFunc(set.all, func(a, b types.Container) int { return strings.Compare(containerName(a), containerName(b)) })
	for _, role := range []string{serverRole, agentRole} {
		for _, c := range set.all {
			if c.Labels[roleLabel] == role {
				set.kubelets = append(set.kubelets, c)
			}
		}
	}
	return set, err
}

// status describes the cluster. Containers for which optional is true needn't run for the cluster to.
func (n nodeSet) status(ctx context.Context, cluster string, optional func(types.Container) bool) (s status, err error) {
	s.exists, s.running = len(n.kubelets) > 0, true
	if !s.exists {
		return status{}, nil
	}
	for _, c := range n.all {
		s.running = s.running && (c.State == "running" || optional(c))
		for _, port := range c.Ports {
			published := Port{int(port.PublicPort), int(port.PrivatePort), port.Type}
			if port.PublicPort != 0 && port.PrivatePort != apiPort && !slices.Contains(s.ports, published) {
				s.ports = append(s.ports, published)
			}
		}
	}
	slices.SortFunc(s.ports, func(a, b Port) int {
		return cmp.Or(a.Container-b.Container, a.Host-b.Host, strings.Compare(a.Protocol, b.Protocol))
	})

	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	stream, _, err := n.engine.CopyFromContainer(ctx, n.kubelets[0].ID, recordDir+"/"+recordFile)
	if client.IsErrNotFound(err) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	defer stream.Close()
	reader := tar.NewReader(stream)
	if _, err := reader.Next(); err != nil {
		return s, err
	}
	data, err := io.ReadAll(reader)
	if err == nil {
		s.record, err = decodeRecord(cluster, data)
	}
	return s, err
}

func saveInNode(ctx context.Context, d nodeDriver, r record) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	n, err := d.nodes(ctx)
	if err != nil {
		return err
	}
	if len(n.kubelets) == 0 {
		return errors.New("the cluster's nodes have gone")
	}
	var packed bytes.Buffer
	data, writer := r.encode(), tar.NewWriter(&packed)
	err = writer.WriteHeader(&tar.Header{Name: recordFile, Mode: 0o600, Size: int64(len(data))})
	_, writeErr := writer.Write(data)
	if err := errors.Join(err, writeErr, writer.Close()); err != nil {
		return err
	}
	return n.engine.CopyToContainer(ctx, n.kubelets[0].ID, recordDir, &packed, container.CopyToContainerOptions{})
}

// each does something to containers side by side.
func each(containers []types.Container, do func(types.Container) error) error {
	var group errgroup.Group
	for _, c := range containers {
		group.Go(func() error {
			if err := do(c); err != nil {
				return fmt.Errorf("%s: %w", containerName(c), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func stopNodes(ctx context.Context, d nodeDriver) error {
	n, err := d.nodes(ctx)
	if err != nil {
		return err
	}
	return each(n.all, func(c types.Container) error { return n.engine.ContainerStop(ctx, c.ID, container.StopOptions{}) })
}

// stoppedPorts returns the host ports that containers which aren't running will bind when they start.
func stoppedPorts(ctx context.Context, engine client.APIClient, containers []types.Container) []hostPort {
	var ports []hostPort
	for _, c := range containers {
		if c.State == "running" {
			continue
		}
		details, err := engine.ContainerInspect(ctx, c.ID)
		if err != nil {
			continue // it has gone since
		}
		for port, bindings := range details.HostConfig.PortBindings {
			for _, binding := range bindings {
				if number, _ := strconv.Atoi(binding.HostPort); number != 0 {
					ports = append(ports, hostPort{binding.HostIP, number, port.Proto()})
				}
			}
		}
	}
	return ports
}

// newPortPicker returns a picker that leaves stopped clusters their ports.
func newPortPicker(ctx context.Context, engine client.APIClient, clusterLabel string) *portPicker {
	picker := &portPicker{avoid: map[int]bool{}}
	containers, _ := listContainers(ctx, clusterLabel)
	for _, port := range stoppedPorts(ctx, engine, containers) {
		picker.avoid[port.number] = true
	}
	return picker
}
