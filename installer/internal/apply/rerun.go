package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/prune"
)

// HasSucceeded reports whether a Job that its TTL has taken is known to have succeeded: because a run saw that, or
// because the cluster still has the event. The TTL takes a failed one just the same.
func (w *Writer) HasSucceeded(ctx context.Context, key object.Key) bool {
	entry := w.Ledger.Get(key)
	if entry.ResourceVersion == "" || entry.Rerun {
		return false
	}
	if !entry.Unfinished {
		return true
	}
	query := kube.Query{Kind: object.Event, Namespace: key.Namespace, Fields: "involvedObject.kind=Job,reason=Completed,involvedObject.name=" + key.Name}
	events, _ := w.Client.List(ctx, query) // without them, it isn't known
	return slices.ContainsFunc(events, func(event *object.Object) bool {
		return strings.HasPrefix(object.Text(event.Object, "involvedObject", "uid"), entry.UID)
	})
}

// deleteIfStale deletes a Job or Pod that has to run again: a hook's, one that failed, a Job whose last run no
// longer counts, or a Pod with an older image or config.
func (w *Writer) deleteIfStale(ctx context.Context, n *plan.Node, wanted *object.Object) error {
	key := w.Client.Resolve(n.Key)
	live, err := w.Client.Get(ctx, key)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	differs := func(annotation string) bool {
		return live.GetAnnotations()[annotation] != wanted.GetAnnotations()[annotation]
	}
	rerun := w.Ledger.Get(n.Key).Rerun
	if rerun {
		w.Info(fmt.Sprintf("a source that %s depends on was made anew, so it runs again", key))
	}
	if rerun || n.Phase.IsHook() || differs(object.ImagesAnnotation) || differs(object.ConfigAnnotation) || object.StatusOf(live).Failed {
		_, err = w.Discarder().ToRunAgain(ctx, live)
	}
	return err
}

// Discarder returns the one way in which an install deletes.
func (w *Writer) Discarder() prune.Discarder {
	return prune.Discarder{Client: w.Client, Ledger: w.Ledger, Info: w.Info}
}

// replaceJob makes a Job anew whose change was refused. If it isn't deck's, the refusal stands.
func (w *Writer) replaceJob(ctx context.Context, t Task, o *object.Object, refusal error) (*kube.Meta, error) {
	live, err := w.Client.Get(ctx, t.Node.Key)
	if err != nil {
		return nil, refusal
	}
	deleted, err := w.Discarder().ToRunAgain(ctx, live)
	if err != nil || !deleted {
		return nil, cmp.Or(err, refusal)
	}
	w.Info(fmt.Sprintf("%s has changed, so it runs again", t.Node.Key))
	return w.send(ctx, t, o, nil)
}

// ReplacePod deletes a pod that holds up the rollout of one of the deck's StatefulSets. Its claims stay.
func (w *Writer) ReplacePod(ctx context.Context, pod *object.Object, set object.Key) error {
	live, err := w.Client.Get(ctx, set)
	if err != nil {
		return err
	}
	deleted, err := w.Discarder().PodOf(ctx, pod, live)
	if err != nil {
		return err
	}
	if !deleted {
		return errors.New("deck didn't make that. Delete the pod yourself")
	}
	w.Info(fmt.Sprintf("%s isn't ready and is of an earlier revision of %s, so it is replaced", object.KeyOf(pod), set))
	return nil
}
