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
	// An image is imminent if its new layers are small, and the transfer before was quick. A new pod takes about as long
	// to get as far as its image, and if it is first all the same, its kubelet looks again within a second.
	smallLayers   = 4 << 20
	quickTransfer = 400 * time.Millisecond
	// imminentTimeout bounds a transfer that can't be cancelled.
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
	stocks map[string]stock
	began  time.Time
}

// LoadBuild copies an image into each node that has none of its name. It sends only the layers that a node lacks.
func (l Loader) LoadBuild(ctx context.Context, ref string, imminent func()) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	nodes, err := l.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	details, _, err := nodes.Engine.ImageInspectWithRaw(ctx, ref)
	if err != nil {
		return err
	}
	t := &transfer{Nodes: nodes, log: l.spec.Log, ref: ref, details: details, stocks: map[string]stock{}}
	t.layout = layout{name: imagename.Full(ref), config: configOf(details), sizes: map[digest.Digest]int64{}}
	if err := t.takeStock(ctx); err != nil || len(t.stocks) == 0 {
		return err
	}
	t.began = time.Now()
	missing, size := t.missing(ctx)
	if size < smallLayers && t.wasQuick() && ctx.Err() == nil {
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), imminentTimeout)
		defer cancel()
		imminent()
	}
	reuses := len(t.layout.sizes) > 0
	if err = t.send(ctx, missing, size); err == nil || !reuses || ctx.Err() != nil {
		return err
	}
	// containerd may have collected a layer meanwhile.
	t.log.Debug(fmt.Sprintf("sending all of %s, since its new layers weren't enough: %v", ref, err))
	for id, found := range t.stocks {
		t.stocks[id] = stock{usage: found.usage}
	}
	missing, size = t.missing(ctx)
	return t.send(ctx, missing, size)
}

func (t *transfer) layers() []digest.Digest { return t.layout.config.RootFS.DiffIDs }

func (t *transfer) takeStock(ctx context.Context) error {
	var mutex sync.Mutex
	return docker.Each(t.Kubelets, func(container types.Container) error {
		found, err := Node{t.Engine, container}.stockOf(ctx, t.layout.name, t.layers())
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

// missing returns the layers that some node lacks, and about how large they are.
func (t *transfer) missing(ctx context.Context) (layers []digest.Digest, size int64) {
	for _, stock := range t.stocks {
		layers = append(layers, stock.lacks(t.layers())...)
	}
	if len(layers) == 0 {
		return nil, 0
	}
	lowest := slices.IndexFunc(t.layers(), func(layer digest.Digest) bool { return slices.Contains(layers, layer) })
	return slices.Compact(slices.Sorted(slices.Values(layers))), t.topSize(ctx, len(t.layers())-lowest)
}

// topSize returns at least the size of the image's top layers. Its history doesn't tell an empty layer from none.
func (t *transfer) topSize(ctx context.Context, count int) (size int64) {
	history, err := t.Engine.ImageHistory(ctx, t.ref)
	if err != nil {
		return t.details.Size
	}
	for _, step := range history {
		if step.Size > 0 && count > 0 {
			size += step.Size
			count--
		}
	}
	return size
}

func (t *transfer) wasQuick() bool {
	for _, stock := range t.stocks {
		if stock.took == 0 || stock.took > quickTransfer {
			return false
		}
	}
	return true
}

func (t *transfer) send(ctx context.Context, missing []digest.Digest, size int64) error {
	store, err := newLayerStore(missing)
	if err != nil {
		return err
	}
	defer store.close()
	if err := t.collect(ctx, store, size); err != nil {
		return err
	}
	for _, layer := range missing {
		info, err := os.Stat(store.path(layer))
		if err != nil {
			return err
		}
		t.layout.sizes[layer] = info.Size()
	}
	return docker.Each(t.Kubelets, func(container types.Container) error { return t.importInto(ctx, container, store) })
}

// collect gets the missing layers out of Docker, in the way that promises to be quicker for their size.
func (t *transfer) collect(ctx context.Context, store *layerStore, size int64) error {
	if store.isComplete() {
		return nil
	}
	if !pushFailed.Load() && pushCost*size < t.details.Size {
		err := store.fillByPush(ctx, t.Engine, t.ref)
		if err == nil || ctx.Err() != nil {
			return err
		}
		pushFailed.Store(true)
		t.log.Debug(fmt.Sprintf("using docker save, since Docker can't push to this machine: %v", err))
	}
	return store.fillBySave(ctx, t.Engine, t.ref, t.layers())
}

func (t *transfer) importInto(ctx context.Context, container types.Container, store *layerStore) error {
	stock, lacksImage := t.stocks[container.ID]
	if !lacksImage {
		return nil
	}
	layers := stock.lacks(t.layers())
	var size int64
	for _, layer := range layers {
		size += t.layout.sizes[layer]
	}
	t.log.Progress(fmt.Sprintf("loading %s into %s: %d of %s, %s",
		imagename.Of(t.ref), docker.Name(container), len(layers), words.Count(len(t.layers()), "layer"), units.HumanSizeWithPrecision(float64(size), 3)))

	node := Node{t.Engine, container}
	platform := path.Join(t.details.Os, t.details.Architecture, t.details.Variant)
	write := func(to io.Writer) error { return t.layout.write(to, store, layers) }
	if err := node.feed(ctx, importCommand(stock.usage, platform), write); err != nil {
		return err
	}
	node.noteImport(t.layout, stock.usage, time.Since(t.began))
	return nil
}
