package object

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

// Shape is the set of versions and fields that a CRD serves, such as "v1" and "v1.spec.size".
type Shape map[string]bool

// anyField stands for the fields of a mapping that keeps whatever it is given.
const anyField = ".*"

// ShapeOf reads a CRD.
func ShapeOf(crd *Object) Shape {
	shape := Shape{}
	for _, version := range Maps(crd.Object, "spec", "versions") {
		if version["served"] != true {
			continue
		}
		name := Text(version, "name")
		shape.add(name, Map(version, "schema", "openAPIV3Schema"))
		for subresource, settings := range Map(version, "subresources") {
			if settings != nil {
				shape[name+"/"+subresource] = true
			}
		}
		// The server keeps these whether or not the schema lists them.
		maps.DeleteFunc(shape, func(path string, _ bool) bool {
			return path == name+".apiVersion" || path == name+".kind" || strings.HasPrefix(path+".", name+".metadata.")
		})
	}
	return shape
}

func (s Shape) add(path string, schema map[string]any) {
	s[path] = true
	if schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true {
		s[path+anyField] = true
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
	for _, path := range slices.Sorted(maps.Keys(s)) {
		parent := path[:max(strings.LastIndexAny(path, "./["), 0)]
		if !other[path] && (!s[parent] || other[parent]) {
			lost = append(lost, path)
		}
	}
	return lost
}

// Digest returns a short digest of the shape.
func (s Shape) Digest() string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(s)), "\n")))
	return hex.EncodeToString(sum[:8])
}
