// Package manifest takes the text of Kubernetes manifests and returns their objects, read as kubectl reads them.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/getdeck/deck/internal/textfile"
)

const (
	// MaxObjects is the most that one deck may hold.
	MaxObjects = 100_000
	// maxValues bounds a file. It leaves room for 20,000 objects of a hundred lines each.
	maxValues = 5_000_000
	// maxDocument is well above the 3 MiB that an API server accepts, to leave room for lists.
	maxDocument = 8 << 20
	// maxGrowth bounds what aliases add to a file.
	maxGrowth = 64 << 20
)

// ErrTooMany says that MaxObjects was passed.
var ErrTooMany = fmt.Errorf("a deck may hold up to %d objects. Split it into several decks", MaxObjects)

// Parse returns the objects in a file. What kubectl tolerates but is probably a mistake goes to warn, if not nil.
func Parse(name string, data []byte, warn func(string)) (objects []*unstructured.Unstructured, err error) {
	err = decode(name, data, warn, func(value any) (err error) {
		objects, err = collect(objects, value, "", "")
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Documents returns the documents in a file that aren't null, whatever they hold, within the same limits as Parse.
func Documents(name string, data []byte) (values []any, err error) {
	err = decode(name, data, nil, func(value any) error {
		if value != nil {
			values = append(values, value)
		}
		return nil
	})
	return values, err
}

// decode hands each document to take, and gives its error that document's place.
func decode(name string, data []byte, warn func(string), take func(value any) error) error {
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Crowded(text, maxValues)
	}
	if fault != nil {
		return fault.In(name)
	}
	documents, isJSON := splitJSON(text)
	if !isJSON {
		documents = splitYAML(text)
	}
	if len(documents) > MaxObjects {
		return fmt.Errorf("%s:%d:1: %w", name, documents[MaxObjects].line, ErrTooMany)
	}
	size, values := 0, 0
	for _, d := range documents {
		place := func(fault *textfile.Fault) error {
			fault.Line += d.line - 1
			return fault.In(name)
		}
		encoded := d.text
		if !isJSON {
			var doubt *textfile.Fault
			encoded, doubt, fault = toJSON(d.text)
			if fault != nil {
				return place(fault)
			}
			if doubt != nil && warn != nil {
				warn(place(doubt).Error())
			}
		}
		// Each document keeps to its own limits, but aliases may let many small ones reach them.
		size += len(encoded) - len(d.text)
		values += bytes.Count(encoded, []byte(","))
		if size > maxGrowth || values > maxValues {
			message := fmt.Sprintf("by here aliases have taken the file over the limit of %d MiB or %d values. Split it up.", maxGrowth>>20, maxValues)
			return place(&textfile.Fault{Line: firstLine(d.text), Column: 1, Message: message})
		}
		var value any
		err := kjson.Unmarshal(encoded, &value)
		if err == nil {
			err = take(value)
		}
		if err != nil {
			return place(&textfile.Fault{Line: firstLine(d.text), Column: 1, Message: err.Error() + "."})
		}
	}
	return nil
}

func toJSON(text []byte) (encoded []byte, doubt, fault *textfile.Fault) {
	if len(text) > maxDocument {
		return nil, nil, &textfile.Fault{Line: 1, Column: 1, Message: fmt.Sprintf("this YAML document is over the limit of %d MiB. Separate its objects with ---.", maxDocument>>20)}
	}
	if fault := textfile.Expansion(text); fault != nil {
		return nil, nil, fault
	}
	if encoded, err := yaml.YAMLToJSONStrict(text); err == nil {
		return encoded, nil, nil
	}
	encoded, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, nil, textfile.Syntax(text, err)
	}
	return encoded, textfile.DuplicateKey(text), nil
}

// collect appends the objects in a decoded document. The items of a typed list inherit its version and kind.
func collect(objects []*unstructured.Unstructured, value any, apiVersion, kind string) ([]*unstructured.Unstructured, error) {
	var items []any
	switch v := value.(type) {
	case nil:
	case []any:
		items = v
	case map[string]any:
		if len(v) == 0 {
			break
		}
		object := &unstructured.Unstructured{Object: v}
		if object.GetKind() == "" && object.GetAPIVersion() == "" && kind != "" {
			object.SetAPIVersion(apiVersion)
			object.SetKind(kind)
		}
		list, hasItems := v["items"]
		if element, isList := strings.CutSuffix(object.GetKind(), "List"); isList && (hasItems || element == "") {
			items = []any{list}
			apiVersion = object.GetAPIVersion()
			kind = element
			break
		}
		if len(objects) >= MaxObjects {
			return nil, ErrTooMany
		}
		return append(objects, object), check(object)
	default:
		return nil, errors.New("this is plain text, not a Kubernetes object")
	}
	for _, item := range items {
		var err error
		if objects, err = collect(objects, item, apiVersion, kind); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// check makes sure that the object's identity and metadata can be read without loss.
func check(object *unstructured.Unstructured) error {
	kind := object.GetKind()
	metadata := object.Object["metadata"]
	forKustomize := object.GetAPIVersion() == "" || strings.HasPrefix(object.GetAPIVersion(), "kustomize.config.k8s.io/")
	switch {
	case object.Object["decks"] != nil && kind == "":
		return errors.New("this is a Deckfile, not a manifest. Use type: deck")
	case kind == "" && object.GetAPIVersion() != "" && object.Object["name"] != nil:
		return errors.New("this is a Helm chart, not a manifest. Use type: helm")
	case kind == "":
		return errors.New("this object has no kind")
	case kind == "Kustomization" && forKustomize:
		return errors.New("this is a kustomization, not a manifest. Use type: kustomize")
	case object.GetAPIVersion() == "":
		return fmt.Errorf("this %s has no apiVersion", kind)
	}
	if version, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || version.Version == "" {
		return fmt.Errorf("the apiVersion of this %s isn't of the form group/version", kind)
	}
	fields, _ := metadata.(map[string]any)
	for _, name := range []string{"name", "generateName", "namespace"} {
		text, isText := fields[name].(string)
		if !isText && fields[name] != nil {
			return fmt.Errorf("metadata.%s of this %s must be text. Put it in quotes", name, kind)
		}
		if problems := content.IsPathSegmentName(text); len(problems) > 0 {
			return fmt.Errorf("metadata.%s of this %s %s", name, kind, problems[0])
		}
	}
	if object.GetName() == "" && object.GetGenerateName() == "" {
		return fmt.Errorf("this %s has no metadata.name", kind)
	}
	for _, name := range []string{"labels", "annotations"} {
		pairs, isMap := fields[name].(map[string]any)
		if !isMap && fields[name] != nil {
			return fmt.Errorf("metadata.%s of %s %s must be a mapping", name, kind, object.GetName())
		}
		if !isMap {
			delete(fields, name)
		}
		for key, value := range pairs {
			// kubectl leaves out a label that is null, but stores such an annotation.
			if value == nil && name == "annotations" {
				pairs[key] = ""
			} else if _, isText := value.(string); !isText && value != nil {
				return fmt.Errorf("%q in the %s of %s %s must be text. Put its value in quotes", key, name, kind, object.GetName())
			}
		}
	}
	return nil
}
