package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/getdeck/deck/internal/testregistry"
	"github.com/getdeck/deck/internal/words"
)

const (
	chainedImages = 4
	imageSize     = 20e6
	slowLine      = 4e6
	// bundleLayers of bundleLayerSize make a bundle of 2 GB.
	bundleLayers    = 10
	bundleLayerSize = 200e6

	// slowStarter is ready 4 s after its container has started.
	slowStarter = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: 'images.test/NAME:1',
    command: [sh, -c, 'sleep 4; touch /ready; sleep 3600'], readinessProbe: {exec: {command: [test, -e, /ready]}, periodSeconds: 1}}]}}}}`
)

// withRegistry measures with a registry that the nodes know as images.test, and with an image to build on.
func (b *bench) withRegistry(measure func(*testregistry.Registry, v1.Image)) {
	dir, err := os.MkdirTemp(b.dir, "registry-")
	if err != nil {
		b.fail(err)
		return
	}
	defer os.RemoveAll(dir)
	base, err := testregistry.Busybox(dir)
	if err != nil {
		b.fail(err)
		return
	}
	address, err := testregistry.BridgeAddress()
	if err != nil {
		b.fail(err)
		return
	}
	registry, err := testregistry.Start(address, dir)
	if err != nil {
		b.fail(err)
		return
	}
	defer registry.Close()
	measure(registry, base)
}

// fail notes an error, unless it is nil or comes after another.
func (b *bench) fail(err error) { b.err = cmp.Or(b.err, err) }

// push adds layers to an image, and stores it as NAME:1.
func (b *bench) push(registry *testregistry.Registry, name string, image v1.Image, layers int, size int64) {
	var err error
	for i := range layers {
		image, err = testregistry.WithLayer(image, fmt.Sprint(name, i), size)
		if err != nil {
			b.fail(err)
			return
		}
	}
	// Linux counts this process's peak memory towards that of its children.
	err = registry.PutLayers(image)
	if err != nil {
		b.fail(err)
		return
	}
	_, err = registry.Push(name+":1", image)
	b.fail(err)
}

// chainDeckfile has one source for each image, and each waits for the one before.
func chainDeckfile(registry *testregistry.Registry, agents int, names ...string) string {
	var sources []string
	for i, name := range names {
		sources = append(sources, fmt.Sprintf("{name: %s, type: inline, dependsOn: [%s], content: %s}", name, strings.Join(names[:i], ", "), strings.ReplaceAll(slowStarter, "NAME", name)))
	}
	return mirroredCluster(registry, agents) + "decks: [{name: d, sources: [" + strings.Join(sources, ", ") + "]}]\n"
}

// mirroredCluster returns the block of a cluster whose nodes know a registry as images.test.
func mirroredCluster(registry *testregistry.Registry, agents int) string {
	const block = `cluster: {name: deck-bench, nativeConfig: {agents: %d, registries: {config: "mirrors:\n  images.test:\n    endpoint:\n      - http://%s\n"}}}`
	return fmt.Sprintf(block+"\n", agents, registry.Host)
}

// pulls measures a first start on a slow line beside one on a fast line, with one node and with three.
func (b *bench) pulls() {
	b.withRegistry(func(registry *testregistry.Registry, base v1.Image) {
		var names []string
		for i := range chainedImages {
			names = append(names, fmt.Sprint("app", i))
			b.push(registry, names[i], base, 1, imageSize)
		}
		for _, nodes := range []int{1, 3} {
			b.write("deck.yaml", chainDeckfile(registry, nodes-1, names...))
			b.pullsOn(registry, nodes)
		}
	})
}

func (b *bench) pullsOn(registry *testregistry.Registry, nodes int) {
	// most holds the most that any slow run of each build has downloaded.
	most := map[build]int64{}
	at := func(speed int) []contender {
		return forBuilds(func(deck build) contender {
			return func(int) time.Duration {
				defer b.removeCluster()
				registry.SetSpeed(speed)
				took := b.run(deck.program + " get --wait")
				var bytes int64
				for _, download := range registry.TakeDownloads() {
					bytes += download.Bytes
				}
				if speed > 0 {
					most[deck] = max(most[deck], bytes)
				}
				return took
			}
		})
	}
	times := inTurn(at(slowLine), at(0))
	for i, deck := range builds() {
		work := fmt.Sprintf("%s: four chained images into %s at 4 MB/s, with at most %d MB sent", deck.name, words.Count(nodes, "node"), most[deck]/1e6)
		b.rows(work, times[0][i:i+1], "itself on a fast line", times[1][i])
	}
}

// largeBundle measures the memory with which a bundle of 2 GB is written, and is replayed with no registry.
func (b *bench) largeBundle() {
	file := filepath.Join(b.dir, "large.tgz")
	defer os.Remove(file)
	measure := func(work, line string) {
		took := b.run(line)
		info, err := os.Stat(file)
		b.fail(err)
		if b.err == nil {
			b.rows(fmt.Sprintf("%s a bundle of %d MB, in at most %d MB", work, info.Size()/1e6, peakMemory(b.last)/1e6), []time.Duration{took}, "", 0)
		}
	}
	b.withRegistry(func(registry *testregistry.Registry, base v1.Image) {
		b.push(registry, "large", base, bundleLayers, bundleLayerSize)
		b.write("deck.yaml", chainDeckfile(registry, 0, "large"))
		measure("writing", "deck bundle --images --file large.tgz")
	})
	defer b.command("deck remove --cluster -y large.tgz").Run() //nolint:errcheck // it mustn't hide an earlier error
	measure("replaying", "deck get --wait large.tgz")
}
