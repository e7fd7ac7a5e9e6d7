package readiness

import (
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Workloads returns the Deployments, StatefulSets and DaemonSets of all namespaces, as far as they are known yet.
func (f *Facts) Workloads() (keys []object.Key) {
	for _, kind := range ownedAnywhere {
		workloads, _ := f.view.List(kube.Query{Kind: kind})
		for _, workload := range workloads {
			keys = append(keys, object.KeyOf(workload))
		}
	}
	return keys
}

// IsAbsent reports whether an object is known not to exist.
func (f *Facts) IsAbsent(key object.Key) bool {
	seen := f.view.Get(kube.Siblings(key), key.Name)
	return !seen.Loading && !seen.Denied && !seen.Exists()
}

// Live returns an object, or nil if it isn't known to exist.
func (f *Facts) Live(key object.Key) *object.Object {
	if seen := f.view.Get(kube.Siblings(key), key.Name); seen.Exists() {
		return seen.Object
	}
	return nil
}
