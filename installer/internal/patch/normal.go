package patch

import (
	"encoding/base64"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/getdeck/deck/installer/internal/object"
)

// Normal returns a manifest in the fields that the server stores. A field that the server copies into another would
// otherwise live on there after the manifest has dropped it.
func Normal(o *object.Object) *object.Object {
	o = o.DeepCopy()
	// A manifest that was exported from a cluster has this, and it speaks of some earlier file.
	delete(object.Map(o.Object, "metadata", "annotations"), corev1.LastAppliedConfigAnnotation)
	if object.KeyOf(o).GroupKind == object.Secret {
		encodeStringData(o.Object)
	}
	nameAccountTwice(object.Map(object.TemplateFields(o), "spec"))
	return o
}

// normalOutline is Normal for what the server has noted of a manifest that was sent as it was written.
func normalOutline(outline Outline, live *object.Object) Outline {
	if text := object.Map(outline, "stringData"); text != nil && object.KeyOf(live).GroupKind == object.Secret {
		maps.Copy(text, object.Map(outline, "data"))
		outline["data"] = text
		delete(outline, "stringData")
	}
	nameAccountTwice(object.Map(object.TemplateFields(outline.as(live.GroupVersionKind())), "spec"))
	return outline
}

// encodeStringData moves stringData into data. What is malformed stays, for the server to name.
func encodeStringData(secret map[string]any) {
	data, isMap := secret["data"].(map[string]any)
	text := object.Map(secret, "stringData")
	if text == nil || !isMap && secret["data"] != nil {
		return
	}
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range text {
		if plain, isText := value.(string); isText {
			data[key] = base64.StdEncoding.EncodeToString([]byte(plain))
		} else if value != nil {
			continue
		}
		delete(text, key)
	}
	secret["data"] = data
	if len(text) == 0 {
		delete(secret, "stringData")
	}
}

// nameAccountTwice gives a pod's account its present and its deprecated field, since the server fills each from the other.
func nameAccountTwice(pod map[string]any) {
	const current, deprecated = "serviceAccountName", "serviceAccount"
	account := pod[current]
	if account == nil || account == "" && pod[deprecated] != nil {
		account = pod[deprecated]
	}
	if account != nil {
		pod[current] = account
		pod[deprecated] = account
	}
}

// WithoutNulls returns a manifest without the fields that are null. Server-side apply would store them or refuse them.
func WithoutNulls(o *object.Object) *object.Object {
	o = o.DeepCopy()
	dropNulls(o.Object)
	return o
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			if inner == nil {
				delete(value, name)
			}
			dropNulls(inner)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
