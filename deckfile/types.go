package deckfile

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/suggest"
)

// sourceTypes lists the types of source, with the keys that each takes besides commonKeys and objectKeys. The parser
// and the schema both follow it. Each row has a loader in sources/internal/load.
var sourceTypes = []sourceType{
	{"file", []string{"ref", "path", "targetRevision", "content"}},
	{"directory", []string{"ref", "path", "targetRevision", "recursive"}},
	{"inline", []string{"content"}},
	{"kustomize", []string{"ref", "path", "targetRevision"}},
	{"helm", []string{
		"ref", "chart", "version", "path", "targetRevision", "releaseName",
		"valueFiles", "values", "parameters", "helmArgs", "helmPlugins", "templateOnly",
	}},
	{"deck", []string{"ref", "path", "targetRevision", "deck", "vars"}},
	{"wait", nil},
}

var (
	commonKeys = []string{"name", "type", "namespace", "dependsOn", "waitFor", "sleep", "timeout", "when"}
	// objectKeys go with every type that has objects, which is all but wait.
	objectKeys = []string{"restartOnChange", "patches"}
)

// sourceType is a row of sourceTypes. A type that takes ref, content or deck needs one of them.
type sourceType struct {
	name Type
	keys []string
}

func (t sourceType) takes(key string) bool { return slices.Contains(t.keys, key) }

func (t sourceType) allKeys() []string {
	if t.name == Wait {
		return slices.Concat(commonKeys, t.keys)
	}
	return slices.Concat(commonKeys, objectKeys, t.keys)
}

// ownFields returns a source's mapping with only the keys of this type's row.
func (t sourceType) ownFields(n *yaml.Node) *yaml.Node {
	own := *n
	own.Content = nil
	for key, value := range entries(n) {
		if t.takes(key.Value) {
			own.Content = append(own.Content, key, value)
		}
	}
	return &own
}

// typesTaking returns the names of the types that take a key, in alphabetical order.
func typesTaking(key string) []string {
	var names []string
	for _, t := range sourceTypes {
		if slices.Contains(t.allKeys(), key) {
			names = append(names, string(t.name))
		}
	}
	slices.Sort(names)
	return names
}

// sourceKeys returns the keys that a source of any type may have.
func sourceKeys() []string {
	keys := slices.Concat(commonKeys, objectKeys)
	for _, t := range sourceTypes {
		keys = append(keys, t.keys...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// sourceType checks the type and the keys that go with it. It returns an empty row for an unknown type.
func (p *parser) sourceType(n *yaml.Node) sourceType {
	name := strings.ToLower(p.text(n, "type"))
	at := slices.IndexFunc(sourceTypes, func(t sourceType) bool { return t.name == Type(name) })
	if at < 0 {
		names := typesTaking("type")
		p.require(n, "type", "a source needs a type, one of: "+strings.Join(names, ", ")+".")
		if name != "" {
			p.errorf(child(n, "type"), "there is no source type %q.%s", name, suggest.HintOrList(name, names))
		}
		p.mapping(n, "a source", sourceKeys())
		return sourceType{}
	}
	known := sourceTypes[at].allKeys()
	for key := range entries(n) {
		if slices.Contains(known, key.Value) {
			continue
		}
		if others := typesTaking(key.Value); len(others) > 0 {
			p.errorf(key, "%s is for sources of type %s, and this one is of type %s.", key.Value, strings.Join(others, " or "), name)
		} else {
			p.errorf(key, "a source of type %s has no key %q.%s", name, key.Value, suggest.HintOrList(key.Value, known))
		}
	}
	return sourceTypes[at]
}
