package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/client"
	"github.com/docker/go-connections/nat"
	k3dclient "github.com/k3d-io/k3d/v5/pkg/client"
	k3dconfig "github.com/k3d-io/k3d/v5/pkg/config"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	k3d "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/internal/home"
)

func (d *k3dDriver) create(ctx context.Context) (map[int]int, error) {
	engine, err := docker()
	if err != nil {
		return nil, err
	}
	if _, err := d.localImages(ctx); err != nil {
		return nil, err
	}
	picker := newPortPicker(ctx, engine, k3dClusterLabel)
	defer picker.release()
	moved, err := d.moveForInstance(ctx, picker)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "deck-k3d-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	simple := d.copyOfConfig()
	if err := errors.Join(d.placePorts(&simple, picker, moved), d.placeFiles(ctx, &simple, dir)); err != nil {
		return nil, err
	}

	if simple.Servers == 1 && !sequential() {
		err := d.run(ctx, engine, simple, dir, true)
		if _, retry := errors.AsType[quickStartError](err); !retry || ctx.Err() != nil {
			return moved, err
		}
		d.options.Warn(fmt.Sprintf("starting the nodes together failed, so they are started one after another: %v", err))
		if err := d.remove(ctx); err != nil {
			return nil, err
		}
	}
	return moved, d.run(ctx, engine, simple, dir, false)
}

// copyOfConfig returns the config with copies of the parts that creation changes.
func (d *k3dDriver) copyOfConfig() v1alpha5.SimpleConfig {
	simple := d.simple
	simple.Name = cmp.Or(d.Name, "deck")
	simple.Ports, simple.Files, simple.Volumes = slices.Clone(simple.Ports), slices.Clone(simple.Files), slices.Clone(simple.Volumes)
	if simple.Registries.Create != nil {
		simple.Registries.Create = new(*simple.Registries.Create)
	}
	return simple
}

// placePorts moves an instance's ports, and gives the API one on loopback unless the config says otherwise.
func (d *k3dDriver) placePorts(simple *v1alpha5.SimpleConfig, picker *portPicker, moved map[int]int) error {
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
			mappings, _ := nat.ParsePortSpec(port.Port) // configure has checked it
			for _, m := range mappings {
				port.Port = net.JoinHostPort(m.Binding.HostIP, move(m.Binding.HostPort)) + ":" + string(m.Port)
				ports = append(ports, port)
			}
		}
		simple.Ports = ports
	}
	if registry := simple.Registries.Create; registry != nil && d.options.Instance != "" {
		if registry.HostPort = move(registry.HostPort); registry.Name != "" && !d.options.KeepName {
			registry.Name += "-" + d.options.Instance
		}
	}
	api := &simple.ExposeAPI
	if api.Host == "" && api.HostIP == "" && dockerIsLocal() {
		api.Host, api.HostIP = loopback, loopback
	}
	if api.HostPort = move(api.HostPort); api.HostPort == "" || api.HostPort == "0" {
		number, err := picker.pick()
		api.HostPort = strconv.Itoa(number)
		return err
	}
	return nil
}

// placeFiles copies the files that the config names into dir, and resolves its volumes, both against the Deckfile.
func (d *k3dDriver) placeFiles(ctx context.Context, simple *v1alpha5.SimpleConfig, dir string) error {
	for i, field := range fileFields(simple) {
		data, err := d.options.ReadFile(ctx, *field)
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
		if !found {
			continue
		}
		source, err := d.hostPath(source, false)
		if err != nil {
			return err
		}
		simple.Volumes[i].Volume = source + ":" + rest
	}
	return nil
}

// hostPath resolves a mount's source against the Deckfile. A bare word is a named volume, unless always is set.
func (p *Provider) hostPath(source string, always bool) (string, error) {
	source = home.Expand(source)
	if filepath.IsAbs(source) || !always && !strings.HasPrefix(source, ".") && !strings.ContainsAny(source, `/\`) {
		return source, nil
	}
	if p.options.Dir == "" {
		return "", fmt.Errorf("nativeConfig mounts %s, and a fetched Deckfile has no folder that outlives the run. Clone it first", source)
	}
	return filepath.Join(p.options.Dir, source), nil
}

func transform(ctx context.Context, simple v1alpha5.SimpleConfig, dir string) (*v1alpha5.ClusterConfig, error) {
	if err := k3dconfig.ProcessSimpleConfig(&simple); err != nil {
		return nil, err
	}
	config, err := k3dconfig.TransformSimpleToClusterConfig(ctx, runtimes.Docker, simple, filepath.Join(dir, "config.yaml"))
	if err != nil {
		return nil, err
	}
	return k3dconfig.ProcessClusterConfig(*config)
}

// checkOffline lets k3d find what its schema can't, such as a filter that names no node.
func (d *k3dDriver) checkOffline() error {
	simple := d.copyOfConfig()
	// A channel in place of an image, or a host name, would be looked up on the network.
	simple.Image, simple.ExposeAPI = "rancher/k3s:"+k3sTag, v1alpha5.SimpleExposureOpts{HostPort: "6443"}
	if registry := simple.Registries.Create; registry != nil {
		registry.Host, registry.HostPort = "", "5000"
	}
	for _, field := range fileFields(&simple) {
		*field = "{}\n"
	}
	_, err := transform(context.Background(), simple, "")
	return err
}

func (d *k3dDriver) run(ctx context.Context, engine client.APIClient, simple v1alpha5.SimpleConfig, dir string, quick bool) error {
	config, err := transform(ctx, simple, dir)
	if err != nil {
		return err
	}
	opts := &config.ClusterCreateOpts
	opts.GlobalLabels[formatLabel], opts.WaitForServer = "1", true
	var cached map[string]string
	if d.definition.ImageCache && config.Network.Name != "host" {
		cached = addCacheMirrors(opts)
		var names []string
		for host, upstream := range cached {
			names = append(names, cacheName(host, upstream))
		}
		opts.GlobalLabels[cachesLabel] = strings.Join(names, ",")
	}
	var images []string
	for _, node := range config.Nodes {
		images = append(images, node.Image)
	}
	if opts.Registries.Create != nil {
		images = append(images, opts.Registries.Create.Image)
	}
	if !quick || needsToolsNode() {
		images = append(images, k3d.GetToolsImage())
	}
	if err := d.pullImages(ctx, engine, images...); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, startTimeout))
	defer cancel()
	if err := k3dconfig.ValidateClusterConfig(ctx, runtimes.Docker, *config); err != nil {
		return err
	}
	caches := func() {
		if len(cached) > 0 {
			d.startCaches(ctx, engine, config.Network.Name, cached)
		}
	}
	if quick {
		return d.runTogether(ctx, engine, config, caches)
	}
	if err := k3dclient.ClusterRun(ctx, runtimes.Docker, config); err != nil {
		return err
	}
	caches()
	return nil
}
