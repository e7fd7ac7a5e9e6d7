package engine

import (
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/imagename"
)

// intentOf says what the deck means to make of a node's object, as far as an instance may have to know.
func (d *Deck) intentOf(n *plan.Node) inventory.Intent {
	if n.Phase == plan.Ensure || n.Object == nil || isMergedByShape(n) {
		return inventory.Intent{}
	}
	intent, known := d.intents[n.Object]
	if known {
		return intent
	}
	if d.Instance != "" {
		intent.Addresses = strings.Join(object.Addresses(n.Object), "\n")
	}
	isBinding := object.IsBinding(n.GroupKind)
	// A deck that is no instance may have thousands of objects in other namespaces, and their hashes have to do.
	if n.Namespace != d.Namespace && (d.Instance != "" || n.Namespace == "" || isBinding) {
		intent.Digest = object.SharingDigest(object.WithPins(n.Object, d.Pins))
		if len(n.Builds) > 0 && !n.IsIncluded() {
			intent.Digest += d.Instance // each builds an image of its own
		}
		if isBinding {
			intent.Subjects = strings.Join(slices.Compact(slices.Sorted(slices.Values(object.SubjectNames(n.Object, n.Namespace)))), "\n")
		}
	}
	if d.intents == nil {
		d.intents = map[*object.Object]inventory.Intent{}
	}
	d.intents[n.Object] = intent
	return intent
}

// isMergedByShape reports whether a node is a CRD that is written only if that takes nothing from another deck's copy.
func isMergedByShape(n *plan.Node) bool {
	return n.GroupKind == object.CRD && (n.ShippedBy != nil || n.IsIncluded())
}

// releaseDigest stands for all that goes into a release, for the instances that may share it. What its chart renders
// may differ by chance.
func (d *Deck) releaseDigest(source int) string {
	chart, stage := d.Charts[source], d.Order.Stages[source]
	var patches []byte
	for _, patch := range stage.Patches {
		patches = append(patches, patch.Text...)
	}
	images := map[string]string{}
	for _, n := range stage.Nodes {
		if n.Object == nil || n.Phase.IsHook() {
			continue
		}
		for _, container := range object.Containers(n.Object) {
			name := imagename.Full(object.Text(container, "image"))
			if pin, isPinned := d.Pins[name]; isPinned {
				images[name] = pin.Digest
			}
		}
		if len(n.Builds) > 0 && !n.IsIncluded() {
			images[n.Key.String()] = d.Instance // each builds an image of its own
		}
	}
	return object.Hash(&object.Object{Object: map[string]any{"chart": chart.Digest, "values": chart.Values, "patches": patches, "images": images}})
}
