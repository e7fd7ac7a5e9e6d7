package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"
)

// Shape is what a CRD serves: its versions and fields, by paths such as "v1" and "v1.spec.size".
type Shape struct {
	Fields map[string]Field
	// Stored is the version in which objects are stored.
	Stored string
}

// Field is what a field of a CRD may hold. Either part is empty if it rules out nothing.
type Field struct {
	Type string
	Enum []string
}

// anyField stands for the fields of a mapping that keeps whatever it is given.
const anyField = ".*"

// ShapeOf reads a CRD.
func ShapeOf(crd *Object) Shape {
	shape := Shape{Fields: map[string]Field{}}
	for _, served := range Maps(crd.Object, "spec", "versions") {
		name := Text(served, "name")
		if served["storage"] == true {
			shape.Stored = name
		}
		if served["served"] != true {
			continue
		}
		shape.add(name, Map(served, "schema", "openAPIV3Schema"))
		for subresource, settings := range Map(served, "subresources") {
			if settings != nil {
				shape.Fields[name+"/"+subresource] = Field{}
			}
		}
		// The server keeps these whether or not the schema lists them.
		maps.DeleteFunc(shape.Fields, func(path string, _ Field) bool {
			return path == name+".apiVersion" || path == name+".kind" || strings.HasPrefix(path+".", name+".metadata.")
		})
	}
	return shape
}

func (s Shape) add(path string, schema map[string]any) {
	field := Field{Type: Text(schema, "type")}
	values, _ := schema["enum"].([]any)
	for _, value := range values {
		field.Enum = append(field.Enum, fmt.Sprint(value))
	}
	s.Fields[path] = field
	if schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true {
		s.Fields[path+anyField] = Field{}
	}
	if values := Map(schema, "additionalProperties"); values != nil {
		s.add(path+anyField, values)
	}
	if items := Map(schema, "items"); items != nil {
		s.add(path+"[]", items)
	}
	for name := range Map(schema, "properties") {
		s.add(path+"."+name, Map(schema, "properties", name))
	}
}

// Without returns what other lacks of this shape, in order. The fields within a missing one aren't named.
func (s Shape) Without(other Shape) (lost []string) {
	for _, path := range slices.Sorted(maps.Keys(s.Fields)) {
		parent := path[:max(strings.LastIndexAny(path, "./["), 0)]
		switch {
		case other.has(path):
			lost = append(lost, s.Fields[path].without(other.Fields[path], path)...)
		case !s.has(parent) || other.has(parent):
			lost = append(lost, path)
		}
	}
	if other.has(s.Stored) && version.CompareKubeAwareVersionStrings(s.Stored, other.Stored) > 0 {
		lost = append(lost, s.Stored+" as the stored version")
	}
	return lost
}

func (s Shape) has(path string) bool {
	_, found := s.Fields[path]
	return found
}

// without doesn't count an enum where there was none, since that is how later versions of a CRD check more.
func (f Field) without(other Field, path string) (lost []string) {
	widens := other.Type == "" || f.Type == "integer" && other.Type == "number"
	if f.Type != other.Type && !widens {
		lost = append(lost, "the type of "+path)
	}
	for _, value := range f.Enum {
		if other.Enum != nil && !slices.Contains(other.Enum, value) {
			lost = append(lost, path+"="+value)
		}
	}
	return lost
}

// Digest returns a short digest of the shape.
func (s Shape) Digest() string {
	encoded, _ := json.Marshal(s) // it holds only text
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
