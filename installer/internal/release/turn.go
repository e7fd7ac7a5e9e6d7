package release

import (
	"context"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/action"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/internal/words"
)

// These labels are on a revision while a deck holds it.
const (
	leaseLabel          = "deck.getdeck.dev/lease"
	leaseNamespaceLabel = "deck.getdeck.dev/lease-namespace"
	// holdsLabel names the revision and its status. Helm copies labels to later ones, where they then don't fit.
	holdsLabel = "deck.getdeck.dev/holds"
)

// Holder identifies a deck by its lease. Only one run of a deck has that at a time.
type Holder struct{ Namespace, Lease string }

func (h Holder) labelsFor(r *helm.Release) map[string]string {
	return map[string]string{leaseLabel: h.Lease, leaseNamespaceLabel: h.Namespace, holdsLabel: holding(r)}
}

func holding(r *helm.Release) string { return fmt.Sprintf("%d.%s", r.Version, r.Info.Status) }

// holderOf returns the deck that gave a revision its status, or zero if the labels don't show one.
func holderOf(r *helm.Release) Holder {
	if r.Labels[holdsLabel] != holding(r) {
		return Holder{}
	}
	return Holder{Namespace: r.Labels[leaseNamespaceLabel], Lease: r.Labels[leaseLabel]}
}

// isHeld reports whether a status says that a client is at work, or was when it was killed. Helm has no other lock.
func isHeld(status helm.Status) bool { return status.IsPending() || status == helm.StatusUninstalling }

// Turn is how a deck waits for a release that another client holds.
type Turn struct {
	Holder
	// Timeout, if not zero, bounds the wait.
	Timeout time.Duration
	// Waiting is told what is waited for, and what to say if the time runs out.
	Waiting func(what, refusal string)
}

// take waits until no other client holds a release, and has config sign what it stores. It returns the history, whose
// latest revision is held only if a run that has ended left it so.
func (t Turn) take(ctx context.Context, client *kube.Client, config *action.Configuration, namespace, name string) (revisions []*helm.Release, waited bool, err error) {
	storeOf(config).holder = t.Holder
	deadline := time.Now().Add(t.Timeout)
	for {
		revisions, err = history(config, name)
		if err != nil || len(revisions) == 0 || !isHeld(revisions[0].Info.Status) || holderOf(revisions[0]) == t.Holder || client.IsDryRun() {
			return revisions, waited, err
		}
		h := hold{client: client, revision: revisions[0], holder: holderOf(revisions[0]), namespace: namespace}
		if h.holder == (Holder{}) && h.setByDeck(ctx) {
			return revisions, waited, nil
		}
		waited = true
		t.Waiting(h.what(), h.refusal())
		abandoned, err := t.await(ctx, h, deadline)
		if err != nil || abandoned {
			return revisions, waited, err
		}
	}
}

func (t Turn) await(ctx context.Context, h hold, deadline time.Time) (abandoned bool, err error) {
	if t.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline, fmt.Errorf("after %s, %s", words.Duration(t.Timeout), h.refusal()))
		defer cancel()
	}
	return h.await(ctx)
}
