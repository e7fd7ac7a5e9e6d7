package patch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/installer/internal/object"
)

// Removed returns the paths of the fields and named list items that before has and after lacks. It shows no values.
func Removed(before, after *object.Object) (paths []string) {
	for _, path := range removedIn(before.Object, after.Object, "") {
		isBookkeeping := strings.HasPrefix(path, ".metadata.managedFields") || strings.HasSuffix(path, corev1.LastAppliedConfigAnnotation)
		if !isBookkeeping && !strings.HasPrefix(path, ".status") {
			paths = append(paths, path[1:])
		}
	}
	return paths
}

func removedIn(before, after map[string]any, path string) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(before)) {
		inner := path + "." + name
		switch _, stays := after[name]; {
		case name == "annotations" || stays && object.Map(before, name) != nil:
			paths = append(paths, removedIn(object.Map(before, name), object.Map(after, name), inner)...)
		case stays:
			paths = append(paths, removedItems(object.Maps(before, name), object.Maps(after, name), inner)...)
		default:
			paths = append(paths, inner)
		}
	}
	return paths
}

func removedItems(before, after []map[string]any, path string) (paths []string) {
	for _, item := range before {
		name := object.Text(item, "name")
		at := slices.IndexFunc(after, func(other map[string]any) bool { return object.Text(other, "name") == name })
		switch inner := fmt.Sprintf("%s[%s]", path, name); {
		case name == "":
		case at < 0:
			paths = append(paths, inner)
		default:
			paths = append(paths, removedIn(item, after[at], inner)...)
		}
	}
	return paths
}
