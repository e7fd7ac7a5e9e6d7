package patch

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/getdeck/deck/installer/internal/object"
)

// getdeckManager is the name that the server gives Getdeck's writes, after the user agent of its Python client.
const getdeckManager = "OpenAPI-Generator"

// ManagedBy returns the outlines of what a manager has written to a live object in one way.
func ManagedBy(live *object.Object, manager string, operation metav1.ManagedFieldsOperationType) (outlines []Outline) {
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager && entry.Operation == operation && entry.Subresource == "" {
			outlines = append(outlines, normalOutline(outlineOfManaged(entry), live))
		}
	}
	return outlines
}

// AppliedByKubectl returns the outline of the manifest that kubectl apply last wrote to a live object, if it has.
// That includes kubectl's own record of it, which deck's write makes untrue.
func AppliedByKubectl(live *object.Object) []Outline {
	manifest := &object.Object{}
	if err := manifest.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])); err != nil {
		return nil
	}
	manifest.SetAnnotations(manifest.GetAnnotations()) // kubectl has stored a null one as empty text
	outline := OutlineOf(Normal(manifest))
	// It fails only if the record has something else than a mapping there, and the record then stays.
	_ = unstructured.SetNestedField(outline, present, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return []Outline{outline}
}

// FromOtherTools returns the outlines of the manifests from which Getdeck or kubectl's server-side apply wrote a live object.
// Any Python program may go by Getdeck's name, so what such a one is likely to add isn't among them.
func FromOtherTools(live *object.Object) []Outline {
	outlines := ManagedBy(live, getdeckManager, metav1.ManagedFieldsOperationUpdate)
	for _, outline := range outlines {
		delete(object.Map(outline, "metadata"), "finalizers")
		delete(object.Map(outline, "metadata"), "ownerReferences")
		if object.KeyOf(live).GroupKind == object.Secret {
			delete(outline, "data")
		}
	}
	return append(outlines, ManagedBy(live, "kubectl", metav1.ManagedFieldsOperationApply)...)
}

// IsPlaceholder reports whether a manifest only sees to it that a Namespace, Secret or ConfigMap exists.
// Such a one is no successor of the manifest that someone else has filled the object from.
func IsPlaceholder(o *object.Object) bool {
	switch object.KeyOf(o).GroupKind {
	case object.Namespace:
		return len(o.GetLabels()) == 0
	case object.Secret, object.ConfigMap:
		return len(object.Map(o.Object, "data"))+len(object.Map(o.Object, "binaryData")) == 0
	}
	return false
}
