// Package printed turns objects into the YAML that deck render and deck diff show, and hides their secrets.
package printed

import (
	"encoding/base64"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/redact"
)

// hidden is no base64, so a server refuses a Secret that has it, and keeps the real value.
const hidden = "[hidden]"

// YAML returns an object as text, or "" for nil.
func YAML(o *unstructured.Unstructured) string {
	if o == nil {
		return ""
	}
	text, _ := yaml.Marshal(o.Object) // it was decoded from JSON
	return string(text)
}

// HideSecrets changes two versions of an object in place, either of which may be nil. It hides all values of a Secret,
// and elsewhere what the mask knows. Where that would hide a difference, it marks the old value and the new.
func HideSecrets(mask *redact.Redactor, before, after *unstructured.Unstructured) {
	var fields [2]map[string]any
	isSecret := false
	for i, o := range []*unstructured.Unstructured{before, after} {
		if o == nil {
			continue
		}
		if o.GetKind() == "CustomResourceDefinition" {
			return // a schema names many secrets and holds none
		}
		fields[i] = o.Object
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		isSecret = o.GetKind() == "Secret"
		if isSecret {
			mergeStringData(o.Object)
		}
	}
	for name := range union(fields[0], fields[1]) {
		hide := mask.Text
		switch {
		case name == "apiVersion" || name == "kind":
			continue
		case isSecret && name != "metadata" && name != "type" && name != "immutable":
			hide = nil // a misspelt section holds secrets too
		}
		hideField(fields[0], fields[1], name, hide)
	}
}

// mergeStringData leaves a Secret with data alone, since a server would take a hidden value of stringData for the real one.
func mergeStringData(secret map[string]any) {
	text, _ := secret["stringData"].(map[string]any)
	data, isMapping := secret["data"].(map[string]any)
	if text == nil || !isMapping && secret["data"] != nil {
		return
	}
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range text {
		data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}
	secret["data"] = data
	delete(secret, "stringData")
}

func union(a, b map[string]any) map[string]bool {
	names := map[string]bool{}
	for _, fields := range []map[string]any{a, b} {
		for name := range fields {
			names[name] = true
		}
	}
	return names
}

func hideField(before, after map[string]any, name string, hide func(string) string) {
	was, is := hidePair(before[name], after[name], hide)
	if was != nil {
		before[name] = was
	}
	if is != nil {
		after[name] = is
	}
}

// hidePair hides what two versions have in one place. Without a function, it hides every value.
func hidePair(before, after any, hide func(string) string) (was, is any) {
	oldFields, _ := before.(map[string]any)
	newFields, _ := after.(map[string]any)
	for name := range union(oldFields, newFields) {
		hideField(oldFields, newFields, name, hide)
	}
	oldItems, _ := before.([]any)
	newItems, _ := after.([]any)
	for i := range max(len(oldItems), len(newItems)) {
		pair := [2]any{}
		if i < len(oldItems) {
			pair[0] = oldItems[i]
		}
		if i < len(newItems) {
			pair[1] = newItems[i]
		}
		was, is := hidePair(pair[0], pair[1], hide)
		if i < len(oldItems) {
			oldItems[i] = was
		}
		if i < len(newItems) {
			newItems[i] = is
		}
	}

	was, is = hideScalar(before, hide), hideScalar(after, hide)
	if text, isText := was.(string); isText && is == was && !reflect.DeepEqual(before, after) {
		return text + " (old)", text + " (new)"
	}
	return was, is
}

func hideScalar(value any, hide func(string) string) any {
	switch value := value.(type) {
	case nil, map[string]any, []any:
		return value
	case string:
		if hide != nil {
			return hide(value)
		}
	}
	if hide != nil {
		return value
	}
	return hidden
}
