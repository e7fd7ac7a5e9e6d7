package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/deletion"
	"github.com/getdeck/deck/internal/words"
)

// writeShippedCRD writes a CRD of a chart's crds/ folder. Helm leaves one that exists as it is. deck upgrades it, but
// keeps it where that would be a downgrade, since the server drops the fields that a CRD loses from all of its objects.
func (w *Writer) writeShippedCRD(ctx context.Context, t Task, o *object.Object, meta *kube.Meta) (Outcome, error) {
	n, shape := t.Node, object.ShapeOf(o)
	if meta != nil && w.wroteBefore(n, o) && meta.ResourceVersion == w.Ledger.Get(n.Key).ResourceVersion {
		w.noteShipper(n, shape)
		return Outcome{ResourceVersion: meta.ResourceVersion}, nil
	}

	live, err := w.Client.Get(ctx, n.Key) // a release may have made it since the last look
	exists := err == nil && live.GetDeletionTimestamp() == nil
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return Outcome{}, err
	}
	keep := func(reason string) (Outcome, error) {
		w.Warn(fmt.Sprintf("%s is left as it is: the copy in the crds/ of chart %s %s. To write it all the same, list that file as a source.", n.Key, n.ShippedBy.Chart, reason))
		return Outcome{ResourceVersion: live.GetResourceVersion(), Kept: true}, nil
	}
	if exists {
		if err := w.recoverShipper(t, live); err != nil {
			return Outcome{}, err
		}
		lost := object.ShapeOf(live).Without(shape)
		if len(lost) > 0 && !w.isOwnUpgrade(n, live) {
			return keep("lacks " + words.Some(lost, 3))
		}
	}

	outcome, err := w.change(ctx, t, o, meta)
	if exists && refusesOnlyTheChange(err) {
		return keep(fmt.Sprintf("is refused (%v)", err))
	}
	if err == nil {
		w.noteShipper(n, shape)
	}
	return outcome, err
}

// refusesOnlyTheChange reports whether a CRD may be sound, and just can't replace the live one, as when objects are
// stored in a version that it lacks.
func refusesOnlyTheChange(err error) bool {
	inSchema := func(field string) bool {
		return strings.HasPrefix(field, "spec.versions") || strings.HasPrefix(field, "spec.validation")
	}
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) && !slices.ContainsFunc(kube.RefusedFields(err), inSchema)
}

// isOwnUpgrade reports whether a live CRD is this deck's alone, and is still as the same chart, in this or an earlier version, had it.
func (w *Writer) isOwnUpgrade(n *plan.Node, live *object.Object) bool {
	entry := w.Ledger.Get(n.Key)
	if _, shared := w.Ledger.SharesObject(n.Key); shared || w.Ledger.MakerOf(entry, live) != deletion.Deck {
		return false
	}
	return n.ShippedBy.Succeeds(entry.ShippedBy) && entry.Shape == object.ShapeOf(live).Digest()
}

// noteShipper records whose copy the cluster has. The highest version that has had this very shape counts.
func (w *Writer) noteShipper(n *plan.Node, shape object.Shape) {
	entry, digest := w.Ledger.Get(n.Key), shape.Digest()
	if entry.Shape != digest || entry.ShippedBy.Chart != n.ShippedBy.Chart || n.ShippedBy.Succeeds(entry.ShippedBy) {
		w.Ledger.SetShipper(n.Key, *n.ShippedBy, digest)
	}
}

// recoverShipper completes the entry of a deck that recorded only the source, from that source's release. It does so
// once, since after this run the release may be of a chart whose copy was never written.
func (w *Writer) recoverShipper(t Task, live *object.Object) error {
	entry := w.Ledger.Get(t.Node.Key)
	if entry.HasOutline() || entry.Shape != "" {
		return nil
	}
	hasVersions := func(outline patch.Outline) bool { return object.Map(outline, "spec")["versions"] != nil }
	asDeckLeftIt := slices.ContainsFunc(patch.ManagedBy(live, kube.DeckManager, applied), hasVersions)
	if !asDeckLeftIt {
		return nil
	}
	installed, err := t.Chart.Installed(w.Client)
	if err != nil {
		return err
	}
	var shipper object.Shipper
	if installed != nil && !entry.ChangedSource && !t.Node.Shared {
		shipper = object.Shipper{Chart: installed.Name, Version: installed.Version}
	}
	w.Ledger.SetShipper(t.Node.Key, shipper, object.ShapeOf(live).Digest())
	return nil
}
