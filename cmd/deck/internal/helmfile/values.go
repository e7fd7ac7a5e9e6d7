package helmfile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// valsReference matches a value that helmfile looks up in a store of secrets.
var valsReference = regexp.MustCompile(`\b(?:secret)?ref\+\w+://`)

// convertValues keeps helmfile's order of precedence. In a Deckfile values win over all files, so they lose what a later file sets.
func (e *entry) convertValues() {
	r := e.release
	rendered := e.renderedValues()
	for i, item := range slices.Concat(r.Values, r.Secrets) {
		name, isName := item.(string)
		inline, isInline := asMapping(item)
		isSecret := i >= len(r.Values)
		switch {
		case item == nil:
		case isInline && !isSecret:
			e.Values = overlay(e.Values, inline)
		case !isName || strings.Contains(name, "::") || isSecret && isTemplate(name):
			e.note("Entry %d of its values and secrets is no plain file or mapping, and is left out.", i+1)
		case !strings.Contains(name, "://") && !e.exists(name):
			e.noteMissing(name)
		case isTemplate(name) && rendered[i] != nil:
			e.Values = overlay(e.Values, rendered[i])
			e.note("A template of values is rendered into values, once and with this environment. Look for secrets there before you commit.")
		case isTemplate(name):
			e.note("The template %s is left out, since it takes helmfile build --embed-values to render it. Copy the result under values.", name)
		default:
			e.addFile(name, isSecret)
		}
	}
	if text, _ := yaml.Marshal(e.Values); valsReference.Match(text) {
		e.note("Its values have a ref+ reference, which deck doesn't look up. Use a variable.")
	}
}

// renderedValues returns helmfile's rendering of each entry of values, by index. It has dropped those whose files are missing.
func (e *entry) renderedValues() map[int]map[string]any {
	var present []int
	for i, item := range e.release.Values {
		if name, isName := item.(string); !isName || e.exists(name) {
			present = append(present, i)
		}
	}
	rendered := map[int]map[string]any{}
	for at, item := range e.release.embedded {
		if fields, _ := asMapping(item); len(present) == len(e.release.embedded) {
			rendered[present[at]] = overlay(nil, fields)
		}
	}
	return rendered
}

func (e *entry) noteMissing(name string) {
	if cmp.Or(e.release.OnMissingFile, e.state.OnMissingFile, "Error") != "Error" {
		e.note("The optional file %s doesn't exist, and is left out. Once it does, add it to valueFiles.", name)
		return
	}
	e.ValueFiles = append(e.ValueFiles, e.fromDeckfile(name))
	e.note("The file %s doesn't exist.", name)
}

func (e *entry) addFile(name string, isSecret bool) {
	e.ValueFiles = append(e.ValueFiles, e.fromDeckfile(name))
	if isSecret {
		e.HelmPlugins = []string{"secrets"}
	}
	fields, text := e.readMapping(name)
	if valsReference.Match(text) {
		e.note("The file %s has a ref+ reference, which deck doesn't look up. Use a variable.", name)
	}
	if fields == nil && len(e.Values) > 0 && (text == nil || isSecret) {
		e.note("Its values now win over %s, which came after them.", name)
	}
	if dropOverridden(e.Values, fields) {
		e.note("Its values lack what %s overrides, since they would now win over that file.", name)
	}
}

// readMapping returns nil for a file that can't be read as one, which deck get will tell of. SOPS leaves the keys readable.
func (e *entry) readMapping(name string) (fields map[string]any, text []byte) {
	text, err := readText(e.ctx, e.onDisk(name))
	if err != nil || yaml.Unmarshal(text, &fields) != nil {
		return nil, text
	}
	return fields, text
}

// asMapping also takes one with keys that are numbers, such as ports, which Helm reads as text.
func asMapping(value any) (map[string]any, bool) {
	mixed, isMixed := value.(map[any]any)
	if !isMixed {
		fields, isMapping := value.(map[string]any)
		return fields, isMapping
	}
	fields := map[string]any{}
	for key, inner := range mixed {
		fields[fmt.Sprint(key)] = inner
	}
	return fields, true
}

// overlay merges as Helm merges values files. It returns a copy, since an anchor may share its arguments.
func overlay(lower, upper map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, lower)
	for key, value := range upper {
		if above, isMapping := asMapping(value); isMapping {
			below, _ := asMapping(merged[key])
			value = overlay(below, above)
		}
		merged[key] = value
	}
	return merged
}

func dropOverridden(values, later map[string]any) (dropped bool) {
	for key, value := range later {
		old, present := values[key]
		below, wasMapping := asMapping(old)
		above, isMapping := asMapping(value)
		if wasMapping && isMapping {
			dropped = dropOverridden(below, above) || dropped
		} else if present {
			delete(values, key)
			dropped = true
		}
	}
	return dropped
}

// setSyntax is what helmfile escapes in a name or a value before Helm gets it.
var setSyntax = strings.NewReplacer("{", `\{`, "}", `\}`, ",", `\,`)

func (e *entry) convertAssignments() {
	for i, a := range slices.Concat(e.release.Set, e.release.SetString) {
		name, value := setSyntax.Replace(a.Name), setSyntax.Replace(a.Value)
		if value == "" && len(a.Values) > 0 {
			var items []string
			for _, item := range a.Values {
				items = append(items, setSyntax.Replace(item))
			}
			value = "{" + strings.Join(items, ",") + "}"
		}
		switch {
		case a.Value == "" && a.File != "":
			e.addFlag("--set-file", name+"="+e.fromDeckfile(a.File))
		case value == "": // helmfile passes over it too
		case i >= len(e.release.Set):
			e.addFlag("--set-string", name+"="+value)
		default:
			e.Parameters = append(e.Parameters, parameter{name, value})
		}
		if valsReference.MatchString(value) {
			e.note("The value of %s is a ref+ reference, which deck doesn't look up. Use a variable.", a.Name)
		}
	}
}

// convertPatches gives both of helmfile's kinds the form that kustomize has for them now.
func (e *entry) convertPatches() {
	for i, item := range slices.Concat(e.release.MergePatches, e.release.JSONPatches) {
		name, _ := item.(string)
		fields, _ := asMapping(item)
		isMerge := i < len(e.release.MergePatches)
		if name != "" && !isMerge {
			fields, _ = e.readMapping(name)
		}
		switch {
		case isTemplate(name) || name == "" && fields == nil || !isMerge && fields["patch"] == nil:
			e.note("Patch %d is a template, or can't be read, and is left out.", i+1)
		case isMerge && name != "":
			e.Patches = append(e.Patches, map[string]any{"path": e.fromDeckfile(name)})
		case isMerge:
			e.Patches = append(e.Patches, map[string]any{"patch": fields})
		default:
			e.Patches = append(e.Patches, map[string]any{"target": fields["target"], "patch": fields["patch"]})
		}
	}
}

// stateValue returns one of the helmfile's own values, or nil.
func (e *entry) stateValue(path []string) any {
	values := e.state.Rendered
	if values == nil {
		for _, item := range slices.Concat(e.state.Values, e.state.Environments[environment()].Values) {
			fields, _ := asMapping(item)
			if name, isName := item.(string); isName {
				fields, _ = e.readMapping(name)
			}
			values = overlay(values, fields)
		}
	}
	value, _, _ := unstructured.NestedFieldNoCopy(values, path...)
	return value
}
