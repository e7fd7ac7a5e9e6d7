package images

import (
	"context"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"
	"github.com/opencontainers/go-digest"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/provider/internal/docker"
)

// Node is the containerd of one node.
type Node struct {
	engine    client.APIClient
	container types.Container
}

// Name returns the node's name in Kubernetes, which is its container's.
func (n Node) Name() string { return docker.Name(n.container) }

func (n Node) ctr(ctx context.Context, input io.Reader, args ...string) (string, error) {
	return docker.Execute(ctx, n.engine, n.container.ID, input, append([]string{"ctr", "--namespace", "k8s.io"}, args...)...)
}

// Images maps the name of each image to the digest of its manifest.
func (n Node) Images(ctx context.Context) (map[string]string, error) {
	table, err := n.ctr(ctx, nil, "images", "list")
	images := map[string]string{}
	for line := range strings.Lines(table) {
		// The columns begin with REF, TYPE and DIGEST.
		if columns := strings.Fields(line); len(columns) > 2 && strings.HasPrefix(columns[2], "sha256:") {
			images[columns[0]] = columns[2]
		}
	}
	return images, err
}

// blobFolders are where k3s and a plain containerd keep their content. ctr shows sizes only rounded.
var blobFolders = []string{
	"/var/lib/rancher/k3s/agent/containerd/io.containerd.content.v1.content/blobs/sha256",
	"/var/lib/containerd/io.containerd.content.v1.content/blobs/sha256",
}

// stock is what a node has of one image.
type stock struct {
	present bool
	// sizes holds those of the layers that it has. One that it keeps elsewhere counts as missing, and is sent again.
	sizes map[digest.Digest]int64
	// usage is that of its import command.
	usage string
	// took is how long this process's last transfer of a build of that image did, or zero.
	took time.Duration
}

// lastImports maps a node's ID with an image's name to its lastImport. It spares a series of builds a question each.
var lastImports sync.Map

type lastImport struct {
	name string
	stock
}

func (n Node) importKey(name string) string { return n.container.ID + " " + imagename.Of(name) }

func (n Node) noteImport(image layout, usage string, took time.Duration) {
	sizes := map[digest.Digest]int64{}
	for _, layer := range image.config.RootFS.DiffIDs {
		sizes[layer] = image.sizes[layer]
	}
	lastImports.Store(n.importKey(image.name), lastImport{image.name, stock{sizes: sizes, usage: usage, took: took}})
}

// stockScript asks all in one go, since each command in a container costs a tenth of a second. stat fails for what is missing.
const stockScript = `set -e
ctr --namespace k8s.io images list --quiet "name==$0"
ctr images import --help
stat -c '%n %s' "$@" 2>/dev/null || true`

func (n Node) stockOf(ctx context.Context, name string, layers []digest.Digest) (stock, error) {
	// A build with the same base as the last one has little else that the node could know from elsewhere.
	if stored, known := lastImports.Load(n.importKey(name)); known {
		if last := stored.(lastImport); last.name != name && len(last.lacks(layers)) < len(layers) {
			return last.stock, nil
		}
	}
	command := []string{"sh", "-c", stockScript, name}
	for _, folder := range blobFolders {
		for _, layer := range layers {
			command = append(command, path.Join(folder, layer.Encoded()))
		}
	}
	output, err := docker.Execute(ctx, n.engine, n.container.ID, nil, command...)
	found := stock{sizes: map[digest.Digest]int64{}, usage: output}
	for line := range strings.Lines(output) {
		first, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		layer := digest.NewDigestFromEncoded(digest.SHA256, path.Base(first))
		if size, err := strconv.ParseInt(number, 10, 64); err == nil && slices.Contains(layers, layer) {
			found.sizes[layer] = size
		}
		found.present = found.present || first == name
	}
	return found, err
}

// lacks returns those of some layers that the node doesn't have, each once.
func (s stock) lacks(layers []digest.Digest) (missing []digest.Digest) {
	for _, layer := range layers {
		if _, has := s.sizes[layer]; !has && !slices.Contains(missing, layer) {
			missing = append(missing, layer)
		}
	}
	return missing
}
