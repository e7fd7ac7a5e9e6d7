package patch

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/object"
)

// sharedFields holds the paths, such as ".metadata.labels", at which others keep things of their own beside a manifest's.
type sharedFields map[string]bool

func sharedFieldsOf(kind schema.GroupKind) sharedFields {
	holders := []string{""}
	if object.IsWorkload(kind) {
		holders = append(holders, ".spec.template", ".spec.jobTemplate", ".spec.jobTemplate.spec.template")
	}
	shared := sharedFields{}
	for _, holder := range holders {
		for _, field := range []string{"", ".labels", ".annotations", ".finalizers", ".ownerReferences"} {
			shared[holder+".metadata"+field] = true
		}
	}
	if kind == object.ConfigMap || kind == object.Secret {
		shared[".data"] = true
		shared[".binaryData"] = true
	}
	return shared
}

// dropOneByOne gives wanted an empty shared field where it has none. It then drops only the entries that earlier had,
// where kubectl would take the field with all that is in it.
func (shared sharedFields) dropOneByOne(path string, earlier, wanted map[string]any) {
	for name, value := range wanted {
		if value == nil && shared[path+"."+name] {
			delete(wanted, name)
		}
	}
	for name, before := range earlier {
		if wanted[name] != nil || !shared[path+"."+name] {
			continue
		}
		switch before.(type) {
		case []any:
			wanted[name] = []any{}
		case map[string]any:
			wanted[name] = map[string]any{}
		}
	}
	for name := range wanted {
		if inner := object.Map(wanted, name); inner != nil {
			shared.dropOneByOne(path+"."+name, object.Map(earlier, name), inner)
		}
	}
}

// dropEmpty removes the shared mappings that wanted lacks, and that nobody else has anything in.
func (shared sharedFields) dropEmpty(path string, merged, wanted map[string]any) {
	for name := range merged {
		inner := object.Map(merged, name)
		shared.dropEmpty(path+"."+name, inner, object.Map(wanted, name))
		if shared[path+"."+name] && inner != nil && len(inner) == 0 && wanted[name] == nil {
			delete(merged, name)
		}
	}
}
