package deckfile

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/xeipuuv/gojsonschema"
	"sigs.k8s.io/yaml"
)

type schemaNode struct {
	Properties, Definitions map[string]schemaNode
	AllOf, AnyOf            []schemaNode
	If, Then, PropertyNames *schemaNode
	Items                   *schemaNode
	Enum                    []any
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	var root schemaNode
	if err := json.Unmarshal(Schema(), &root); err != nil {
		t.Fatal(err)
	}
	same := func(what string, got, want []string) {
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: the schema has %v, and the parser %v", what, got, want)
		}
	}
	keys := func(n schemaNode) []string { return slices.Collect(maps.Keys(n.Properties)) }
	values := func(n schemaNode) (texts []string) {
		for _, value := range n.Enum {
			texts = append(texts, value.(string))
		}
		return texts
	}
	source := root.Definitions["source"]
	same("top", keys(root), topKeys)
	same("cluster", keys(root.Definitions["cluster"]), clusterKeys)
	same("providers", values(root.Definitions["cluster"].Properties["provider"].AnyOf[0]), providers)
	same("deck", keys(root.Definitions["deck"]), deckKeys)
	same("source", keys(source), sourceKeys())
	same("waitFor", keys(root.Definitions["condition"]), waitKeys)
	same("rule", keys(root.Definitions["rule"]), ruleKeys)
	same("build", keys(root.Definitions["build"]), buildKeys)
	same("sync", keys(root.Definitions["sync"]), syncKeys)
	same("forward", keys(root.Definitions["forward"]), forwardKeys)
	same("check", keys(root.Definitions["check"]), checkKeys)
	same("patch", keys(root.Definitions["patch"]), patchKeys)
	same("target", keys(root.Definitions["target"]), targetKeys)
	same("options", keys(root.Definitions["patch"].Properties["options"]), patchOptionKeys)
	same("parameter", keys(*source.Properties["parameters"].Items), parameterKeys)
	types := values(source.Properties["type"].AnyOf[0])
	same("types", types, typesTaking("type"))
	for i, name := range types {
		same(name, values(*source.AllOf[i].Then.PropertyNames), sourceTypes[i].allKeys())
	}
}

func TestARowIsAllThatANewTypeOrProviderNeedsHere(t *testing.T) {
	oldTypes, oldProviders := sourceTypes, providers
	t.Cleanup(func() { sourceTypes, providers = oldTypes, oldProviders })
	sourceTypes = append(slices.Clone(sourceTypes), sourceType{"new-type", []string{"ref", "version"}})
	providers = append(slices.Clone(providers), "new-provider")

	valid := "cluster: {provider: New-Provider}\n" + withSources("{type: New-Type, ref: x, version: v2}")
	if s := parse(t, valid, Options{}).Decks[0].Sources[0]; s.Type != "new-type" || s.Version != "v2" {
		t.Errorf("got %+v", s)
	}
	for _, text := range []string{valid, withSources("{type: new-type}"), withSources("{type: new-type, ref: x, chart: y}")} {
		checkAgreement(t, text)
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	texts := []string{
		plain, "decks: []", "dekcs: []", "x-a: 1\nversion: 1.0\ndecks: [{name: a}]", withSources("{type: FILE, ref: x, when: yes, sleep: 1.5}"),
		withSources("{type: file}"), withSources("{type: file, ref: x, chart: y}"), withSources("{type: wait, sleep: soon}"), withSources("{type: nope}"),
		withSources("{type: wait, waitFor: {tcp: 'a:1', http: 'http://a'}}"), withSources("{type: wait, waitFor: [a/b, {tcp: 'a:1'}]}"),
		withSources("{type: deck}"), withSources("{type: deck, deck: b, vars: {a: 1}}"), withSources("{type: deck, ref: x, vars: {a: [1]}}"),
		withSources("{type: file, ref: x, patches: [a.yaml, {path: b.yaml, target: {kind: Job}}, {patch: {kind: Job}, options: {allowNameChange: true}}]}"),
		withSources("{type: file, ref: x, patches: [{path: a, patch: b}]}"), withSources("{type: file, ref: x, patches: [{target: {}}]}"),
	}
	paths, _ := filepath.Glob("../examples/*/deck.yaml")
	corpus, _ := filepath.Glob(filepath.Join(os.Getenv("DECK_TEST_CORPUS"), "deckfiles", "*"))
	for _, path := range append(paths, corpus...) {
		text, _ := os.ReadFile(path)
		texts = append(texts, string(text))
	}
	for _, text := range texts {
		checkAgreement(t, text)
	}
}

func checkAgreement(t *testing.T, text string) {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	result, err := gojsonschema.Validate(gojsonschema.NewBytesLoader(Schema()), gojsonschema.NewBytesLoader(encoded))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Parse("deck.yaml", []byte(text), Options{}); (err == nil) != result.Valid() {
		t.Errorf("the parser says %v, and the schema %v, of:\n%s", err, result.Errors(), text)
	}
}
