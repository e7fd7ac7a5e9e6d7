// Package images gets container images to where a cluster needs them: into Docker, into its nodes, or into a cache.
package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"golang.org/x/sync/errgroup"

	"github.com/getdeck/deck/provider/internal/driver"
)

// transferTimeout bounds pulling or loading images.
const transferTimeout = 20 * time.Minute

// Pull pulls, side by side, those of the images that Docker doesn't have.
func Pull(ctx context.Context, engine client.APIClient, log driver.Log, images ...string) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(images))) {
		group.Go(func() error {
			if _, _, err := engine.ImageInspectWithRaw(ctx, name); err == nil {
				return nil
			}
			if err := pull(ctx, engine, log, name); err != nil {
				return fmt.Errorf("can't pull the image %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func pull(ctx context.Context, engine client.APIClient, log driver.Log, name string) error {
	log.Progress("pulling " + name)
	// With no credentials for the image's registry, the pull is anonymous.
	credentials, _ := command.RetrieveAuthTokenFromImage(config.LoadDefaultConfigFile(io.Discard), name)
	stream, err := engine.ImagePull(ctx, name, image.PullOptions{RegistryAuth: credentials})
	if err != nil {
		return err
	}
	defer stream.Close()
	return followPull(stream, log, name)
}

// followPull reads Docker's messages until the pull ends, and reports the sum over its layers now and then.
func followPull(stream io.Reader, log driver.Log, name string) error {
	layers := map[string]jsonmessage.JSONProgress{}
	decoder := json.NewDecoder(stream)
	reported := time.Now()
	for {
		var message jsonmessage.JSONMessage
		err := decoder.Decode(&message)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		}
		if message.Status == "Downloading" && message.Progress != nil {
			layers[message.ID] = *message.Progress
		}
		if time.Since(reported) > 2*time.Second {
			var done, total int64
			for _, layer := range layers {
				done += layer.Current
				total += layer.Total
			}
			log.Progress(fmt.Sprintf("pulling %s: %d of %d MB", name, done/1e6, total/1e6))
			reported = time.Now()
		}
	}
}
