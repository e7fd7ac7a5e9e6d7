package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/provider"
	"github.com/getdeck/deck/sources"
)

// cacheResult is the result of cache. After cache clear, it is what was there.
type cacheResult struct {
	Sources struct {
		Path  string `json:"path"`
		Bytes int64  `json:"bytes"`
	} `json:"sources"`
	Images []provider.ImageCache `json:"images"`
}

func (c *invocation) cache(ctx context.Context) (err error) {
	action := cmp.Or(c.args...)
	if action != "" && action != "clear" {
		return workspace.Usagef("deck cache can't %q. Run deck cache, or deck cache clear", action)
	}
	result := &cacheResult{}
	c.result = result
	if result.Sources.Path, result.Sources.Bytes, err = sources.CacheSize(); err != nil {
		return err
	}
	images, noDocker := provider.ImageCaches(ctx)
	result.Images = append([]provider.ImageCache{}, images...)
	if noDocker != nil {
		c.Warn("the image caches are left out: Docker doesn't answer.")
	}
	rows, total := [][]string{{"sources", megabytes(result.Sources.Bytes), result.Sources.Path}}, result.Sources.Bytes
	for _, cache := range images {
		rows = append(rows, []string{"images", megabytes(cache.Bytes), cache.Registry})
		total += cache.Bytes
	}
	if action == "" {
		c.PrintColumns(rows)
		return nil
	}
	err = sources.ClearCache()
	if noDocker == nil {
		err = errors.Join(err, provider.ClearImageCaches(ctx))
	}
	if err == nil {
		c.Print("Emptied the caches, which held %s.", megabytes(total))
	}
	return err
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
