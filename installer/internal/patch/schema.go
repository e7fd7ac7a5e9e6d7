package patch

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// schemaOf says how the lists of a built-in kind merge in these copies of an object. It is nil for any other kind.
func schemaOf(kind schema.GroupVersionKind, copies ...map[string]any) strategicpatch.LookupPatchMeta {
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil
	}
	declared, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil
	}
	lists := map[string][][]any{}
	for _, fields := range copies {
		collectLists(fields, lists)
	}
	return checkedSchema{declared, lists}
}

// checkedSchema has a list replaced whole if its key doesn't tell the items apart, as with a variable that is set twice
// or a port for both TCP and UDP. Merging by that key would mix those items up.
type checkedSchema struct {
	strategicpatch.LookupPatchMeta
	// lists holds every list of the object, by the name of its field.
	lists map[string][][]any
}

func (s checkedSchema) LookupPatchMetadataForStruct(field string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, meta, err := s.LookupPatchMeta.LookupPatchMetadataForStruct(field)
	return checkedSchema{inner, s.lists}, meta, err
}

func (s checkedSchema) LookupPatchMetadataForSlice(field string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, meta, err := s.LookupPatchMeta.LookupPatchMetadataForSlice(field)
	if key := meta.GetPatchMergeKey(); key != "" {
		for _, list := range s.lists[field] {
			if !identifies(key, list) {
				meta = strategicpatch.PatchMeta{}
			}
		}
	}
	return checkedSchema{inner, s.lists}, meta, err
}

// identifies reports whether each item of a list has a value of its own for a key.
func identifies(key string, list []any) bool {
	seen := map[string]bool{}
	for _, item := range list {
		fields, _ := item.(map[string]any)
		id := fmt.Sprint(fields[key])
		if fields[key] == nil || seen[id] {
			return false
		}
		seen[id] = true
	}
	return true
}

func collectLists(fields map[string]any, lists map[string][][]any) {
	for name, value := range fields {
		switch value := value.(type) {
		case map[string]any:
			collectLists(value, lists)
		case []any:
			lists[name] = append(lists[name], value)
			for _, item := range value {
				inner, _ := item.(map[string]any)
				collectLists(inner, lists)
			}
		}
	}
}
