package k3d

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// namedCopy returns the config under a name, with copies of the parts that creation changes.
func namedCopy(simple v1alpha5.SimpleConfig, name string) v1alpha5.SimpleConfig {
	simple.Name = name
	simple.Ports = slices.Clone(simple.Ports)
	simple.Files = slices.Clone(simple.Files)
	simple.Volumes = slices.Clone(simple.Volumes)
	if simple.Registries.Create != nil {
		simple.Registries.Create = new(*simple.Registries.Create)
	}
	return simple
}

// assignPorts moves an instance's ports, and gives the API one on loopback unless the config says otherwise.
func (d *Driver) assignPorts(ctx context.Context, simple *v1alpha5.SimpleConfig, picker *driver.PortPicker, moved map[int]int) error {
	move := func(port string) string {
		number, _ := strconv.Atoi(port)
		if to, ok := moved[number]; ok {
			return strconv.Itoa(to)
		}
		return port
	}
	if len(moved) > 0 {
		var ports []v1alpha5.PortWithNodeFilters
		for _, port := range simple.Ports {
			mappings, _ := nat.ParsePortSpec(port.Port) // ReadConfig has checked it
			for _, m := range mappings {
				port.Port = net.JoinHostPort(m.Binding.HostIP, move(m.Binding.HostPort)) + ":" + string(m.Port)
				ports = append(ports, port)
			}
		}
		simple.Ports = ports
	}
	if registry := simple.Registries.Create; registry != nil && d.spec.Instance != "" {
		registry.HostPort = move(registry.HostPort)
		if registry.Name != "" && !d.spec.KeepName {
			registry.Name += "-" + d.spec.Instance
		}
	}
	api := &simple.ExposeAPI
	if api.Host == "" && api.HostIP == "" && dockerapi.IsLocal(ctx) {
		api.Host = driver.Loopback
		api.HostIP = driver.Loopback
	}
	api.HostPort = move(api.HostPort)
	if api.HostPort == "" || api.HostPort == "0" {
		number, err := picker.Pick()
		api.HostPort = strconv.Itoa(number)
		return err
	}
	return nil
}

// resolveFiles copies the files that the config names into dir, and resolves its volumes, both against the Deckfile.
func (d *Driver) resolveFiles(ctx context.Context, simple *v1alpha5.SimpleConfig, dir string) error {
	for i, field := range fileFields(simple) {
		data, err := d.spec.ReadFile(ctx, *field)
		if err != nil {
			return fmt.Errorf("nativeConfig: %w", err)
		}
		if field == &simple.Registries.Config {
			*field = string(data) + "\n"
			continue
		}
		*field = strconv.Itoa(i)
		if err := os.WriteFile(filepath.Join(dir, *field), data, 0o600); err != nil {
			return err
		}
	}
	for i := range simple.Volumes {
		source, rest, found := strings.Cut(simple.Volumes[i].Volume, ":")
		if !found || isNamedVolume(source) {
			continue
		}
		source, err := d.spec.HostPath(source)
		if err != nil {
			return err
		}
		simple.Volumes[i].Volume = source + ":" + rest
	}
	return nil
}

// isNamedVolume reports whether the source of a mount is a bare word.
func isNamedVolume(source string) bool {
	source = home.Expand(source)
	return !strings.HasPrefix(source, ".") && !strings.ContainsAny(source, `/\`)
}
