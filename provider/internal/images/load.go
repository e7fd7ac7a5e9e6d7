package images

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"

	"github.com/getdeck/deck/internal/dockerapi"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// LoadImages copies cluster.images into each node that lacks them or has an older build, and returns their IDs.
func (l Loader) LoadImages(ctx context.Context, loaded map[string]string) (map[string]string, error) {
	if len(l.spec.Images) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	ids, err := LocalIDs(ctx, l.spec.Images)
	if err != nil {
		return nil, err
	}
	n, err := l.cluster.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	return ids, docker.Each(n.Kubelets, func(node types.Container) error {
		// The kubelet may have collected an image that no pod used.
		present, err := docker.Execute(ctx, n.Engine, node.ID, nil, "ctr", "--namespace", "k8s.io", "images", "list", "--quiet")
		if err != nil {
			return err
		}
		var stale []string
		for _, name := range slices.Sorted(maps.Keys(ids)) {
			if loaded[name] != ids[name] || !slices.Contains(strings.Fields(present), name) {
				stale = append(stale, name)
			}
		}
		if len(stale) == 0 {
			return nil
		}
		return copyInto(ctx, n.Engine, l.spec.Log, node, stale)
	})
}

func copyInto(ctx context.Context, engine client.APIClient, log driver.Log, node types.Container, names []string) error {
	what := names[0]
	if len(names) > 1 {
		what = words.Count(len(names), "image")
	}
	log.Progress(fmt.Sprintf("loading %s into %s", what, docker.Name(node)))
	usage, err := docker.Execute(ctx, engine, node.ID, nil, "ctr", "images", "import", "--help")
	if err != nil {
		return err
	}
	byPlatform := map[string][]string{}
	for _, name := range names {
		details, _, err := engine.ImageInspectWithRaw(ctx, name)
		if err != nil {
			return err
		}
		platform := path.Join(details.Os, details.Architecture, details.Variant)
		byPlatform[platform] = append(byPlatform[platform], name)
	}
	for platform, names := range byPlatform {
		if err := pipe(ctx, engine, names, node, importCommand(usage, platform)); err != nil {
			return err
		}
	}
	return nil
}

// importCommand names the platform, since Docker's containerd store saves an index that also lists platforms whose
// content it lacks. ctr has the flag from containerd 1.6 on, which its usage shows.
func importCommand(usage, platform string) []string {
	command := []string{"ctr", "--namespace", "k8s.io", "images", "import"}
	if strings.Contains(usage, "--platform") {
		command = append(command, "--platform", platform)
	}
	return append(command, "-")
}

// pipe gives a command in a node the images as its input.
func pipe(ctx context.Context, engine client.APIClient, names []string, node types.Container, command []string) error {
	stream, err := engine.ImageSave(ctx, names)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = docker.Execute(ctx, engine, node.ID, stream, command...)
	return err
}

// LocalIDs returns the ID of each of cluster.images, under the full name that a node knows it by.
func LocalIDs(ctx context.Context, names []string) (map[string]string, error) {
	engine, err := dockerapi.Engine(ctx)
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, name := range names {
		full, err := reference.ParseDockerRef(name)
		if err != nil {
			return nil, fmt.Errorf("%q in cluster.images isn't an image's name: %w", name, err)
		}
		details, _, err := engine.ImageInspectWithRaw(ctx, full.String())
		if client.IsErrNotFound(err) {
			return nil, fmt.Errorf("cluster.images names %s, which your Docker doesn't have. Build or pull it first", name)
		}
		if err != nil {
			return nil, err
		}
		ids[full.String()] = details.ID
	}
	return ids, nil
}
