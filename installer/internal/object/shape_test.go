package object

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/manifest"
	"github.com/getdeck/deck/internal/testenv"
)

func TestWhatACopyOfACRDLoses(t *testing.T) {
	shape := func(versions string) Shape {
		objects, err := manifest.Parse("crd", []byte("---\n{apiVersion: v1, kind: CRD, metadata: {name: a}, spec: {versions: ["+versions+"]}}"), nil)
		testenv.Must(t, err)
		return ShapeOf(objects[0])
	}
	v1 := func(schema string) string {
		return "{name: v1, served: true, schema: {openAPIV3Schema: {" + schema + "}}}"
	}
	storing := func(stored, other string) string {
		return "{name: " + stored + ", served: true, storage: true}, {name: " + other + ", served: true}"
	}
	const open = "x-kubernetes-preserve-unknown-fields: true"
	for _, test := range []struct{ live, copy, want string }{
		{v1("properties: {a: {}}"), v1("description: new, properties: {a: {}, b: {}}"), ""},
		{v1("properties: {a: {properties: {b: {}}}, c: {}}"), v1("properties: {c: {}}"), "v1.a"},
		{v1("properties: {a: {items: {properties: {b: {}, c: {}}}}}"), v1("properties: {a: {items: {properties: {c: {}}}}}"), "v1.a[].b"},
		{v1("properties: {a: {additionalProperties: {properties: {b: {}}}}}"), v1("properties: {a: {additionalProperties: {}}}"), "v1.a.*.b"},
		{v1("properties: {a.b: {}}"), v1("properties: {a: {}}"), "v1.a.b"},
		{v1(open), v1("properties: {a: {}}"), "v1.*"},
		{v1("properties: {a: {}}"), v1(open), "v1.a"},
		{v1("properties: {kind: {}, apiVersion: {}, metadata: {properties: {name: {}}}}"), v1(""), ""},
		{v1("") + ", {name: v2, served: true}", v1("") + ", {name: v2, served: false}", "v2"},
		{v1("") + ", {name: v2, served: false}", v1(""), ""},
		{v1("properties: {a: {enum: [b, c]}}"), v1("properties: {a: {enum: [c, d]}}"), "v1.a=b"},
		{v1("properties: {a: {enum: [b]}, c: {}}"), v1("properties: {a: {}, c: {enum: [d]}}"), ""},
		{v1("properties: {a: {x-kubernetes-int-or-string: true}}"), v1("properties: {a: {type: integer}}"), "the type of v1.a"},
		{v1("properties: {a: {type: integer}, b: {type: integer}}"), v1("properties: {a: {type: number}, b: {x-kubernetes-int-or-string: true}}"), ""},
		{storing("v1", "v1beta1"), storing("v1beta1", "v1"), "v1 as the stored version"},
		{storing("v1beta1", "v1"), storing("v1", "v1beta1"), ""},
		{"{name: v1, served: true, subresources: {status: {}}}", v1(""), "v1/status"},
	} {
		testenv.Equal(t, strings.Join(shape(test.live).Without(shape(test.copy)), " "), test.want)
	}
}
