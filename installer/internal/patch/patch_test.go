package patch

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/testenv"
)

const pod, custom = "apiVersion: v1, kind: Pod", "apiVersion: a.test/v1, kind: Thing"

func read(t *testing.T, kind, fields string) *object.Object {
	encoded, err := yaml.YAMLToJSON([]byte("{" + kind + ", " + fields + "}"))
	testenv.Must(t, err)
	o, err := decode(encoded, nil)
	testenv.Must(t, err)
	return o
}

func text(o *object.Object) string {
	encoded, _ := json.Marshal(o.Object)
	return string(encoded)
}

func TestMerge(t *testing.T) {
	for name, test := range map[string]struct{ kind, earlier, live, wanted, want string }{
		"a changed value": {pod, "spec: {hostname: a}", "spec: {hostname: a, nodeName: b}", "spec: {hostname: c}", "spec: {hostname: c, nodeName: b}"},
		"a dropped item, beside another's": {
			pod, "spec: {volumes: [{name: a}, {name: b}]}", "spec: {volumes: [{name: a}, {name: b}, {name: c}]}", "spec: {volumes: [{name: a}]}",
			"spec: {volumes: [{name: a}, {name: c}]}",
		},
		"a null":                    {pod, "", "spec: {hostname: a}", "spec: {hostname: null}", "spec: {}"},
		"a null for what is absent": {pod, "", "spec: {}", "spec: {hostname: null, volumes: [{name: a, nfs: null}]}", "spec: {volumes: [{name: a}]}"},
		"null labels":               {pod, "", "metadata: {labels: {a: b}}", "metadata: {labels: null}", "metadata: {labels: {a: b}}"},
		"the last finalizer":        {pod, "metadata: {finalizers: [a]}", "metadata: {finalizers: [a, b]}", "metadata: {}", "metadata: {finalizers: [b]}"},
		"a field of a later server": {pod, "spec: {new: {a: b}, hostname: a}", "spec: {new: {a: b}, hostname: a}", "spec: {new: {a: c}}", "spec: {new: {a: c}}"},
		"a custom list":             {custom, "spec: {list: [a], b: c}", "spec: {list: [a, z], b: c, d: e}", "spec: {list: [b]}", "spec: {list: [b], d: e}"},
		"a custom field named data": {custom, "spec: {data: {a: b}, metadata: {a: b}}", "spec: {data: {a: b, c: d}, metadata: {a: b, c: d}}", "spec: {}", "spec: {}"},
		"a controller's finalizer":  {custom, "metadata: {finalizers: [a]}", "metadata: {finalizers: [a, b]}", "metadata: {finalizers: [a]}", "metadata: {finalizers: [a, b]}"},
	} {
		t.Run(name, func(t *testing.T) {
			live, wanted := read(t, test.kind, test.live), read(t, test.kind, test.wanted)
			earlier := ParseOutline(OutlineOf(read(t, test.kind, test.earlier)).String())
			arguments := text(live) + text(wanted)
			merged, err := Merge(live, wanted, earlier)
			testenv.Must(t, err)
			testenv.Equal(t, text(merged), text(read(t, test.kind, test.want)))
			testenv.Equal(t, text(live)+text(wanted), arguments)
		})
	}
}

func TestAnOutlineHoldsNoValueButTheKeysOfLists(t *testing.T) {
	o := read(t, pod, "metadata: {name: a, annotations: {b: hidden}}, spec: {containers: [{name: c, args: [hidden], env: [{name: D, value: hidden}], tty: null}]}")
	testenv.Equal(t, OutlineOf(o).String(), `{"metadata":{"annotations":{"b":true}},"spec":{"containers":[{"args":true,"env":[{"name":"D","value":true}],"name":"c"}]}}`)
}
