package apply

import (
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// imagesAnnotation holds the IDs of a pod's locally built images, so that a new build changes the template.
const imagesAnnotation = "deck.getdeck.dev/images"

// prepare returns a task's object as it is sent.
func (w *Writer) prepare(t Task) *object.Object {
	o := t.Node.Object
	if key := object.KeyOf(o); w.Client.Resolve(key) != key {
		o = object.WithOwnMetadata(o)
		o.SetNamespace("")
	}
	if t.Node.Phase == plan.Main {
		o = t.Chart.Mark(o)
	}
	return withImageIDs(withoutPlaceholderCA(o), w.Images)
}

// withoutPlaceholderCA keeps a stand-in for a caBundle from being refused, or from overwriting the real one.
func withoutPlaceholderCA(o *object.Object) *object.Object {
	if !hasPlaceholderCA(o) {
		return o
	}
	o = o.DeepCopy()
	for _, client := range object.ClientConfigs(o) {
		if isPlaceholderCA(client) {
			delete(client, "caBundle")
		}
	}
	return o
}

func hasPlaceholderCA(o *object.Object) bool {
	return slices.ContainsFunc(object.ClientConfigs(o), isPlaceholderCA)
}

func isPlaceholderCA(client map[string]any) bool {
	_, present := client["caBundle"]
	return present && !object.IsCA(object.Text(client, "caBundle"))
}

// withImageIDs marks a workload with the IDs of those of its images that were built on this machine.
func withImageIDs(o *object.Object, images map[string]string) *object.Object {
	if len(images) == 0 || object.TemplateFields(o) == nil {
		return o
	}
	o = o.DeepCopy()
	template, ids := object.TemplateFields(o), map[string]bool{}
	for _, container := range slices.Concat(object.Maps(template, "spec", "initContainers"), object.Maps(template, "spec", "containers")) {
		name, err := reference.ParseDockerRef(object.Text(container, "image"))
		if err != nil || images[name.String()] == "" {
			continue
		}
		ids[images[name.String()]] = true
		if container["imagePullPolicy"] != "Never" {
			container["imagePullPolicy"] = "IfNotPresent" // Always, the default for :latest, would go to a registry
		}
	}
	if len(ids) > 0 {
		annotateTemplate(o, imagesAnnotation, strings.Join(slices.Sorted(maps.Keys(ids)), ","))
	}
	return o
}

// annotated returns an object with an annotation, unless its value is empty.
func annotated(o *object.Object, name, value string) *object.Object {
	if value == "" {
		return o
	}
	o = object.WithOwnMetadata(o)
	annotations := map[string]any{}
	maps.Copy(annotations, object.Map(o.Object, "metadata", "annotations"))
	annotations[name] = value
	object.Map(o.Object, "metadata")["annotations"] = annotations
	return o
}

// annotateTemplate changes a workload's pod template in place.
func annotateTemplate(o *object.Object, name, value string) {
	template := object.TemplateFields(o)
	for _, path := range [][]string{{"metadata"}, {"metadata", "annotations"}} {
		if object.Map(template, path...) == nil {
			unstructured.RemoveNestedField(template, path...) // a null is in the way
		}
	}
	_ = unstructured.SetNestedField(template, value, "metadata", "annotations", name) // nothing else can be
}
