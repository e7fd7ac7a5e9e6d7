package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/errdefs"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// runtimeRetry is the pause before a containerd that is starting is asked again. It has nothing to watch.
const runtimeRetry = 300 * time.Millisecond

// Nodes returns those that run pods, the servers first, and their platform.
func (l Loader) Nodes(ctx context.Context) ([]Node, oci.Platform, error) {
	found, err := l.cluster.Nodes(ctx)
	if err != nil {
		return nil, oci.Platform{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	version, err := found.Engine.ServerVersion(ctx)
	var nodes []Node
	for _, container := range found.Kubelets {
		nodes = append(nodes, Node{found.Engine, container})
	}
	return nodes, oci.Platform{OS: version.Os, Architecture: version.Arch}, err
}

// Await returns when the node's containerd takes pulls.
func (n Node) Await(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, runtimeRetry, driver.StartTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := docker.Execute(ctx, n.engine, n.container.ID, nil, "crictl", "version")
		if errdefs.IsNotFound(err) {
			return false, err
		}
		return err == nil, nil
	})
}

// pullScript stops the pull when it reads a line. The mere end of its input, as when deck exits, lets that finish,
// since containerd throws away what a pull that is stopped has fetched.
const pullScript = `exec 3<&0
crictl pull "$0" &
pull=$!
(read -r _ <&3 && kill $pull) >/dev/null 2>&1 &
wait $pull`

// Pull pulls as the kubelet would, for the node's platform and through its mirrors, but with no pull secret.
// If abandon is closed meanwhile, the pull is given up.
func (n Node) Pull(ctx context.Context, ref string, abandon <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	input, orders := io.Pipe()
	defer input.Close()
	go func() {
		select {
		case <-abandon:
			_, _ = io.WriteString(orders, "\n") // it fails only if the pull has ended
		case <-ctx.Done():
		}
	}()
	_, err := docker.Execute(ctx, n.engine, n.container.ID, input, "sh", "-c", pullScript, ref)
	return err
}

// PinTags makes each tag stand for a digest in every node. A pod that is given only the tag then runs that.
func (l Loader) PinTags(ctx context.Context, digests map[string]string) error {
	found, err := l.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	return docker.Each(found.Kubelets, func(container types.Container) error {
		n := Node{found.Engine, container}
		images, err := n.Images(ctx)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(digests)) {
			if images[name] == digests[name] {
				continue
			}
			if err := n.pinTag(ctx, l.spec.Log, name, digests[name]); err != nil && ctx.Err() == nil {
				l.spec.Warn(fmt.Sprintf("the pin of %s doesn't hold, since a node can't pull it without a pod: %v.", imagename.Short(name), err))
			}
		}
		return ctx.Err()
	})
}

func (n Node) pinTag(ctx context.Context, log driver.Log, name, digest string) error {
	began, pinned := time.Now(), imagename.Bare(name)+"@"+digest
	log.Progress(fmt.Sprintf("pulling %s into %s, as it is pinned", imagename.Short(name), n.Name()))
	if err := n.Pull(ctx, pinned, nil); err != nil {
		return errors.New(lastWords(err))
	}
	log.Progress(fmt.Sprintf("pulled %s into %s in %.1fs", imagename.Short(name), n.Name(), time.Since(began).Seconds()))
	_, err := n.ctr(ctx, nil, "images", "tag", "--force", pinned, name)
	return err
}

// lastWords drops the layers that crictl and containerd wrap around what the registry said.
func lastWords(err error) string {
	text := strings.TrimSuffix(err.Error(), `"`)
	return strings.TrimSpace(text[strings.LastIndex(text, ": ")+1:])
}
