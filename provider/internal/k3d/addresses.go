package k3d

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/network"
)

// addresses maps names to their addresses.
type addresses map[string]netip.Addr

// add leaves out an address that isn't IPv4, such as the empty one of a stopped container.
func (a addresses) add(name, address string) {
	if parsed, _ := netip.ParseAddr(address); parsed.Is4() {
		a[name] = parsed
	}
}

// parseHosts reads the format of /etc/hosts.
func parseHosts(text string) addresses {
	found := addresses{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		for i := 1; i < len(fields); i++ {
			found.add(fields[i], fields[0])
		}
	}
	return found
}

// hosts writes the format of /etc/hosts. Older k3s drops a line of NodeHosts that has several names.
func (a addresses) hosts() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(a)) {
		fmt.Fprintln(&text, a[name], name)
	}
	return text.String()
}

// pool is the IPv4 addresses of a network.
type pool struct {
	subnet netip.Prefix
	// dynamic is the part that Docker hands out, lowest first.
	dynamic netip.Prefix
	gateway netip.Addr
	// reserved holds those that the network's maker has set aside.
	reserved []netip.Addr
}

// poolOf is false for a network whose addresses Docker doesn't hand out, or which it shares with other machines.
func poolOf(details network.Inspect) (pool, bool) {
	for _, config := range details.IPAM.Config {
		subnet, _ := netip.ParsePrefix(config.Subnet)
		if !subnet.Addr().Is4() || details.Driver != "bridge" {
			continue
		}
		p := pool{subnet: subnet.Masked(), dynamic: subnet.Masked()}
		if part, err := netip.ParsePrefix(config.IPRange); err == nil {
			p.dynamic = part.Masked()
		}
		p.gateway, _ = netip.ParseAddr(config.Gateway)
		if !p.gateway.IsValid() {
			// Docker has taken the first that it hands out, and some versions don't say so.
			p.gateway = slices.MaxFunc([]netip.Addr{p.subnet.Addr().Next(), p.dynamic.Addr()}, netip.Addr.Compare)
		}
		for _, address := range config.AuxAddress {
			aside, _ := netip.ParseAddr(address)
			p.reserved = append(p.reserved, aside)
		}
		return p, true
	}
	return pool{}, false
}

// has reports whether a container may have an address. The subnet's first and last are no container's.
func (p pool) has(address netip.Addr) bool {
	inside := p.subnet.Contains(address.Prev()) && p.subnet.Contains(address.Next())
	return inside && address != p.gateway && !slices.Contains(p.reserved, address)
}

// in yields the addresses of some parts of the pool, each part from its lowest.
func (p pool) in(parts ...netip.Prefix) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for _, part := range parts {
			for address := part.Addr(); part.Contains(address); address = address.Next() {
				if p.has(address) && !yield(address) {
					return
				}
			}
		}
	}
}

func upperHalf(prefix netip.Prefix) netip.Prefix {
	bits := min(prefix.Bits()+1, 32)
	first := prefix.Masked().Addr().As4()
	binary.BigEndian.PutUint32(first[:], binary.BigEndian.Uint32(first[:])|1<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(first), bits)
}

// claims is what is known of the addresses in a network.
type claims struct {
	// held has the containers that are running.
	held addresses
	// former has what stopped nodes had, of any cluster, from the surest evidence to the least.
	former []addresses
}

// last returns the address that a node had, if there is any evidence of one.
func (c claims) last(name string) netip.Addr {
	for _, evidence := range c.former {
		if address, found := evidence[name]; found {
			return address
		}
	}
	return netip.Addr{}
}

// assign gives each name the address that it had if it can, and otherwise the first in parts that nobody has or had.
func (c claims) assign(names []string, p pool, parts ...netip.Prefix) (addresses, error) {
	chosen, taken := addresses{}, map[netip.Addr]bool{}
	for _, address := range c.held {
		taken[address] = true
	}
	for _, evidence := range c.former {
		for _, name := range names {
			address := evidence[name]
			if address == c.last(name) && p.has(address) && !taken[address] {
				chosen[name] = address
				taken[address] = true
			}
		}
	}
	for _, evidence := range c.former {
		for name := range evidence {
			if !slices.Contains(names, name) {
				taken[c.last(name)] = true
			}
		}
	}
	waiting := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return chosen[name].IsValid() })
	for address := range p.in(parts...) {
		if len(waiting) == 0 {
			break
		}
		if !taken[address] {
			chosen[waiting[0]] = address
			taken[address] = true
			waiting = waiting[1:]
		}
	}
	if len(waiting) > 0 {
		return nil, fmt.Errorf("the subnet %s has no address left for %s. Use a network with a larger one", p.subnet, waiting[0])
	}
	return chosen, nil
}

// toKeep returns the addresses that a running cluster should come back with. A node that Kubernetes knows by another
// address than it has may be unable to start for that reason, so it gets that one back, also from a node that has it now.
func toKeep(present, registered addresses) addresses {
	keep := maps.Clone(present)
	for _, name := range slices.Sorted(maps.Keys(registered)) {
		if address := registered[name]; address != present[name] {
			maps.DeleteFunc(keep, func(_ string, other netip.Addr) bool { return other == address })
			keep[name] = address
		}
	}
	return keep
}
