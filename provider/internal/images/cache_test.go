package images

import (
	"slices"
	"testing"
)

// Existing clusters reach their caches by name.
func TestCacheNamesStayTheSame(t *testing.T) {
	t.Setenv("DECK_IMAGE_CACHE_REGISTRIES", "docker.io, Images.test:5000=http://mirror.test")
	var names []string
	for _, cache := range Caches() {
		names = append(names, cache.Name())
	}
	if !slices.Equal(names, []string{"deck-cache-images-test-5000-a19855", "deck-cache-docker-io-e4d15e"}) {
		t.Errorf("got %s", names)
	}
}
