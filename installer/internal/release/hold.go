package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

var leaseKind = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}

// hold is a revision that another client holds. The holder is zero unless that is a deck.
type hold struct {
	client    *kube.Client
	namespace string
	revision  *helm.Release
	holder    Holder
}

// secret returns where a revision of the release is stored.
func (h hold) secret(version int) object.Key {
	return object.Named(object.Secret, h.namespace, fmt.Sprintf("sh.helm.release.v1.%s.v%d", h.revision.Name, version))
}

// setByDeck reports whether the server credits deck with the revision's status. That is how to know a revision of
// deck's first release, which signed none.
func (h hold) setByDeck(ctx context.Context) bool {
	secret, err := h.client.Get(ctx, h.secret(h.revision.Version))
	if err != nil || secret.GetLabels()["status"] != h.revision.Info.Status.String() {
		return false
	}
	return slices.ContainsFunc(secret.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var fields map[string]any
		if entry.Manager != kube.DeckManager || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			return false
		}
		return object.Map(fields, "f:metadata", "f:labels", "f:status") != nil
	})
}

var errSilent = errors.New("the lease hasn't been renewed")

// await returns when the hold is over, or when the deck that has it has stopped renewing its lease.
func (h hold) await(ctx context.Context) (abandoned bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Silence is timed here, so that the other machine's clock needn't be right.
	silence := time.AfterFunc(time.Hour, func() { cancel(errSilent) })
	silence.Stop()
	defer silence.Stop()
	heard := ""
	err = h.client.Await(ctx, func(view *kube.View) bool {
		if version, life := h.lease(view); version != heard {
			heard = version
			silence.Stop()
			if life > 0 {
				silence.Reset(life)
			}
		}
		return h.isOver(view)
	})
	if errors.Is(context.Cause(ctx), errSilent) {
		return true, nil
	}
	if err != nil {
		return false, context.Cause(ctx)
	}
	return false, nil
}

// lease returns the version of the holder's lease and how long that is good for, or zeros if there is none to be seen.
func (h hold) lease(view *kube.View) (version string, life time.Duration) {
	if h.holder == (Holder{}) {
		return "", 0
	}
	seen := view.Get(kube.Only(object.Named(leaseKind, h.holder.Namespace, h.holder.Lease)), h.holder.Lease)
	if !seen.Exists() {
		return "", 0
	}
	seconds, _ := object.Map(seen.Object.Object, "spec")["leaseDurationSeconds"].(int64)
	return seen.Object.GetResourceVersion(), time.Duration(seconds) * time.Second
}

// isOver reports whether the revision has moved on or is gone, or a rollback has gone past it.
func (h hold) isOver(view *kube.View) bool {
	all := kube.Query{Kind: object.Secret, Namespace: h.namespace, Labels: "owner=helm,name=" + h.revision.Name}
	held := view.Get(all, h.secret(h.revision.Version).Name)
	if held.Loading || held.Denied {
		return false
	}
	next := view.Get(all, h.secret(h.revision.Version+1).Name)
	return !held.Exists() || next.Exists() || held.Object.GetLabels()["status"] != h.revision.Labels["status"]
}

func (h hold) who() string {
	if h.holder == (Holder{}) {
		return "another Helm client"
	}
	return fmt.Sprintf("another deck (Lease %s/%s)", h.holder.Namespace, h.holder.Lease)
}

func (h hold) what() string {
	r := h.revision
	return fmt.Sprintf("%s, which has revision %d of the release %s/%s in %s", h.who(), r.Version, h.namespace, r.Name, r.Info.Status)
}

func (h hold) refusal() string {
	r := h.revision
	wayOut := "helm rollback"
	switch r.Info.Status {
	case helm.StatusPendingInstall:
		wayOut = "helm uninstall"
	case helm.StatusUninstalling:
		wayOut = "helm uninstall --no-hooks"
	}
	return fmt.Sprintf("revision %d of the Helm release %s/%s is still %s, held by %s. Let that finish, or if it has ended, run %s -n %[2]s %[3]s",
		r.Version, h.namespace, r.Name, r.Info.Status, h.who(), wayOut)
}
