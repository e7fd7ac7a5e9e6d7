package provider

import (
	"context"

	"github.com/getdeck/deck/provider/internal/images"
)

// ImageCache is the cached images of one registry.
type ImageCache struct {
	Registry string `json:"registry"`
	Bytes    int64  `json:"bytes"`
}

// ImageCaches returns the size of each image cache.
func ImageCaches(ctx context.Context) ([]ImageCache, error) {
	sizes, err := images.CacheSizes(ctx)
	var caches []ImageCache
	for _, size := range sizes {
		caches = append(caches, ImageCache(size))
	}
	return caches, err
}

// ClearImageCaches deletes the caches. Clusters that used them pull from the registries themselves.
func ClearImageCaches(ctx context.Context) error { return images.ClearCaches(ctx) }
