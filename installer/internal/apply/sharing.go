package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/patch"
	"github.com/getdeck/deck/installer/internal/plan"
)

// mergeBinding writes a binding that instances share. It adds the deck's subjects to those that are there, and takes
// out those that the deck no longer has.
func (w *Writer) mergeBinding(ctx context.Context, n *plan.Node, o *object.Object) (meta *kube.Meta, err error) {
	key := w.Client.Resolve(n.Key)
	write := kube.Write{Object: patch.WithoutNulls(o), Manager: kube.HelmManager}
	if n.Phase == plan.Plain {
		write.Manager = kube.DeckManager
	}
	wanted := object.SubjectNames(o, key.Namespace)
	err = kube.RetryOnRace(ctx, func() error {
		live, err := w.Client.Live(ctx, write)
		if apierrors.IsNotFound(err) {
			meta, err = w.Client.Create(ctx, write)
			return err
		} else if err != nil {
			return err
		}
		// It may have been made since the run last looked.
		if err := w.Ledger.Notice(ctx, n.Key, kube.MetaOf(live)); err != nil {
			return err
		}
		entry := w.Ledger.Get(n.Key)
		write.Object = w.withOwnerKept(key, write.Object, kube.MetaOf(live))
		meta, err = w.Client.EditSubjects(ctx, write, live, func(subject string) bool { return w.Ledger.MayUnbind(entry, subject) })
		return err
	})
	if err == nil {
		w.Ledger.SetSubjects(n.Key, wanted)
	}
	return meta, err
}

// withOwnerKept leaves an object that the releases of several instances have to the one whose marks it bears.
// Otherwise each run would take it from the one before.
func (w *Writer) withOwnerKept(key object.Key, o *object.Object, live *kube.Meta) *object.Object {
	if live == nil || o.GetAnnotations()[object.ReleaseNameAnnotation] == "" || !w.Ledger.SharesAsInstance(key) {
		return o
	}
	for _, mark := range []string{object.ReleaseNameAnnotation, object.ReleaseNamespaceAnnotation} {
		o = annotated(o, mark, live.Annotations[mark])
	}
	return o
}

// ManifestHash stands for a task's object without its stamps. It is empty while a build has yet to give it an image.
func (w *Writer) ManifestHash(t Task) string {
	if len(t.Node.Builds) > 0 {
		return ""
	}
	return w.manifestHash(t)
}
