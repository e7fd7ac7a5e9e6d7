package patch

import "github.com/getdeck/deck/installer/internal/object"

// These are the fields in which others keep things of their own beside a manifest's.
var (
	sharedMaps  = map[string]bool{"metadata": true, "labels": true, "annotations": true, "data": true, "binaryData": true}
	sharedLists = map[string]bool{"finalizers": true, "ownerReferences": true}
)

// dropOneByOne gives wanted an empty shared field where it has none. It then drops only the entries that earlier had,
// where kubectl would take the field with all that is in it.
func dropOneByOne(earlier, wanted map[string]any) {
	for name, value := range wanted {
		if value == nil && (sharedMaps[name] || sharedLists[name]) {
			delete(wanted, name)
		}
	}
	for name, before := range earlier {
		_, wasList := before.([]any)
		switch {
		case wanted[name] != nil:
		case sharedLists[name] && wasList:
			wanted[name] = []any{}
		case sharedMaps[name] && object.Map(earlier, name) != nil:
			wanted[name] = map[string]any{}
		}
	}
	for name := range wanted {
		if inner := object.Map(wanted, name); inner != nil {
			dropOneByOne(object.Map(earlier, name), inner)
		}
	}
}

// dropEmptySharedMaps removes those that wanted lacks, and that nobody else has anything in.
func dropEmptySharedMaps(merged, wanted map[string]any) {
	for name := range merged {
		inner := object.Map(merged, name)
		dropEmptySharedMaps(inner, object.Map(wanted, name))
		if sharedMaps[name] && inner != nil && len(inner) == 0 && wanted[name] == nil {
			delete(merged, name)
		}
	}
}
