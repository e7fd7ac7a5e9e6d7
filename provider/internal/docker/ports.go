package docker

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/provider/internal/driver"
)

// NewPortPicker returns a picker that leaves their ports to the stopped clusters that have the label.
func NewPortPicker(ctx context.Context, engine client.APIClient, nameLabel string) *driver.PortPicker {
	picker := &driver.PortPicker{Avoid: map[int]bool{}}
	containers, _ := List(ctx, nameLabel)
	for _, port := range stoppedPorts(ctx, engine, containers) {
		picker.Avoid[port.Number] = true
	}
	return picker
}

// ReservePorts returns a free port for each that the config names, if the cluster is an instance.
// Otherwise it checks that those ports are free.
func ReservePorts(ctx context.Context, spec driver.Spec, picker *driver.PortPicker) (moved map[int]int, err error) {
	if spec.Instance == "" {
		return nil, checkPorts(ctx, spec.Config.Ports)
	}
	return picker.Move(spec.Config.Ports)
}

// CheckPorts fails if a port that the stopped nodes will bind has been taken since.
func (n Nodes) CheckPorts(ctx context.Context) error {
	return checkPorts(ctx, stoppedPorts(ctx, n.Engine, n.All))
}

// checkPorts names each of the ports that is taken, and by which container if by one.
func checkPorts(ctx context.Context, ports []driver.HostPort) error {
	containers, err := List(ctx, "")
	if err != nil {
		return err
	}
	var problems []string
	for _, port := range ports {
		holder := ""
		for _, c := range containers {
			if publishes(c, port) {
				holder = "the container " + Name(c)
			}
		}
		if holder == "" && dockerapi.IsLocal(ctx) && port.Taken() {
			holder = "another program"
		}
		if holder != "" {
			problems = append(problems, fmt.Sprintf("host port %d/%s is taken by %s", port.Number, port.Protocol, holder))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("%s. Stop that, change the port in nativeConfig, or pass --instance NAME to get free ports", strings.Join(problems, ", and "))
	}
	return nil
}

func publishes(c types.Container, port driver.HostPort) bool {
	return slices.ContainsFunc(c.Ports, func(published types.Port) bool {
		samePort := int(published.PublicPort) == port.Number && published.Type == port.Protocol
		sameAddress := published.IP == port.Address || isWildcard(published.IP) || isWildcard(port.Address)
		return samePort && sameAddress
	})
}

func isWildcard(address string) bool { return address == "" || net.ParseIP(address).IsUnspecified() }

// stoppedPorts returns the host ports that containers which aren't running will bind when they start.
func stoppedPorts(ctx context.Context, engine client.APIClient, containers []types.Container) []driver.HostPort {
	var ports []driver.HostPort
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
					ports = append(ports, driver.HostPort{Address: binding.HostIP, Number: number, Protocol: port.Proto()})
				}
			}
		}
	}
	return ports
}

// PublishedPort returns the port of this machine for a running container's port, which may be given by either of its
// numbers. It returns "" if there is none.
func PublishedPort(ctx context.Context, name, port string) string {
	containers, _ := List(ctx, "") // without Docker, there is none
	for _, c := range containers {
		for _, p := range c.Ports {
			public, private := strconv.Itoa(int(p.PublicPort)), strconv.Itoa(int(p.PrivatePort))
			if Name(c) == name && p.PublicPort != 0 && (port == private || port == public) {
				return public
			}
		}
	}
	return ""
}

// findTimeout keeps a Docker that hangs from holding up a user who has no use for it.
const findTimeout = 2 * time.Second

// FindByServer looks among the clusters with a label for the one whose API server has a URL on this machine. Of the
// status, it fills in only the ports.
func FindByServer(ctx context.Context, nameLabel, server string) (driver.Status, bool) {
	address, err := url.Parse(server)
	if err != nil {
		return driver.Status{}, false
	}
	ip := net.ParseIP(address.Hostname())
	if !ip.IsLoopback() && !ip.IsUnspecified() && address.Hostname() != "localhost" {
		return driver.Status{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	containers, _ := List(ctx, nameLabel) // without Docker, there is none
	servesAPI := func(p types.Port) bool {
		return p.PrivatePort == apiPort && strconv.Itoa(int(p.PublicPort)) == address.Port()
	}
	at := slices.IndexFunc(containers, func(c types.Container) bool { return slices.ContainsFunc(c.Ports, servesAPI) })
	if at < 0 {
		return driver.Status{}, false
	}
	name := containers[at].Labels[nameLabel]
	own := slices.DeleteFunc(containers, func(c types.Container) bool { return c.Labels[nameLabel] != name })
	return driver.Status{Ports: Nodes{All: own}.publishedPorts()}, true
}
