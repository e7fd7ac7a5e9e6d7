package images

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"
	"github.com/docker/go-units"
	"github.com/opencontainers/go-digest"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

const (
	// pushCost is how much longer a byte takes by push than by save, since Docker compresses what it pushes.
	pushCost = 5
	// An import is imminent if it is small and the one before was quick. A kubelet takes 0.3 s just to mount a new pod's
	// token, and if it is first all the same, it looks again within a second.
	smallImport = 4 << 20
	quickImport = 300 * time.Millisecond
	// imminentTimeout bounds an import that can't be cancelled.
	imminentTimeout = 30 * time.Second
)

// pushFailed keeps a Docker that can't push to loopback from being asked at each build.
var pushFailed atomic.Bool

// transfer is the way of one image from Docker into the nodes.
type transfer struct {
	docker.Nodes
	log     driver.Log
	ref     string
	details types.ImageInspect
	layout  layout
	// stocks holds what each node has that lacks the image, by its container's ID.
	stocks   map[string]stock
	imminent func()
}

// LoadBuild copies an image into each node that has none of its name. It sends only the layers that a node lacks.
func LoadBuild(ctx context.Context, log driver.Log, cluster docker.Cluster, ref string, imminent func()) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	nodes, err := cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	details, _, err := nodes.Engine.ImageInspectWithRaw(ctx, ref)
	if err != nil {
		return err
	}
	t := &transfer{Nodes: nodes, log: log, ref: ref, details: details, stocks: map[string]stock{}, imminent: sync.OnceFunc(imminent)}
	t.layout = layout{name: imagename.Full(ref), config: configOf(details), sizes: map[digest.Digest]int64{}}
	if err := t.takeStock(ctx); err != nil || len(t.stocks) == 0 {
		return err
	}
	reuses := len(t.layout.sizes) > 0
	if err = t.send(ctx); err == nil || !reuses || ctx.Err() != nil {
		return err
	}
	// containerd may have collected a layer meanwhile.
	log.Debug(fmt.Sprintf("sending all of %s, since its new layers weren't enough: %v", ref, err))
	for id, found := range t.stocks {
		t.stocks[id] = stock{usage: found.usage}
	}
	return t.send(ctx)
}

func (t *transfer) layers() []digest.Digest { return t.layout.config.RootFS.DiffIDs }

func (t *transfer) takeStock(ctx context.Context) error {
	var mutex sync.Mutex
	return docker.Each(t.Kubelets, func(container types.Container) error {
		found, err := node{t.Engine, container}.stockOf(ctx, t.layout.name, t.layers())
		if err != nil || found.present {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		t.stocks[container.ID] = found
		maps.Copy(t.layout.sizes, found.sizes)
		return nil
	})
}

func (t *transfer) send(ctx context.Context) error {
	var missing []digest.Digest
	for _, stock := range t.stocks {
		missing = append(missing, stock.lacks(t.layers())...)
	}
	missing = slices.Compact(slices.Sorted(slices.Values(missing)))
	store, err := newLayerStore(missing)
	if err != nil {
		return err
	}
	defer store.close()
	if err := t.collect(ctx, store, missing); err != nil {
		return err
	}
	for _, layer := range missing {
		info, err := os.Stat(store.path(layer))
		if err != nil {
			return err
		}
		t.layout.sizes[layer] = info.Size()
	}
	if t.isQuick(missing) && ctx.Err() == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), imminentTimeout)
		defer cancel()
		t.imminent()
	}
	return docker.Each(t.Kubelets, func(container types.Container) error { return t.importInto(ctx, container, store) })
}

func (t *transfer) isQuick(layers []digest.Digest) bool {
	for _, stock := range t.stocks {
		if stock.took == 0 || stock.took > quickImport {
			return false
		}
	}
	return t.sizeOf(layers) < smallImport
}

func (t *transfer) sizeOf(layers []digest.Digest) (size int64) {
	for _, layer := range layers {
		size += t.layout.sizes[layer]
	}
	return size
}

// collect gets the missing layers out of Docker, in the way that promises to be quicker.
func (t *transfer) collect(ctx context.Context, store *layerStore, missing []digest.Digest) error {
	if len(missing) == 0 {
		return nil
	}
	if !pushFailed.Load() && pushCost*topSize(ctx, t.Engine, t.ref, t.depthOf(missing)) < t.details.Size {
		err := store.fillByPush(ctx, t.Engine, t.ref)
		if err == nil || ctx.Err() != nil {
			return err
		}
		pushFailed.Store(true)
		t.log.Debug(fmt.Sprintf("using docker save, since Docker can't push to this machine: %v", err))
	}
	return store.fillBySave(ctx, t.Engine, t.ref, t.layers())
}

// depthOf returns how many layers there are from the top down to the lowest of some.
func (t *transfer) depthOf(some []digest.Digest) int {
	return len(t.layers()) - slices.IndexFunc(t.layers(), func(layer digest.Digest) bool { return slices.Contains(some, layer) })
}

// topSize returns at least the size of an image's top layers. Its history doesn't tell an empty layer from none.
func topSize(ctx context.Context, engine client.APIClient, ref string, count int) (size int64) {
	history, _ := engine.ImageHistory(ctx, ref) // it only picks between two ways that both work
	for _, step := range history {
		if step.Size > 0 && count > 0 {
			size += step.Size
			count--
		}
	}
	return size
}

func (t *transfer) importInto(ctx context.Context, container types.Container, store *layerStore) error {
	stock, lacksImage := t.stocks[container.ID]
	if !lacksImage {
		return nil
	}
	layers := stock.lacks(t.layers())
	size := t.sizeOf(layers)
	t.log.Progress(fmt.Sprintf("loading %s into %s: %d of %s, %s",
		imagename.Of(t.ref), docker.Name(container), len(layers), words.Count(len(t.layers()), "layer"), units.HumanSizeWithPrecision(float64(size), 3)))

	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(t.layout.write(writer, store, layers)) }()
	platform := path.Join(t.details.Os, t.details.Architecture, t.details.Variant)
	began := time.Now()
	if _, err := docker.Execute(ctx, t.Engine, container.ID, archive, importCommand(stock.usage, platform)...); err != nil {
		return err
	}
	node{t.Engine, container}.noteImport(t.layout, stock.usage, time.Since(began))
	return nil
}
