package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
	"github.com/getdeck/deck/provider/internal/images"
)

func (d *Driver) Create(ctx context.Context) (map[int]int, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("docker"); err != nil {
		return nil, errors.New("kind runs the docker command, which isn't on PATH. Install it, or pass --provider k3d")
	}
	if d.spec.ImageCache {
		d.spec.Warn("imageCache is ignored: it works with the k3d provider only.")
	}
	if _, err := images.LocalIDs(ctx, d.spec.Images); err != nil {
		return nil, err
	}
	picker := docker.NewPortPicker(ctx, engine, nameLabel)
	defer picker.Release()
	moved, err := docker.ReservePorts(ctx, d.spec, picker)
	if err != nil {
		return nil, err
	}
	config, nodeImages, err := d.adaptedConfig(moved)
	if err != nil {
		return nil, err
	}
	if err := images.Pull(ctx, engine, d.spec.Log, nodeImages...); err != nil {
		return nil, err
	}
	if err := home.WriteFile(d.marker(), nil, 0o600); err != nil {
		return nil, err
	}
	return moved, d.createNodes(ctx, config)
}

func (d *Driver) createNodes(ctx context.Context, config *v1alpha4.Cluster) error {
	dir, err := os.MkdirTemp("", "deck-kind-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// kind takes no context. When this gives up, the caller removes the nodes, which makes kind fail too.
	done := make(chan error, 1)
	go func() {
		done <- cluster.NewProvider(cluster.ProviderWithDocker(), cluster.ProviderWithLogger(steps{canPull: d.spec.CanPull})).Create(d.spec.Name,
			cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithKubeconfigPath(filepath.Join(dir, "kubeconfig")))
	}()
	ctx, cancel := context.WithTimeout(ctx, driver.StartTimeout)
	defer cancel()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if failed := kindexec.RunErrorForError(err); failed != nil {
		lines := strings.Split(strings.TrimSpace(string(failed.Output)), "\n")
		err = fmt.Errorf("%w: %s", err, lines[len(lines)-1])
	}
	return err
}

// adaptedConfig returns the config with an instance's ports and with absolute mounts, and the images that it needs.
func (d *Driver) adaptedConfig(moved map[int]int) (*v1alpha4.Cluster, []string, error) {
	config := d.config.DeepCopy()
	config.Kind = "Cluster"
	config.Name = d.spec.Name
	if len(config.Nodes) == 0 {
		config.Nodes = []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}
	}
	move := func(port *int32) { *port = cmp.Or(int32(moved[int(*port)]), *port) }
	move(&config.Networking.APIServerPort)
	var nodeImages []string
	for _, node := range config.Nodes {
		nodeImages = append(nodeImages, cmp.Or(node.Image, defaults.Image))
		for i := range node.ExtraPortMappings {
			move(&node.ExtraPortMappings[i].HostPort)
		}
		for i, mount := range node.ExtraMounts {
			path, err := d.spec.HostPath(mount.HostPath)
			if err != nil {
				return nil, nil, err
			}
			node.ExtraMounts[i].HostPath = path
		}
	}
	return config, nodeImages, nil
}
