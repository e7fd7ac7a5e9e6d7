package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"golang.org/x/sync/errgroup"
)

// transferTimeout bounds pulling or loading images.
const transferTimeout = 20 * time.Minute

// pullImages pulls, side by side, those of the images that Docker doesn't have.
func (p *Provider) pullImages(ctx context.Context, engine client.APIClient, images ...string) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(images))) {
		group.Go(func() error {
			if _, _, err := engine.ImageInspectWithRaw(ctx, name); err == nil {
				return nil
			}
			if err := p.pull(ctx, engine, name); err != nil {
				return fmt.Errorf("can't pull the image %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *Provider) pull(ctx context.Context, engine client.APIClient, name string) error {
	p.options.Progress("pulling " + name)
	// With no credentials for the image's registry, the pull is anonymous.
	credentials, _ := command.RetrieveAuthTokenFromImage(config.LoadDefaultConfigFile(io.Discard), name)
	stream, err := engine.ImagePull(ctx, name, image.PullOptions{RegistryAuth: credentials})
	if err != nil {
		return err
	}
	defer stream.Close()
	layers, decoder, reported := map[string]jsonmessage.JSONProgress{}, json.NewDecoder(stream), time.Now()
	for {
		var message jsonmessage.JSONMessage
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if message.Error != nil {
			return message.Error
		}
		if message.Status == "Downloading" && message.Progress != nil {
			layers[message.ID] = *message.Progress
		}
		if time.Since(reported) > 2*time.Second {
			var done, total int64
			for _, layer := range layers {
				done, total = done+layer.Current, total+layer.Total
			}
			p.options.Progress(fmt.Sprintf("pulling %s: %d of %d MB", name, done/1e6, total/1e6))
			reported = time.Now()
		}
	}
}

// loadImages copies cluster.images into each node that lacks them or has an older build, and returns their IDs.
func (p *Provider) loadImages(ctx context.Context, d nodeDriver, loaded map[string]string) (map[string]string, error) {
	if len(p.definition.Images) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	ids, err := p.localImages(ctx)
	if err != nil {
		return nil, err
	}
	n, err := d.nodes(ctx)
	if err != nil {
		return nil, err
	}
	return ids, each(n.kubelets, func(node types.Container) error {
		// The kubelet may have collected an image that no pod used.
		present, err := execute(ctx, n.engine, node.ID, nil, "ctr", "--namespace", "k8s.io", "images", "list", "--quiet")
		if err != nil {
			return err
		}
		var stale []string
		for name, id := range ids {
			if loaded[name] != id || !slices.Contains(strings.Fields(present), name) {
				stale = append(stale, name)
			}
		}
		if slices.Sort(stale); len(stale) == 0 {
			return nil
		}
		what := stale[0]
		if len(stale) > 1 {
			what = fmt.Sprintf("%d images", len(stale))
		}
		p.options.Progress(fmt.Sprintf("loading %s into %s", what, containerName(node)))
		stream, err := n.engine.ImageSave(ctx, stale)
		if err != nil {
			return err
		}
		defer stream.Close()
		_, err = execute(ctx, n.engine, node.ID, stream, "ctr", "--namespace", "k8s.io", "images", "import", "-")
		return err
	})
}

// localImages returns the ID of each of cluster.images, under the full name that a node knows it by.
func (p *Provider) localImages(ctx context.Context) (map[string]string, error) {
	engine, err := docker()
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, name := range p.definition.Images {
		full, err := reference.ParseDockerRef(name)
		if err != nil {
			return nil, fmt.Errorf("%q in cluster.images isn't an image's name: %w", name, err)
		}
		details, _, err := engine.ImageInspectWithRaw(ctx, full.String())
		if client.IsErrNotFound(err) {
			return nil, fmt.Errorf("cluster.images names %s, which your Docker doesn't have. Build or pull it first", name)
		} else if err != nil {
			return nil, err
		}
		ids[full.String()] = details.ID
	}
	return ids, nil
}
