package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"gopkg.in/yaml.v3"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/home"
)

const (
	kindVersion      = "0.33.0"
	kindAPIVersion   = "kind.x-k8s.io/v1alpha4"
	kindClusterLabel = "io.x-k8s.kind.cluster"
	kindRoleLabel    = "io.x-k8s.kind.role"
)

type kindDriver struct {
	*Provider
	config v1alpha4.Cluster
}

var (
	unknownField = regexp.MustCompile(`field (\S+) not found`)
	kindKeys     = strings.Fields(`name nodes networking featureGates runtimeConfig kubeadmConfigPatches containerdConfigPatches role image labels
		extraMounts extraPortMappings containerPath hostPath readOnly containerPort hostPort listenAddress protocol apiServerPort apiServerAddress`)
)

// configure reads a nativeConfig, which may be nil, as strictly as kind's own CLI does.
func (d *kindDriver) configure(root *yaml.Node) (nativeConfig, deckfile.Errors) {
	c := &nativeChecker{root: root, pos: d.definition.Pos}
	settings, _ := c.decode(false)
	encoded, _ := json.Marshal(settings)
	d.config = v1alpha4.Cluster{}
	decoder := yaml.NewDecoder(strings.NewReader(string(encoded)))
	decoder.KnownFields(true)
	if err := decoder.Decode(&d.config); err != nil {
		if m := unknownField.FindStringSubmatch(err.Error()); m != nil {
			c.unknownKey(pathTo(root, m[1]), m[1], kindAPIVersion, kindKeys)
		} else {
			c.errorf("", "kind refuses this nativeConfig: %s.", strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), "line 1:", "")), " "))
		}
	}
	if d.config.APIVersion = cmp.Or(d.config.APIVersion, kindAPIVersion); d.config.APIVersion != kindAPIVersion {
		c.errorf("apiVersion", "kind's apiVersion must be %s, but is %q.", kindAPIVersion, d.config.APIVersion)
	}
	native := nativeConfig{name: d.config.Name}
	if root != nil {
		native.digest = digest(encoded)
	}
	if port := d.config.Networking.APIServerPort; port > 0 {
		native.ports = append(native.ports, hostPort{cmp.Or(d.config.Networking.APIServerAddress, loopback), int(port), "tcp"})
	}
	for i, node := range d.config.Nodes {
		if !slices.Contains([]v1alpha4.NodeRole{"", v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole}, node.Role) {
			c.errorf(fmt.Sprintf("nodes.%d.role", i), "a node's role must be control-plane or worker, but is %q.", node.Role)
		}
		for _, m := range node.ExtraPortMappings {
			if m.HostPort > 0 {
				native.ports = append(native.ports, hostPort{m.ListenAddress, int(m.HostPort), cmp.Or(strings.ToLower(string(m.Protocol)), "tcp")})
			}
		}
		for _, mount := range node.ExtraMounts {
			native.reaches = append(native.reaches, "mount "+mount.HostPath+":"+mount.ContainerPath)
		}
	}
	return native, c.errors
}

// pathTo returns the dotted path of the first mapping under n that has the key.
func pathTo(n *yaml.Node, key string) string {
	var find func(n *yaml.Node) ([]string, bool)
	find = func(n *yaml.Node) ([]string, bool) {
		for i, inner := range n.Content {
			step := strconv.Itoa(i)
			if n.Kind == yaml.MappingNode {
				if step = n.Content[i-i%2].Value; step == key {
					return nil, true
				}
			}
			if rest, found := find(inner); found {
				return append([]string{step}, rest...), true
			}
		}
		return nil, false
	}
	path, _ := find(n)
	return strings.Join(path, ".")
}

func (d *kindDriver) nodes(ctx context.Context) (nodeSet, error) {
	return findNodes(ctx, kindClusterLabel+"="+d.Name, kindRoleLabel, string(v1alpha4.ControlPlaneRole), string(v1alpha4.WorkerRole))
}

// marker exists while deck makes the cluster, since kind can't put a label of deck's on a node.
func (d *kindDriver) marker() string { return home.Path("creating", "kind-"+d.Name) }

