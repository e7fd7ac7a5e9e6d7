package patch

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/getdeck/deck/installer/internal/object"
)

// Outline says which fields a manifest had. It has the manifest's shape, but its only values are the keys of list items.
type Outline map[string]any

// present stands for any value in an outline.
const present = true

// OutlineOf returns the outline of a manifest.
func OutlineOf(o *object.Object) Outline {
	outline := outlineOfMap(o.Object, schemaOf(o.GroupVersionKind()))
	return Outline(outline).withoutIdentity()
}

// withoutIdentity leaves out what no manifest can drop.
func (o Outline) withoutIdentity() Outline {
	for _, field := range []string{"apiVersion", "kind", "status"} {
		delete(o, field)
	}
	delete(object.Map(o, "metadata"), "name")
	delete(object.Map(o, "metadata"), "namespace")
	return o
}

// as returns an object that shares the outline's inner fields.
func (o Outline) as(kind schema.GroupVersionKind) *object.Object {
	typed := &object.Object{Object: maps.Clone(o)}
	typed.SetGroupVersionKind(kind)
	return typed
}

// LeaveCABundles takes those fields out of the outline itself, so that a merge doesn't drop them.
func (o Outline) LeaveCABundles(kind schema.GroupVersionKind) {
	for _, client := range object.ClientConfigs(o.as(kind)) {
		delete(client, "caBundle")
	}
}

// outlineOfMap takes a nil schema for fields that no type describes.
func outlineOfMap(fields map[string]any, schema strategicpatch.LookupPatchMeta) map[string]any {
	outline := map[string]any{}
	for name, value := range fields {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			outline[name] = outlineOfMap(value, schemaOfField(name, schema))
		case []any:
			outline[name] = outlineOfList(name, value, schema)
		default:
			outline[name] = present
		}
	}
	return outline
}

func schemaOfField(name string, parent strategicpatch.LookupPatchMeta) strategicpatch.LookupPatchMeta {
	if parent == nil {
		return nil
	}
	schema, _, err := parent.LookupPatchMetadataForStruct(name)
	if err != nil {
		return nil
	}
	return schema
}

// outlineOfList describes the items only of a list that merges.
func outlineOfList(name string, list []any, parent strategicpatch.LookupPatchMeta) any {
	if parent == nil {
		return present
	}
	schema, meta, err := parent.LookupPatchMetadataForSlice(name)
	if err != nil || !slices.Contains(meta.GetPatchStrategies(), "merge") {
		return present
	}
	items := slices.Clone(list)
	for i, item := range list {
		if fields, isMap := item.(map[string]any); isMap {
			outline := outlineOfMap(fields, schema)
			outline[meta.GetPatchMergeKey()] = fields[meta.GetPatchMergeKey()]
			items[i] = outline
		}
	}
	return items
}

// String returns the outline as the inventory stores it.
func (o Outline) String() string {
	text, _ := json.Marshal(o) // it was decoded from JSON
	return string(text)
}

// ParseOutline is the reverse of String. Other text gives an empty outline, with which nothing is dropped.
func ParseOutline(text string) Outline {
	outline := map[string]any{}
	_ = utiljson.Unmarshal([]byte(text), &outline)
	return outline
}

// outlineOfManaged returns the outline of what the server credits one manager with.
func outlineOfManaged(entry metav1.ManagedFieldsEntry) Outline {
	if entry.FieldsV1 == nil {
		return Outline{}
	}
	outline, isMap := fromFieldSet(ParseOutline(string(entry.FieldsV1.GetRawBytes()))).(map[string]any)
	if !isMap {
		return Outline{}
	}
	return Outline(outline).withoutIdentity()
}

// fromFieldSet reads the server's notation: "f:" begins a field, "k:" the keys of a list item, and "v:" a value in a set.
func fromFieldSet(set map[string]any) any {
	fields := map[string]any{}
	var items []any
	for _, element := range slices.Sorted(maps.Keys(set)) {
		inner := fromFieldSet(object.Map(set, element))
		switch kind, text, _ := strings.Cut(element, ":"); kind {
		case "f":
			fields[text] = inner
		case "k":
			item := map[string]any{}
			itemFields, _ := inner.(map[string]any)
			maps.Copy(item, itemFields)
			keys := ParseOutline(text)
			for key, value := range keys {
				// One of several keys, such as a port's protocol, may be the server's default.
				if item[key] != nil || len(keys) == 1 {
					item[key] = value
				}
			}
			items = append(items, item)
		case "v":
			var value any
			_ = utiljson.Unmarshal([]byte(text), &value) // the server wrote it
			items = append(items, value)
		}
	}
	switch {
	case len(items) > 0:
		return items
	case len(fields) > 0:
		return fields
	}
	return present
}
