package apply

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
)

const applied, updated = metav1.ManagedFieldsOperationApply, metav1.ManagedFieldsOperationUpdate

// ownOutlines returns what deck has written before. The server's record covers a run that was killed, and the
// inventory's the fields that others have changed since.
func (m *manifestWrite) ownOutlines(live *object.Object) []patch.Outline {
	outlines := patch.ManagedBy(live, kube.DeckManager, applied)
	if !m.entry.HasOutline() {
		return append(outlines, patch.ManagedBy(live, kube.DeckManager, updated)...)
	}
	return append(outlines, patch.ParseOutline(m.entry.Fields))
}

// otherOutlines returns what other tools have written from an earlier version of the manifest.
func (m *manifestWrite) otherOutlines(live *object.Object) []patch.Outline {
	if m.node.ShippedBy != nil || patch.IsPlaceholder(m.write.Object) {
		return nil
	}
	outlines := patch.AppliedByKubectl(live)
	// Whoever else has written to an object that deck made was adding to it.
	if m.entry.Found && !m.entry.HasOutline() {
		outlines = append(outlines, patch.FromOtherTools(live)...)
	}
	// A stand-in for a caBundle isn't sent, but the manifest hasn't dropped the field.
	if hasPlaceholderCA(m.node.Object) {
		for _, outline := range outlines {
			outline.LeaveCABundles(live.GroupVersionKind())
		}
	}
	return outlines
}
