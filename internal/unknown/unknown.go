// Package unknown finds the fields of an object that its built-in kind doesn't have. It is pure.
package unknown

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/getdeck/deck/internal/suggest"
)

// Field is one that a kind doesn't have.
type Field struct {
	// Path leads to it. An item of a list is its index.
	Path []string
	// Hint is empty, or a sentence that names a field which may have been meant.
	Hint string
}

// String is such as spec.containers[0].imagePulPolicy.
func (f Field) String() string {
	var text strings.Builder
	for _, step := range f.Path {
		if _, err := strconv.Atoi(step); err == nil {
			text.WriteString("[" + step + "]")
		} else {
			text.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Fields goes by the Kubernetes types that deck was built with. The API server's own check stops at a value of the
// wrong type, and suggests nothing.
func Fields(o *unstructured.Unstructured) []Field {
	kind := o.GroupVersionKind()
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		return within(reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), o.Object, nil)
	}
	if typed, err := scheme.Scheme.New(kind); err == nil {
		return within(reflect.TypeOf(typed), o.Object, nil)
	}
	return nil
}

func within(t reflect.Type, value any, path []string) (found []Field) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil // it has a form of its own, as a quantity does
	}
	if items, isList := value.([]any); isList && t.Kind() == reflect.Slice {
		for i, item := range items {
			found = append(found, within(t.Elem(), item, append(path, strconv.Itoa(i)))...)
		}
	}
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch inner := append(path, name); t.Kind() {
		case reflect.Map:
			found = append(found, within(t.Elem(), fields[name], inner)...)
		case reflect.Struct:
			if known := fieldsOf(t); known[name] != nil {
				found = append(found, within(known[name], fields[name], inner)...)
			} else if fields[name] != nil {
				found = append(found, Field{slices.Clone(inner), suggest.Hint(name, slices.Collect(maps.Keys(known)))})
			}
		}
	}
	return found
}

var fieldTypes sync.Map

// fieldsOf returns the types of a struct's fields, by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if known, found := fieldTypes.Load(t); found {
		return known.(map[string]reflect.Type)
	}
	known := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			maps.Copy(known, fieldsOf(field.Type))
		} else {
			known[name] = field.Type
		}
	}
	fieldTypes.Store(t, known)
	return known
}
