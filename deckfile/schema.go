package deckfile

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// schemaTemplate has a string that begins with @ wherever the parser's tables go.
//
//go:embed schema.template.json
var schemaTemplate string

// Schema returns the JSON Schema of a Deckfile, for editors.
func Schema() []byte {
	var types, rules []string
	for _, t := range sourceTypes {
		types = append(types, string(t.name))
		rules = append(rules, toJSON(typeRule(t)))
	}
	return []byte(strings.NewReplacer(
		`"@providers"`, toJSON(providers),
		`"@providerPattern"`, toJSON(anyCasePattern(providers...)),
		`"@types"`, toJSON(types),
		`"@typePattern"`, toJSON(anyCasePattern(types...)),
		`"@typeRules"`, strings.Join(rules, ",\n        "),
	).Replace(schemaTemplate))
}

// typeRule says which keys a source of one type may have, and which it must.
func typeRule(t sourceType) any {
	type object = map[string]any
	then := object{"propertyNames": object{"enum": t.allKeys()}}
	switch {
	case t.takes("ref") && t.takes("content"):
		then["anyOf"] = []object{{"required": []string{"ref"}}, {"required": []string{"content"}}}
	case t.takes("deck"):
		then["anyOf"] = []object{{"required": []string{"ref"}}, {"required": []string{"deck"}}}
	case t.takes("ref"):
		then["required"] = []string{"ref"}
	case t.takes("content"):
		then["required"] = []string{"content"}
	}
	hasType := object{
		"required":   []string{"type"},
		"properties": object{"type": object{"type": "string", "pattern": anyCasePattern(string(t.name))}},
	}
	return object{"if": hasType, "then": then}
}

// anyCasePattern matches any of the names in any case. JSON Schema's patterns have no flag for that.
func anyCasePattern(names ...string) string {
	var alternatives []string
	for _, name := range names {
		var pattern strings.Builder
		for _, r := range regexp.QuoteMeta(name) {
			if unicode.IsLower(r) {
				pattern.WriteString("[" + string(r) + string(unicode.ToUpper(r)) + "]")
			} else {
				pattern.WriteRune(r)
			}
		}
		alternatives = append(alternatives, pattern.String())
	}
	return "^(" + strings.Join(alternatives, "|") + ")$"
}

func toJSON(value any) string {
	encoded, _ := json.Marshal(value) // strings, and lists and maps of them, always encode
	return string(encoded)
}
