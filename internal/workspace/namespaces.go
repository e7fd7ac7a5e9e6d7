package workspace

import (
	"cmp"

	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/provider"
)

// LikelyNamespaces returns where to look for a deck if the user may not list the namespaces. Deck and instance may be empty.
func LikelyNamespaces(cluster *provider.Cluster, deck, instance string) []string {
	usual := cmp.Or(cluster.ContextNamespace, "default")
	namespaces := []string{usual, words.Slug(deck), instance}
	if instance != "" {
		for _, name := range []string{usual, "default", words.Slug(deck)} {
			namespaces = append(namespaces, name+"-"+instance)
		}
	}
	for _, e := range provider.Remembered(func(string) {}) {
		if e.Server == cluster.Config.Host {
			namespaces = append(namespaces, e.Namespace)
		}
	}
	return namespaces
}
