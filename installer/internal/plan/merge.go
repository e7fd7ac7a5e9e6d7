package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/words"
)

// addCopy takes another copy of a node's object into account. One from crds/ never downgrades a CRD.
func (p *planner) addCopy(n *Node, later Entry, s *Stage) {
	if later.Phase == ChartCRD && n.GroupKind == object.CRD {
		if lost := object.ShapeOf(n.Object).Without(object.ShapeOf(later.Object)); len(lost) > 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the copy of %s in the crds/ of source %q lacks %s, so the one above it is used.",
				n.Key, s.Name, words.Some(lost, 3)))
			return
		}
	}
	p.warnOfConflicts(n.Object, later.Object, s)
	n.Object = merge(n.Object, later.Object)
	n.ShippedBy = later.ShippedBy
}

func (p *planner) warnOfConflicts(earlier, later *object.Object, s *Stage) {
	if paths := conflicts(earlier.Object, later.Object, ""); len(paths) > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s is defined more than once, with different values for %s. The later one, in source %q, wins.",
			object.KeyOf(later), strings.Join(paths[:min(len(paths), 3)], ", "), s.Name))
	}
}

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
