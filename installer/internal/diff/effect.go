// Package diff takes an object as it is and as a run would leave it, and says what that change is. It is pure.
package diff

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// Action is what happens to an object.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Restart Action = "restart"
	Delete  Action = "delete"
)

// Effect is what a run would do to one object.
type Effect struct {
	Key object.Key
	// Node is nil for what pruning deletes or runs, which has a Source, and perhaps the event of a Hook, in its place.
	Node         *plan.Node
	Source, Hook string
	// Before is nil if there is no such object or it is Unreadable, and After if it is deleted.
	Before, After *object.Object
	Unreadable    bool
	// Replaced says that it is deleted first.
	Replaced bool
	// Unedited says that the write is the same as the last, and SameManifest that it is but for its stamps.
	Unedited, SameManifest bool
	// Rivals names the decks that have another version of it.
	Rivals []string
	// Estimated says that After is by deck's own merge. Unchecked, if set, is why the server wasn't asked or couldn't say.
	Estimated bool
	Unchecked string
	// Refusal is the server's, which the run would meet too.
	Refusal error
}

// Action returns "" if the object stays as it is.
func (e *Effect) Action() Action {
	switch {
	case e.After == nil:
		return Delete
	case e.Unreadable && e.Unedited:
		return ""
	case e.Unreadable:
		return Update
	case e.Before == nil:
		return Create
	case e.Replaced:
		return Replace
	case !e.looksTheSame():
		return Update
	case e.restarts():
		return Restart
	}
	return ""
}

// RollsOut reports whether the change replaces a workload's pods.
func (e *Effect) RollsOut() bool {
	if e.Before == nil || e.After == nil || !object.RollsOut(e.Key.GroupKind) || object.HoldsRollout(e.After) {
		return false
	}
	template := func(o *object.Object) corev1.PodTemplateSpec {
		return object.As[corev1.PodTemplateSpec](object.TemplateFields(o))
	}
	return !equality.Semantic.DeepEqual(template(e.Before), template(e.After))
}

// restarts reports whether the marks differ by which deck restarts a workload.
func (e *Effect) restarts() bool {
	marks := func(o *object.Object) map[string]any {
		return object.Map(object.TemplateFields(o), "metadata", "annotations")
	}
	return !reflect.DeepEqual(marks(e.Before), marks(e.After))
}

func (e *Effect) looksTheSame() bool {
	before, after := e.contents()
	return reflect.DeepEqual(before, after)
}

// contents returns a copy of each side to compare.
func (e *Effect) contents() (before, after *object.Object) {
	if e.Estimated && e.Before != nil {
		before, after = asStored(e.Before), asStored(e.After)
		if before != nil && after != nil {
			return Content(before), Content(after)
		}
	}
	return Content(e.Before), Content(e.After)
}

// asStored spells an object as the server would, with 500m for 0.5 and without what is empty. It returns nil unless the
// object is of a built-in kind, and has only that kind's fields.
func asStored(o *object.Object) *object.Object {
	converter := runtime.DefaultUnstructuredConverter
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil || converter.FromUnstructuredWithValidation(o.Object, typed, true) != nil {
		return nil
	}
	fields, err := converter.ToUnstructured(typed)
	if err != nil {
		return nil
	}
	return &object.Object{Object: fields}
}

var (
	serverFields = []string{"resourceVersion", "uid", "managedFields", "creationTimestamp", "generation", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds"}
	// bookkeeping holds the annotations that deck, kubectl and Kubernetes keep for themselves.
	bookkeeping = []string{
		object.StampAnnotation, object.ConfigAnnotation, object.ImagesAnnotation, object.HomeAnnotation, object.MadeAnnotation,
		corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	}
)

// Content returns a copy of an object without its status, and without what only records who wrote it and when. It may be nil.
func Content(o *object.Object) *object.Object {
	if o == nil {
		return nil
	}
	o = o.DeepCopy()
	delete(o.Object, "status")
	for _, holder := range []map[string]any{o.Object, object.TemplateFields(o)} {
		metadata := object.Map(holder, "metadata")
		for _, field := range serverFields {
			delete(metadata, field)
		}
		for _, name := range bookkeeping {
			unstructured.RemoveNestedField(metadata, "annotations", name)
		}
		if len(object.Map(metadata, "annotations")) == 0 {
			delete(metadata, "annotations")
		}
		if len(metadata) == 0 {
			delete(holder, "metadata")
		}
	}
	return o
}
