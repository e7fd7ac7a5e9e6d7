package driver

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/getdeck/deck/internal/home"
)

// Loopback is where a cluster's API listens unless its config says otherwise.
const Loopback = "127.0.0.1"

// Port is a port of a running cluster that is published on the host.
type Port struct {
	Host, Container int
	Protocol        string
}

// HostPort is a port on the host that a cluster needs.
type HostPort struct {
	Address  string
	Number   int
	Protocol string
}

// Taken reports whether something on this machine listens on the port.
func (p HostPort) Taken() bool {
	address := net.JoinHostPort(cmp.Or(p.Address, "0.0.0.0"), strconv.Itoa(p.Number))
	var listener io.Closer
	var err error
	if p.Protocol == "udp" {
		listener, err = net.ListenPacket("udp", address)
	} else {
		listener, err = net.Listen("tcp", address)
	}
	if err == nil {
		return listener.Close() != nil
	}
	if errors.Is(err, os.ErrPermission) {
		return false // Docker may bind what this user may not, such as port 80
	}
	// Windows words "in use" its own way.
	return strings.Contains(err.Error(), "in use") || strings.Contains(err.Error(), "Only one usage")
}

// Free ports come from below every system's range for outgoing connections, which could take one at any moment.
const (
	FirstFreePort = 20000
	freePorts     = 10000
)

// PortPicker finds free ports, and keeps other pickers off them, in any process, until they are bound.
type PortPicker struct {
	// Avoid holds the ports of stopped clusters, which will want them back.
	Avoid   map[int]bool
	unlocks []func()
}

// Pick returns a port that is free for both TCP and UDP.
func (p *PortPicker) Pick() (int, error) {
	for range 1000 {
		number := FirstFreePort + rand.IntN(freePorts)
		if p.Avoid[number] {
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
		tcp, udp := HostPort{"", number, "tcp"}, HostPort{"", number, "udp"}
		if !tcp.Taken() && !udp.Taken() {
			return number, nil
		}
	}
	return 0, fmt.Errorf("no port from %d to %d is free", FirstFreePort, FirstFreePort+freePorts-1)
}

// Move picks a free port in place of each of the given ones. It returns nil for none, as a stored record has it.
func (p *PortPicker) Move(ports []HostPort) (map[int]int, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	moved := map[int]int{}
	for _, port := range ports {
		if moved[port.Number] != 0 {
			continue
		}
		number, err := p.Pick()
		if err != nil {
			return nil, err
		}
		moved[port.Number] = number
	}
	return moved, nil
}

// Release lets others pick the ports again.
func (p *PortPicker) Release() {
	for _, unlock := range p.unlocks {
		unlock()
	}
}
