package installer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

// quietDenials is how often a denial is taken again after the last landing, since a webhook's cache lags behind.
const quietDenials = 4

// refusal holds the items that the server has refused for one reason. One of them tries again, and frees the rest.
type refusal struct {
	kube.Refusal
	key   refusalKey
	err   error
	items []*item
	scout *item
	pacing
}

type refusalKey struct {
	kube.Refusal
	kind schema.GroupKind
	// own is set for a refusal that says nothing about any other item.
	own *item
}

var errAbsent = errors.New("it isn't in the cluster")

// refused parks an item whose write failed, or fails the run if trying again can't help.
func (r *run) refused(it *item, err error) {
	if err == nil {
		err = errAbsent // only a dry run ends this way
	}
	key := refusalKey{Refusal: kube.Classify(err)}
	_, unserved := errors.AsType[kube.NotServedError](err)
	switch {
	case unserved && object.BuiltIn(it.Group):
		key.Cause = kube.Permanent
	case key.Cause == kube.UnknownKind:
		key.kind = it.GroupKind
	case key.Cause == kube.Permanent && r.schemaJustChanged(it):
		key.Cause = kube.Denied // the server takes a moment to use a CRD's new schema
	case key.Cause == kube.WebhookDown:
		r.watchWebhook(key.Subject)
	}
	if key.Cause == kube.Denied || key.Cause == kube.Permanent {
		key.own = it
	}
	if it.deniedAt != r.landings {
		it.denials, it.deniedAt = 0, r.landings
	}
	if it.denials++; it.refusal != nil && it.refusal.key != key {
		r.leaveRefusal(it, true)
	}
	r.leaveRefusal(it, false)
	group := r.refusals[key]
	if group == nil {
		group = &refusal{Refusal: key.Refusal, key: key}
		r.refusals[key] = group
	}
	if len(group.items) == 0 || group.scout == nil && !group.next.After(time.Now()) {
		group.failed()
	}
	group.err, group.items, it.refusal = err, append(group.items, it), group
	it.set(parked)
	if key.Cause == kube.Permanent && !r.observing {
		r.failItem(it)
	}
}

func (r *run) failItem(it *item) {
	s := it.sources[max(0, slices.IndexFunc(it.sources, func(s *source) bool { return s.started }))]
	r.fail(s, fmt.Sprintf("source %q failed", s.Name), r.trail(it))
}

// leaveRefusal ends an item's time as a scout. If it got past the refusal, so can the others.
func (r *run) leaveRefusal(it *item, passed bool) {
	group := it.refusal
	if it.refusal = nil; group == nil {
		return
	}
	if group.scout = nil; passed {
		delete(r.refusals, group.key)
		for _, other := range group.items {
			other.refusal = nil
			r.enqueue(other)
		}
	}
}

func (r *run) schemaJustChanged(it *item) bool {
	return slices.ContainsFunc(it.Needs, func(need plan.Need) bool {
		return need.Kind == plan.Served && need.On != nil && r.items[need.On.ID].changed
	})
}

// watchWebhook starts the watches whose changes may mean that a webhook, the deck's or another, has come up.
func (r *run) watchWebhook(name string) {
	for _, kind := range []schema.GroupKind{object.MutatingWebhooks, object.ValidatingWebhooks} {
		configurations, _ := r.watches.List(kube.Query{Kind: kind})
		for _, configuration := range configurations {
			for _, webhook := range object.Webhooks(configuration) {
				if webhook.Name == name && webhook.Service.Name != "" {
					r.hasEndpoint(webhook.Service)
				}
			}
		}
	}
}

func (r *run) retryRefused() {
	if r.observing {
		return
	}
	for _, group := range r.refusals {
		if group.scout != nil || !r.due(&group.pacing) {
			continue
		}
		it := group.items[0]
		// A denial is an answer. Only something else landing can change it, and never the verdict of a schema.
		if group.Cause == kube.Denied && it.denials >= quietDenials && it.deniedAt == r.landings && (group.Subject == "" || !r.mayStillLand()) {
			r.failItem(it)
			return
		}
		group.scout, group.items = it, group.items[1:]
		r.enqueue(it)
	}
}

// mayStillLand reports whether anything is on its way that doesn't itself hang on a denied item.
func (r *run) mayStillLand() bool {
	denied := map[*source]bool{}
	scouts := 0
	for _, group := range r.refusals {
		if group.Cause != kube.Denied {
			return true
		}
		if group.scout != nil {
			scouts++
		}
		for _, s := range group.key.own.sources {
			denied[s] = true
		}
	}
	for _, c := range r.conditions {
		if !c.met && c.need.On != nil {
			return true
		}
	}
	// A source that is held up by a sleep, or by a source other than a denied one, will start in time.
	return r.writing+len(r.queue) > scouts || slices.ContainsFunc(r.sources, func(s *source) bool {
		awaited := slices.ContainsFunc(r.sources, func(other *source) bool { return !other.started && slices.Contains(r.blockers(other), s) })
		return s.Skipped == "" && (!s.started && !s.startAt.IsZero() || s.started && !denied[s] && s.in[parked] == 0 && (awaited || s.helmAtWork()))
	})
}

var echoedValue = regexp.MustCompile(`(?s)(Invalid value: |got &?value\.).*`)

// describeRefusal completes a sentence that begins with the item.
func (r *run) describeRefusal(it *item) string {
	group, kind := it.refusal, it.Object.GroupVersionKind()
	_, unserved := errors.AsType[kube.NotServedError](group.err)
	text := strings.TrimPrefix(group.err.Error(), "Internal error occurred: ")
	if it.GroupKind == object.Secret {
		text = echoedValue.ReplaceAllString(text, "$1[hidden]") // of any length, unlike what the mask hides
	}
	switch fields := kube.ImmutableFields(group.err); {
	case errors.Is(group.err, errAbsent):
		return "isn't in the cluster"
	case unserved:
		return strings.TrimSpace(fmt.Sprintf("can't be applied: this Kubernetes has no %s in %s. %s", kind.Kind, kind.GroupVersion(), diagnose.Unserved(r.client.Kinds, kind, nil)))
	case len(fields) > 0:
		return fmt.Sprintf("exists, and its field %s can't be changed. Restore the field, or delete the object so that deck makes it anew", strings.Join(fields, ", "))
	case group.Cause == kube.WebhookDown && group.Subject != "":
		return fmt.Sprintf("waits for webhook %s to answer", group.Subject)
	case group.Cause == kube.Unavailable:
		return "waits for the API server: " + text
	case group.Cause == kube.Missing && apierrors.IsNotFound(group.err) && strings.HasPrefix(group.Subject, "namespaces"):
		return fmt.Sprintf("waits for Namespace %s, which nothing in the deck makes", it.Namespace)
	case group.Cause == kube.Permanent || group.Cause == kube.Denied:
		return "was refused: " + text
	}
	return "waits, since " + text
}
