package inventory

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/words"
)

// hookAnnotation is the only mark that Helm leaves on a hook's object.
const hookAnnotation = "helm.sh/hook"

// Home returns the namespace that holds the inventory.
func (l *Ledger) Home() object.Key { return object.Named(object.Namespace, "", l.Deck.Namespace) }

// AsHome returns a namespace with the mark by which a later run knows that it was made for a deck.
func AsHome(namespace *object.Object, deck, instance string) *object.Object {
	return labelled(annotated(namespace, object.HomeAnnotation, Name(deck, instance)), InstanceLabels(deck, instance))
}

// InstanceLabels returns the labels on what an instance owns. It is empty for a deck that is none.
func InstanceLabels(deck, instance string) map[string]string {
	if instance == "" {
		return map[string]string{}
	}
	slug := words.Slug(deck)
	return map[string]string{object.InstanceLabel: instance, object.DeckLabel: strings.Trim(slug[:min(len(slug), validation.LabelValueMaxLength)], "-")}
}

// Labelled returns an object with the instance's labels if it is the instance's own. Live is nil if it is new. One
// that exists without them doesn't get them, since an operator may pass its labels on to pods, and so restart those.
func (l *Ledger) Labelled(key object.Key, o *object.Object, live *kube.Meta) *object.Object {
	if !l.IsInstancesOwn(key) || live != nil && live.Labels[object.InstanceLabel] != l.Deck.Instance {
		return o
	}
	labels := InstanceLabels(l.Deck.Name, l.Deck.Instance)
	// The server gives one of these the labels of its pods, but only if it has none.
	if len(o.GetLabels()) == 0 && (key.GroupKind == object.Job || key.Kind == "ReplicationController") {
		if template := object.Template(o); template != nil {
			maps.Copy(labels, template.Labels)
		}
	}
	return labelled(o, labels)
}

// labelled leaves the labels that an object has as they are, also those that are null.
func labelled(o *object.Object, labels map[string]string) *object.Object {
	if len(labels) == 0 {
		return o
	}
	all := map[string]any{}
	for name, value := range labels {
		all[name] = value
	}
	maps.Copy(all, object.Map(o.Object, "metadata", "labels"))
	o = object.WithOwnMetadata(o)
	object.Map(o.Object, "metadata")["labels"] = all
	return o
}

func (l *Ledger) isMarkedHome(entry Entry, live metav1.Object) bool {
	return entry.Key() == l.Home() && live.GetAnnotations()[object.HomeAnnotation] == Name(l.Deck.Name, l.Deck.Instance)
}

// Signed returns an object as it is to be sent. The server notes no writer for one that is only a name, so that one
// gets an annotation, unless it is someone else's.
func (l *Ledger) Signed(key object.Key, o *object.Object) *object.Object {
	if l.Get(key).Found || len(o.GetLabels())+len(o.GetAnnotations()) > 0 {
		return o
	}
	for field, value := range o.Object {
		if field != "apiVersion" && field != "kind" && field != "metadata" && !isEmpty(value) {
			return o
		}
	}
	return annotated(o, object.MadeAnnotation, "true")
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		for _, inner := range value {
			if !isEmpty(inner) {
				return false
			}
		}
		return true
	}
	return value == nil
}

func annotated(o *object.Object, name, value string) *object.Object {
	annotations := map[string]string{name: value}
	maps.Copy(annotations, o.GetAnnotations())
	o = object.WithOwnMetadata(o)
	o.SetAnnotations(annotations)
	return o
}
