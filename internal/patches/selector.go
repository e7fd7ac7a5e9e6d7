package patches

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/getdeck/deck/deckfile"
)

// selector is a target, compiled.
type selector struct {
	group, version, kind, name, namespace *regexp.Regexp
	labels, annotations                   labels.Selector
	description                           string
}

func selectorOf(t deckfile.Target) (selector, error) {
	var problems []error
	var described []string
	describe := func(field, value string) {
		if value != "" {
			described = append(described, field+" "+value)
		}
	}
	pattern := func(field, value string) *regexp.Regexp {
		describe(field, value)
		compiled, err := regexp.Compile("^(?:" + cmp.Or(value, ".*") + ")$")
		problems = append(problems, err)
		return compiled
	}
	pairs := func(field, value string) labels.Selector {
		describe(field, value)
		parsed, err := labels.Parse(value)
		problems = append(problems, err)
		return parsed
	}
	s := selector{
		group: pattern("group", t.Group), version: pattern("version", t.Version), kind: pattern("kind", t.Kind),
		name: pattern("name", t.Name), namespace: pattern("namespace", t.Namespace),
		labels: pairs("labels", t.LabelSelector), annotations: pairs("annotations", t.AnnotationSelector),
	}
	s.description = cmp.Or(strings.Join(described, ", "), "any name")
	return s, errors.Join(problems...)
}

// selectorFor picks the object that a strategic merge patch names. What it leaves out, such as the namespace, may be anything.
func selectorFor(patch *unstructured.Unstructured) selector {
	kind, exactly := patch.GroupVersionKind(), regexp.QuoteMeta
	// Quoted text always compiles.
	s, _ := selectorOf(deckfile.Target{
		Group: exactly(kind.Group), Version: exactly(kind.Version), Kind: exactly(patch.GetKind()), Name: exactly(patch.GetName()), Namespace: exactly(patch.GetNamespace()),
	})
	s.description = strings.ReplaceAll(s.description, `\`, "")
	return s
}

// matches is given each name that the object's namespace goes by.
func (s selector) matches(o *unstructured.Unstructured, namespaces []string) bool {
	kind := o.GroupVersionKind()
	return s.kind.MatchString(kind.Kind) && s.name.MatchString(o.GetName()) && s.group.MatchString(kind.Group) && s.version.MatchString(kind.Version) &&
		slices.ContainsFunc(namespaces, s.namespace.MatchString) && s.labels.Matches(labels.Set(o.GetLabels())) && s.annotations.Matches(labels.Set(o.GetAnnotations()))
}
