// Package patch works out what a live object becomes when a manifest is laid over it, as kubectl apply would.
// Server-side apply can't be relied on for that: it keeps a field that anyone else has written too, and refuses lists
// that the server otherwise accepts. Every function is pure, and changes none of its arguments.
package patch

import (
	"encoding/json"
	"errors"
	"maps"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/getdeck/deck/installer/internal/object"
)

// Merge returns live with the values of wanted. It lacks the fields that wanted sets to null, and those that an earlier
// manifest had and wanted hasn't. All else that others have added stays.
func Merge(live, wanted *object.Object, earlier ...Outline) (*object.Object, error) {
	if len(earlier) == 0 {
		earlier = []Outline{{}}
	}
	for _, outline := range earlier {
		var err error
		live, err = mergeOne(live, wanted, outline)
		if err != nil {
			return nil, err
		}
	}
	return live, nil
}

func mergeOne(live, wanted *object.Object, earlier Outline) (*object.Object, error) {
	target := wanted.DeepCopy().Object
	shared := sharedFieldsOf(object.KeyOf(wanted).GroupKind)
	shared.dropOneByOne("", earlier, target)
	// All three were decoded from JSON.
	original, _ := json.Marshal(earlier)
	modified, _ := json.Marshal(target)
	current, _ := json.Marshal(live.Object)

	schema := schemaOf(wanted.GroupVersionKind(), earlier, target, live.Object)
	merged, err := mergeByKeys(original, modified, current, schema)
	if err != nil {
		// The kind is a custom one, or the server knows fields that this program's types don't.
		merged, err = mergeWholeLists(original, modified, current)
		if err != nil {
			return nil, err
		}
		// Controllers have items in these, so they are left to server-side apply.
		merged.SetFinalizers(live.GetFinalizers())
		merged.SetOwnerReferences(live.GetOwnerReferences())
	}
	shared.dropEmpty("", merged.Object, wanted.Object)
	return merged, nil
}

func mergeByKeys(original, modified, current []byte, schema strategicpatch.LookupPatchMeta) (*object.Object, error) {
	if schema == nil {
		return nil, errors.New("the keys of its lists aren't known")
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, schema, true)
	if err != nil {
		return nil, err
	}
	return decode(strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, schema))
}

func mergeWholeLists(original, modified, current []byte) (*object.Object, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
	if err != nil {
		return nil, err
	}
	return decode(jsonpatch.MergePatch(current, patch))
}

func decode(encoded []byte, err error) (*object.Object, error) {
	if err != nil {
		return nil, err
	}
	o := &object.Object{}
	return o, o.UnmarshalJSON(encoded)
}

// Between returns the JSON merge patch that turns live into merged. The server refuses it if live has changed since.
func Between(live, merged *object.Object) ([]byte, error) {
	from := maps.Clone(live.Object)
	metadata := maps.Clone(object.Map(from, "metadata"))
	delete(metadata, "resourceVersion") // so that the patch holds it
	from["metadata"] = metadata
	before, _ := json.Marshal(from)
	after, _ := json.Marshal(merged.Object)
	return jsonpatch.CreateMergePatch(before, after)
}
