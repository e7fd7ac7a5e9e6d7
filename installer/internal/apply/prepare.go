package apply

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/imagename"
)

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
	built := w.builtImages(t.Node)
	o = object.WithPins(w.withBuilds(withoutPlaceholderCA(o), built), w.Pins)
	if t.Node.GroupKind == object.Pod {
		ids := slices.AppendSeq(w.pinnedDigests(t.Node.Object), maps.Values(built))
		return withImageIDs(o, w.Images, ids) // so that it is made anew
	}
	return withImageIDs(o, w.Images, nil)
}

func (w *Writer) pinnedDigests(o *object.Object) (digests []string) {
	for _, container := range object.Containers(o) {
		if pin, isPinned := w.Pins[imagename.Full(object.Text(container, "image"))]; isPinned {
			digests = append(digests, pin.Digest)
		}
	}
	return digests
}

func (w *Writer) withBuilds(o *object.Object, refs map[string]string) *object.Object {
	if w.BuildsInNodes {
		return object.WithImages(o, refs, corev1.PullNever)
	}
	return object.WithImages(o, refs, corev1.PullIfNotPresent)
}

// builtImages maps the images of a node that the deck has built to their references.
func (w *Writer) builtImages(n *plan.Node) map[string]string {
	if len(n.Builds) == 0 {
		return nil
	}
	refs := w.Ledger.Notes().Builds
	maps.DeleteFunc(refs, func(image, _ string) bool { return !slices.Contains(n.Builds, image) })
	return refs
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

// withImageIDs marks a workload with the IDs of those of its images that are in cluster.images, and with some more.
func withImageIDs(o *object.Object, images map[string]string, ids []string) *object.Object {
	if len(images)+len(ids) == 0 || object.TemplateFields(o) == nil {
		return o
	}
	o = o.DeepCopy()
	for _, container := range object.Containers(o) {
		id := images[imagename.Full(object.Text(container, "image"))]
		if id == "" {
			continue
		}
		ids = append(ids, id)
		if container["imagePullPolicy"] != "Never" {
			container["imagePullPolicy"] = "IfNotPresent" // Always, the default for :latest, would go to a registry
		}
	}
	if len(ids) > 0 {
		slices.Sort(ids)
		annotateTemplate(o, object.ImagesAnnotation, strings.Join(slices.Compact(ids), ","))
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
