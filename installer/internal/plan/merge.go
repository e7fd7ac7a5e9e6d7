package plan

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/getdeck/deck/installer/internal/object"
)

// merge lays a later copy of an object over an earlier one. Built-in lists, such as containers, merge by their keys.
func merge(earlier, later *object.Object) *object.Object {
	if earlier.GetAPIVersion() != later.GetAPIVersion() {
		return later
	}
	if typed, err := scheme.Scheme.New(later.GroupVersionKind()); err == nil {
		if merged, err := strategicpatch.StrategicMergeMapPatch(earlier.DeepCopy().Object, later.DeepCopy().Object, typed); err == nil {
			return &object.Object{Object: merged}
		}
	}
	return &object.Object{Object: overlay(earlier.Object, later.Object)}
}

func overlay(lower, upper map[string]any) map[string]any {
	merged := maps.Clone(lower)
	for key, value := range upper {
		below, wasMap := merged[key].(map[string]any)
		if above, isMap := value.(map[string]any); isMap && wasMap {
			value = overlay(below, above)
		}
		merged[key] = value
	}
	return merged
}

// conflicts returns the paths that both copies set, to different values.
func conflicts(earlier, later map[string]any, prefix string) []string {
	var paths []string
	for _, key := range slices.Sorted(maps.Keys(later)) {
		below, wasMap := earlier[key].(map[string]any)
		if above, isMap := later[key].(map[string]any); isMap && wasMap {
			paths = append(paths, conflicts(below, above, prefix+key+".")...)
		} else if earlier[key] != nil && later[key] != nil && !reflect.DeepEqual(earlier[key], later[key]) {
			paths = append(paths, prefix+key)
		}
	}
	return paths
}
