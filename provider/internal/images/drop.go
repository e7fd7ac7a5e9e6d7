package images

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/provider/internal/docker"
	"github.com/getdeck/deck/provider/internal/driver"
)

// DropImages removes from each node the images that pick returns, given the names of all that it has.
func (l Loader) DropImages(ctx context.Context, pick func([]string) ([]string, error)) error {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	nodes, err := l.cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	return docker.Each(nodes.Kubelets, func(container types.Container) error {
		n := Node{nodes.Engine, container}
		images, err := n.Images(ctx)
		if err != nil {
			return err
		}
		picked, err := pick(slices.Sorted(maps.Keys(images)))
		if err != nil || len(picked) == 0 {
			return err
		}
		_, err = n.ctr(ctx, nil, append([]string{"images", "remove"}, withAliases(images, picked)...)...)
		return err
	})
}

// withAliases adds to some names those by digest that would be all that is left of their images, and would keep
// their layers. The kubelet's runtime gives one to each image.
func withAliases(images map[string]string, names []string) []string {
	isAlias := func(name string) bool { return strings.HasPrefix(name, "sha256:") }
	going := map[string]bool{}
	for _, name := range names {
		going[images[name]] = true
	}
	for name, manifest := range images {
		if !isAlias(name) && !slices.Contains(names, name) {
			going[manifest] = false
		}
	}
	for name, manifest := range images {
		if isAlias(name) && going[manifest] {
			names = append(names, name)
		}
	}
	return names
}

// namesOf returns an image's name, and the one by digest that a pull gives it too.
func namesOf(images map[string]string, name string) []string {
	byDigest := imagename.At(name, images[name])
	if images[byDigest] == "" || byDigest == name {
		return []string{name}
	}
	return []string{name, byDigest}
}

// Drop removes images, with the other names that would keep their layers.
func (n Node) Drop(ctx context.Context, names []string) error {
	ctx, cancel := context.WithTimeout(ctx, driver.ChangeTimeout)
	defer cancel()
	images, err := n.Images(ctx)
	if err != nil {
		return err
	}
	var all []string
	for _, name := range names {
		if images[name] != "" {
			all = append(all, namesOf(images, name)...)
		}
	}
	if len(all) == 0 {
		return nil
	}
	_, err = n.ctr(ctx, nil, append([]string{"images", "remove"}, withAliases(images, all)...)...)
	return err
}
