package k3d

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"

	"github.com/getdeck/deck/provider/internal/driver"
)

// maxNodes is far more than one Docker engine can run.
const maxNodes = 100

var ulimits = strings.Fields("core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending stack")

// checkLimits reports what k3d's schema allows, and would make k3d exit the process or exhaust it.
func checkLimits(c *driver.Checker, simple v1alpha5.SimpleConfig) {
	if simple.Servers > maxNodes || simple.Agents > maxNodes {
		c.Errorf("agents", "a cluster may have up to %d servers and %[1]d agents.", maxNodes)
	}
	for i, label := range simple.Options.Runtime.Labels {
		key, _, _ := strings.Cut(label.Label, "=")
		if key == "app" || strings.HasPrefix(key, "k3d.") || strings.HasPrefix(key, "k3s.") {
			c.Errorf(fmt.Sprint("options.runtime.labels.", i), "k3d keeps the label %q for itself. Choose another.", key)
		}
	}
	for i, limit := range simple.Options.Runtime.Ulimits {
		if !slices.Contains(ulimits, limit.Name) {
			c.Errorf(fmt.Sprint("options.runtime.ulimits.", i), "%q isn't a ulimit. Use one of: %s.", limit.Name, strings.Join(ulimits, ", "))
		}
	}
}

// describe sums up what a config asks of this machine.
func describe(c *driver.Checker, simple v1alpha5.SimpleConfig) driver.Config {
	config := driver.Config{
		Name:           simple.Name,
		Ports:          hostPorts(c, simple),
		Reaches:        reaches(simple),
		KeepKubeconfig: !simple.Options.KubeconfigOptions.UpdateDefaultKubeconfig,
		KeepContext:    !simple.Options.KubeconfigOptions.SwitchCurrentContext,
		Native:         simple,
	}
	for _, name := range fileFields(&simple) {
		config.Files = append(config.Files, *name)
	}
	return config
}

// hostPorts returns the ports that the config names by number.
func hostPorts(c *driver.Checker, simple v1alpha5.SimpleConfig) []driver.HostPort {
	var ports []driver.HostPort
	add := func(address, port, protocol string) {
		if number, _ := strconv.Atoi(port); number != 0 {
			ports = append(ports, driver.HostPort{Address: address, Number: number, Protocol: protocol})
		}
	}
	for i, port := range simple.Ports {
		mappings, err := nat.ParsePortSpec(port.Port)
		if err != nil {
			c.Errorf(fmt.Sprint("ports.", i), "%q isn't a port mapping, such as 8080:80: %v.", port.Port, err)
		}
		for _, m := range mappings {
			add(m.Binding.HostIP, m.Binding.HostPort, m.Port.Proto())
		}
	}
	add(cmp.Or(simple.ExposeAPI.HostIP, driver.Loopback), simple.ExposeAPI.HostPort, "tcp")
	if registry := simple.Registries.Create; registry != nil {
		add(registry.Host, registry.HostPort, "tcp")
	}
	return ports
}

func reaches(simple v1alpha5.SimpleConfig) []string {
	var list []string
	for _, mount := range simple.Volumes {
		list = append(list, "mount "+mount.Volume)
	}
	if registry := simple.Registries.Create; registry != nil {
		for _, mount := range registry.Volumes {
			list = append(list, "mount "+mount)
		}
	}
	if simple.Options.Runtime.HostPidMode {
		list = append(list, "see this machine's processes (hostPidMode)")
	}
	if simple.Network != "" {
		list = append(list, "join the Docker network "+simple.Network)
	}
	return list
}

// fileFields returns the fields that name a file. To k3d, text of several lines is the content itself.
func fileFields(simple *v1alpha5.SimpleConfig) []*string {
	fields := []*string{&simple.Registries.Config}
	for i := range simple.Files {
		fields = append(fields, &simple.Files[i].Source)
	}
	return slices.DeleteFunc(fields, func(field *string) bool { return *field == "" || strings.Contains(*field, "\n") })
}
