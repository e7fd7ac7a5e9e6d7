package apply

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/words"
)

// manifestHash stands for a task's object without its stamps, which differ from run to run.
func (w *Writer) manifestHash(t Task) string { return object.Hash(w.prepare(t)) }

// rivals names the decks that include the deck of a task's object too, and have another version of that object.
func (w *Writer) rivals(t Task) []string {
	n := t.Node
	if !n.IsIncluded() || n.Phase.IsHook() || n.GroupKind == object.Namespace || w.Ledger.MergesSubjects(w.Client.Resolve(n.Key)) {
		return nil
	}
	return w.Ledger.Rivals(w.Client.Resolve(n.Key), w.manifestHash(t))
}

// warnOfRivals tells of each once, since each run undoes the other's.
func (w *Writer) warnOfRivals(t Task) {
	for _, rival := range w.rivals(t) {
		if _, told := w.warnedOf.LoadOrStore(rival, true); !told {
			w.Warn(fmt.Sprintf("deck %s has installed source %q differently, and its next get may undo this one. Give both the same revision, vars and patches.", rival, t.Node.Stages[0].Name))
		}
	}
}

// keepForRivals leaves a CRD as it is if the write would take a field from under a rival's objects. It notes the copy
// that was held back, by which the last deck to come round to that copy knows that it may write it.
func (w *Writer) keepForRivals(ctx context.Context, t Task) (Outcome, error) {
	n, rivals := t.Node, w.rivals(t)
	var live *object.Object
	var lost []string
	if len(rivals) > 0 {
		var err error
		live, err = w.Client.Get(ctx, n.Key)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return Outcome{}, err
		}
		if err == nil && live.GetDeletionTimestamp() == nil {
			lost = object.ShapeOf(live).Without(object.ShapeOf(n.Object))
		}
	}
	if len(lost) == 0 {
		w.Ledger.SetManifestHash(n.Key, w.Ledger.Get(n.Key).Hash)
		return Outcome{}, nil
	}
	w.Warn(fmt.Sprintf("%s is left as it is: the copy in source %q lacks %s, and deck %s has another. It is written once all decks have this one.",
		n.Key, n.Stages[0].Name, words.Some(lost, 3), strings.Join(rivals, " and deck ")))
	w.Ledger.SetManifestHash(n.Key, w.manifestHash(t))
	return Outcome{ResourceVersion: live.GetResourceVersion(), Kept: true}, nil
}
