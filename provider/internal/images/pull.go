package images

import (
	"context"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/errdefs"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/apimachinery/pkg/util/wait"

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
	for _, kubelet := range found.Kubelets {
		nodes = append(nodes, Node{found.Engine, kubelet})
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

// Received returns how many bytes the node has had from its Docker networks, or 0 if that can't be told.
// Docker's own statistics take up to a second.
func (n Node) Received(ctx context.Context) (bytes int64) {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	counters, _ := docker.Execute(ctx, n.engine, n.container.ID, nil, "sh", "-c", "cat /sys/class/net/eth*/statistics/rx_bytes 2>/dev/null")
	for counter := range strings.FieldsSeq(counters) {
		count, _ := strconv.ParseInt(counter, 10, 64)
		bytes += count
	}
	return bytes
}
