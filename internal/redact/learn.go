package redact

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// LearnSecret records the values of an object, if it is a Secret.
func (r *Redactor) LearnSecret(object *unstructured.Unstructured) {
	if object.GetKind() != "Secret" {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := object.Object[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			r.secretValue(key, fmt.Sprint(values[key]), field == "data")
		}
	}
}

// LearnObject records the secrets of any object, such as a container's DB_PASSWORD, and the names in it.
func (r *Redactor) LearnObject(object *unstructured.Unstructured) {
	if object.GetKind() != "CustomResourceDefinition" {
		(&walker{Redactor: r}).walk(toNode(object.Object), "", Manifest)
	}
}

// LearnValues records those of a chart's values whose names say that they are secret.
func (r *Redactor) LearnValues(values map[string]any) {
	(&walker{Redactor: r}).walk(toNode(values), "", Values)
}

// LearnArguments records the secrets of a command line.
func (r *Redactor) LearnArguments(arguments []string) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, argument := range arguments {
		list.Content = append(list.Content, toNode(argument))
	}
	(&walker{Redactor: r}).walk(list, "", Values)
}

var (
	valuesReference = regexp.MustCompile(`\.Values((?:\.\w+)+)`)
	// condition is a line that decides what a template writes, and writes nothing.
	condition = regexp.MustCompile(`^\s*\{\{-?\s*(?:if|else)\b[^}]*\}\}\s*$`)
)

// LearnTemplate has a mask record what a chart's template puts into a Secret, whatever it is called. Unlike the rendered Secret,
// that is known even if rendering fails.
func (r *Redactor) LearnTemplate(text string, values ...map[string]any) {
	if !strings.Contains(text, "Secret") {
		return
	}
	r.template("", text)
	mapSecretLines(text, func(line string, _ bool) string {
		if condition.MatchString(line) {
			return line
		}
		for _, m := range valuesReference.FindAllStringSubmatch(line, -1) {
			path := strings.Split(m[1][1:], ".")
			for _, layer := range values {
				value, _, _ := unstructured.NestedFieldNoCopy(layer, path...)
				if secret, isText := value.(string); isText {
					r.learnTemplated(path[len(path)-1], secret)
				}
			}
		}
		return line
	})
}

// learnTemplated passes over what is only a setting, since a Secret often holds a whole config file.
func (r *Redactor) learnTemplated(name, value string) {
	isSetting := isPlain(value) && (len(value) < minSpread || pointsToSecret(name)) || certaintyOf(name, value) == incidental
	isKey := namesKey(name) && !isSecret(name, value)
	if isSetting || isKey || strings.Contains(value, "{{") && templateAction.MatchString(value) {
		return
	}
	r.secretValue(name, value, false)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.index.templated = append(r.index.templated, value)
}

// LearnDecrypted records the values of a file that were encrypted, whatever they are called.
func (r *Redactor) LearnDecrypted(encrypted, clear []byte) {
	var before, after yaml.Node
	if yaml.Unmarshal(encrypted, &before) == nil && yaml.Unmarshal(clear, &after) == nil {
		r.learnDecrypted(&before, &after, "")
	}
}

func (r *Redactor) learnDecrypted(before, after *yaml.Node, name string) {
	if strings.HasPrefix(before.Value, "ENC[") {
		r.secretValue(name, after.Value, false)
	}
	for i, inner := range after.Content {
		switch {
		case after.Kind != yaml.MappingNode && i < len(before.Content):
			r.learnDecrypted(before.Content[i], inner, name)
		case after.Kind == yaml.MappingNode && i%2 == 1:
			key := after.Content[i-1].Value
			// Unless it is told otherwise, SOPS also encrypts what says which object this is.
			if !slices.Contains([]string{"apiVersion", "kind", "metadata"}, key) {
				r.learnDecrypted(field(before, key), inner, key)
			}
		}
	}
}

// LearnEntry records a value that is on its way into a Secret, written NAME=VALUE. Without the =, all of it may be the value.
func (r *Redactor) LearnEntry(entry string) {
	r.entry("", entry)
}

func (r *Redactor) entry(where, entry string) string {
	name, value, found := strings.Cut(entry, "=")
	if !found || strings.Trim(value, "=") == "" {
		r.assignments(where, entry)
		return r.learn(entry, certain)
	}
	r.secretValue(name, strings.Trim(value, `"'`), false)
	return name + "=" + r.secretValue(name, value, false)
}

// LearnTokens records each word of a text that looks generated. It is for a file that is too wrong to say what it holds.
func (r *Redactor) LearnTokens(text string) {
	for _, token := range randomTokens(standIn.ReplaceAllString(text, " ")) {
		r.learn(token, presumed)
	}
}

// LearnFrom records those of a mask's secrets that go into a chart's Secret, or are too odd to be in a file for another reason.
func (r *Redactor) LearnFrom(mask *Redactor) {
	for _, secret := range mask.unmistakable() {
		if _, known := r.known(secret); !known {
			r.learn(secret, presumed)
		}
	}
}

func (r *Redactor) unmistakable() (secrets []string) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	secrets = slices.DeleteFunc(slices.Clone(r.index.templated), func(secret string) bool { return r.index.public[secret] })
	for secret, level := range r.index.given {
		isOdd := level == certain && !isPlain(secret) || len(randomTokens(secret)) > 0
		if level >= presumed && len(secret) >= minSpread && isOdd && !r.index.public[secret] {
			secrets = append(secrets, secret)
		}
	}
	slices.Sort(secrets)
	return secrets
}

// toNode returns decoded YAML or JSON as the walker takes it, without the cost of writing and parsing it.
func toNode(value any) *yaml.Node {
	switch v := value.(type) {
	case map[string]any:
		n := &yaml.Node{Kind: yaml.MappingNode, Content: make([]*yaml.Node, 0, 2*len(v))}
		for key, inner := range v {
			n.Content = append(n.Content, toNode(key), toNode(inner))
		}
		return n
	case []any:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v {
			n.Content = append(n.Content, toNode(item))
		}
		return n
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: v}
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool"}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: fmt.Sprint(value)}
}