func (d *kindDriver) inspect(ctx context.Context) (status, error) {
	n, err := d.nodes(ctx)
	if err != nil {
		return status{}, err
	}
	s, err := n.status(ctx, d.Name, func(types.Container) bool { return false })
	if marker, missing := os.Stat(d.marker()); missing == nil && s.exists && s.record == nil {
		// A cluster of the same name that was made long after the marker is someone else's.
		s.halfMade = time.Unix(n.kubelets[0].Created, 0).Sub(marker.ModTime()).Abs() < time.Minute
	}
	return s, err
}

func (d *kindDriver) create(ctx context.Context) (map[int]int, error) {
	engine, err := docker()
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("docker"); err != nil {
		return nil, errors.New("kind runs the docker command, which isn't on PATH. Install it, or pass --provider k3d")
	}
	if d.definition.ImageCache {
		d.options.Warn("imageCache is ignored: it works with the k3d provider only.")
	}
	if _, err := d.localImages(ctx); err != nil {
		return nil, err
	}
	picker := newPortPicker(ctx, engine, kindClusterLabel)
	defer picker.release()
	moved, err := d.moveForInstance(ctx, picker)
	if err != nil {
		return nil, err
	}
	config, images, err := d.placed(moved)
	if err == nil {
		err = d.pullImages(ctx, engine, images...)
	}
	if err == nil {
		err = home.WriteFile(d.marker(), nil, 0o600)
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "deck-kind-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	// kind takes no context. When this gives up, the caller removes the nodes, which makes kind fail too.
	done := make(chan error, 1)
	go func() {
		done <- cluster.NewProvider(cluster.ProviderWithDocker()).Create(d.Name,
			cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithKubeconfigPath(filepath.Join(dir, "kubeconfig")))
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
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
	return moved, err
}

// placed returns the config with an instance's ports and with absolute mounts, and the images that it needs.
func (d *kindDriver) placed(moved map[int]int) (*v1alpha4.Cluster, []string, error) {
	config := d.config.DeepCopy()
	config.Kind, config.Name = "Cluster", d.Name
	if len(config.Nodes) == 0 {
		config.Nodes = []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}
	}
	move := func(port *int32) { *port = cmp.Or(int32(moved[int(*port)]), *port) }
	move(&config.Networking.APIServerPort)
	var images []string
	for _, node := range config.Nodes {
		images = append(images, cmp.Or(node.Image, defaults.Image))
		for i := range node.ExtraPortMappings {
			move(&node.ExtraPortMappings[i].HostPort)
		}
		for i := range node.ExtraMounts {
			var err error
			if node.ExtraMounts[i].HostPath, err = d.hostPath(node.ExtraMounts[i].HostPath, true); err != nil {
				return nil, nil, err
			}
		}
	}
	return config, images, nil
}

func (d *kindDriver) start(ctx context.Context) error {
	n, err := d.nodes(ctx)
	if err == nil {
		err = checkPorts(ctx, stoppedPorts(ctx, n.engine, n.all))
	}
	if err != nil {
		return err
	}
	return each(n.all, func(c types.Container) error { return n.engine.ContainerStart(ctx, c.ID, container.StartOptions{}) })
}

func (d *kindDriver) stop(ctx context.Context) error { return stopNodes(ctx, d) }

// remove leaves the network, which all of kind's clusters share.
func (d *kindDriver) remove(ctx context.Context) error {
	n, err := d.nodes(ctx)
	if err == nil {
		err = each(n.all, func(c types.Container) error { return removeContainer(ctx, n.engine, c.ID) })
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(d.marker())
}

func (d *kindDriver) save(ctx context.Context, r record) error {
	if err := saveInNode(ctx, d, r); err != nil {
		return err
	}
	return os.RemoveAll(d.marker())
}

func (d *kindDriver) kubeconfig(context.Context) (*clientcmdapi.Config, error) {
	text, err := cluster.NewProvider(cluster.ProviderWithDocker()).KubeConfig(d.Name, false)
	if err != nil {
		return nil, err
	}
	return clientcmd.Load([]byte(text))
}
