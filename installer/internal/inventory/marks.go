package inventory

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/object"
)

// hookAnnotation is the only mark that Helm leaves on a hook's object.
const hookAnnotation = "helm.sh/hook"

// Home returns the namespace that holds the inventory.
func (l *Ledger) Home() object.Key { return object.Named(object.Namespace, "", l.Deck.Namespace) }

// AsHome returns a namespace with the mark by which a later run knows that it was made for a deck.
func AsHome(namespace *object.Object, deck, instance string) *object.Object {
	return annotated(namespace, object.HomeAnnotation, Name(deck, instance))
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
