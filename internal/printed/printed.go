// Package printed turns objects into the YAML that deck render and deck diff show, and hides their secrets.
package printed

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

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
		// A misspelt section of a Secret holds secrets too.
		h := hider{mask: mask, hidesAll: isSecret && !slices.Contains([]string{"metadata", "type", "immutable"}, name)}
		if name != "apiVersion" && name != "kind" {
			h.field(fields[0], fields[1], name)
		}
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

// hider hides what two versions of an object have in one place.
type hider struct {
	mask     *redact.Redactor
	hidesAll bool
}

func (h hider) field(before, after map[string]any, key string) {
	name := key
	// An environment variable is named beside its value.
	for _, fields := range []map[string]any{before, after} {
		if sibling, isText := fields["name"].(string); isText && key == "value" {
			name = sibling
		}
	}
	was, is := h.pair(name, before[key], after[key])
	if was != nil {
		before[key] = was
	}
	if is != nil {
		after[key] = is
	}
}

func (h hider) pair(name string, before, after any) (was, is any) {
	oldFields, _ := before.(map[string]any)
	newFields, _ := after.(map[string]any)
	for key := range union(oldFields, newFields) {
		h.field(oldFields, newFields, key)
	}
	oldItems, _ := before.([]any)
	newItems, _ := after.([]any)
	for i := range max(len(oldItems), len(newItems)) {
		oldItem, newItem := itemAt(oldItems, i), itemAt(newItems, i)
		*oldItem, *newItem = h.pair(name, *oldItem, *newItem)
	}

	was, is = h.scalar(name, before), h.scalar(name, after)
	if text, isText := was.(string); isText && is == was && !reflect.DeepEqual(before, after) {
		return text + " (old)", text + " (new)"
	}
	return was, is
}

// itemAt points to nil beyond the end of a list.
func itemAt(items []any, i int) *any {
	if i < len(items) {
		return &items[i]
	}
	return new(any)
}

func (h hider) scalar(name string, value any) any {
	switch value.(type) {
	case nil, map[string]any, []any:
		return value
	}
	text := fmt.Sprint(value)
	masked := h.mask.InObject(text)
	_, isFlag := value.(bool)
	switch {
	case h.hidesAll:
		return hidden
	case isFlag:
		return value
	case masked != text:
		return masked
	case len(text) <= longestShort && !strings.HasSuffix(h.mask.InObject(name+"="+text), text):
		return hidden
	}
	return value
}

// longestShort is the longest value that a mask may know only where it follows its name.
const longestShort = 64
