package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

func TestReadsAsKubectlDoes(t *testing.T) {
	const one = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`
	for text, want := range map[string]string{
		configMap: one,
		"\ufeff" + strings.ReplaceAll(configMap, "\n", "\r\n"):                         one,
		"%YAML 1.1\n---\n# only a comment\n--- # another\n" + configMap + "...\n---\n": one,
		"--- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}":                   one,
		"\t" + one + "\n" + one:                                                   one + one,
		`{"kind":"List","apiVersion":"v1","items":[` + one + `]}`:                 one,
		"apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]":     one,
		"apiVersion: v1\nkind: List\nitems:":                                      "",
		configMap + "x: [=, 9007199254740993, yes, 1.10]":                         one[:len(one)-1] + `,"x":["=",9007199254740993,true,1.1]}`,
		configMap + "x: |\n  ---\n  b\n":                                          one[:len(one)-1] + `,"x":"---\nb\n"}`,
		"apiVersion: v1\nkind: AllowList\nmetadata: {generateName: a-, labels: }": `{"apiVersion":"v1","kind":"AllowList","metadata":{"generateName":"a-"}}`,
	} {
		objects, err := Parse("m.yaml", []byte(text), nil)
		got := ""
		for _, o := range objects {
			encoded, _ := json.Marshal(o.Object)
			got += string(encoded)
		}
		if err != nil || got != want {
			t.Errorf("%q:\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestMistakesNameFilePlaceAndCause(t *testing.T) {
	huge := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	for text, want := range map[string]string{
		configMap + "---\nkind: X\nspec:\n\ta: b":                 "m.yaml:7:1: a tab indents",
		configMap + "---\n# c\napiVersion: v1\nmetadata:":         "m.yaml:6:1: this object has no kind",
		configMap + "data:\n  a: {{ .Values.a }}":                 "m.yaml:5:6: this is an unrendered template",
		"<html><body>Sign in":                                     "m.yaml:1:1: this is an HTML page",
		"404: Not Found":                                          "m.yaml:1:1: this object has no kind",
		configMap + "data: {p: *star}":                            "m.yaml:4:11: this begins with *",
		"a: [" + strings.Repeat("1,", 1_000_000):                  "over the limit of 1000000 values",
		"[" + strings.Repeat("1,", maxValues):                     "over the limit of 5000000 values",
		"decks: []":                                               "this is a Deckfile",
		"apiVersion: v2\nname: web":                               "this is a Helm chart",
		strings.Replace(configMap, "a}", "../a}", 1):              "metadata.name of this ConfigMap may not contain '/'",
		strings.Replace(configMap, "a}", "a, labels: {v: 1}}", 1): `"v" in the labels of ConfigMap a must be text`,
		huge: "over the limit of 32 MiB",
		configMap + "x: " + strings.Repeat("x", maxDocument):                                   "over the limit of 8 MiB",
		strings.Repeat(`{"apiVersion":"v1","kind":"A","metadata":{"name":"a"}}`, MaxObjects+1): "up to 100000 objects",
	} {
		if _, err := Parse("m.yaml", []byte(text), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestADuplicateKeyIsAWarning(t *testing.T) {
	var warnings []string
	warn := func(text string) { warnings = append(warnings, text) }
	objects, err := Parse("m.yaml", []byte(configMap+"b: &b {k: 1}\nc: {<<: *b, k: 2}\n---\n"+configMap+"x: 1\nx: 2\n"), warn)
	if err != nil || objects[1].Object["x"] != int64(2) || len(warnings) != 1 || !strings.HasPrefix(warnings[0], `m.yaml:11:1: the key "x" appears twice`) {
		t.Errorf("got %v, %v, %q", objects, err, warnings)
	}
}
