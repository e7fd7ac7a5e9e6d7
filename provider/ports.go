package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/getdeck/deck/internal/home"
)

// hostPort is a port on the host that a cluster publishes.
type hostPort struct {
	address  string
	number   int
	protocol string
}

// taken reports whether something on this machine listens on the port.
func (p hostPort) taken() bool {
	address := net.JoinHostPort(cmp.Or(p.address, "0.0.0.0"), strconv.Itoa(p.number))
	var listener interface{ Close() error }
	var err error
	if p.protocol == "udp" {
		listener, err = net.ListenPacket("udp", address)
	} else {
		listener, err = net.Listen("tcp", address)
	}
	if err == nil {
		return listener.Close() != nil
	}
	// Docker may bind what this user may not, such as port 80. Windows words "in use" its own way.
	return !errors.Is(err, os.ErrPermission) && (strings.Contains(err.Error(), "in use") || strings.Contains(err.Error(), "Only one usage"))
}

// checkPorts names each of the ports that is taken, and by which container if by one.
func checkPorts(ctx context.Context, ports []hostPort) error {
	containers, err := listContainers(ctx, "")
	if err != nil {
		return err
	}
	var problems []string
	for _, port := range ports {
		holder := ""
		for _, c := range containers {
			for _, published := range c.Ports {
				overlaps := published.IP == port.address || isWildcard(published.IP) || isWildcard(port.address)
				if int(published.PublicPort) == port.number && published.Type == port.protocol && overlaps {
					holder = "the container " + containerName(c)
				}
			}
		}
		if holder == "" && dockerIsLocal() && port.taken() {
			holder = "another program"
		}
		if holder != "" {
			problems = append(problems, fmt.Sprintf("host port %d/%s is taken by %s", port.number, port.protocol, holder))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("%s. Stop that, change the port in nativeConfig, or pass --instance NAME to get free ports", strings.Join(problems, ", and "))
	}
	return nil
}

func isWildcard(address string) bool { return address == "" || net.ParseIP(address).IsUnspecified() }

// Free ports come from below every system's range for outgoing connections, which could take one at any moment.
const firstFreePort, freePorts = 20000, 10000

// portPicker finds free ports, and keeps other deck processes off them until they are bound.
type portPicker struct {
	// avoid holds the ports of stopped containers, which will want them back.
	avoid   map[int]bool
	unlocks []func()
}

func (p *portPicker) pick() (int, error) {
	for range 1000 {
		number := firstFreePort + rand.IntN(freePorts)
		if p.avoid[number] {
			continue
		}
		unlock, err := home.TryLock("port-" + strconv.Itoa(number))
		if err != nil {
			return 0, err
		}
		if unlock == nil {
			continue
		}
		p.unlocks = append(p.unlocks, unlock)
		if !(hostPort{"", number, "tcp"}).taken() && !(hostPort{"", number, "udp"}).taken() {
			return number, nil
		}
	}
	return 0, fmt.Errorf("no port from %d to %d is free", firstFreePort, firstFreePort+freePorts-1)
}

func (p *portPicker) release() {
	for _, unlock := range p.unlocks {
		unlock()
	}
}

// moveForInstance returns a free port for each that the config names, if the cluster is an instance.
// Otherwise it checks that those ports are free.
func (p *Provider) moveForInstance(ctx context.Context, picker *portPicker) (map[int]int, error) {
	ports := p.native.ports
	if p.Kind != p.definition.Provider {
		return nil, nil // they are another provider's
	}
	if p.options.Instance == "" {
		return nil, checkPorts(ctx, ports)
	}
	var moved map[int]int
	for _, port := range ports {
		if moved == nil {
			moved = map[int]int{}
		}
		if moved[port.number] == 0 {
			number, err := picker.pick()
			if err != nil {
				return nil, err
			}
			moved[port.number] = number
		}
	}
	return moved, nil
}
