package installer

import (
	"context"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

type itemState int

const (
	// dormant: its source hasn't started, or Helm hasn't come to it.
	dormant itemState = iota
	parked
	// busy: queued, or being written.
	busy
	applied
	itemStates
)

// item is a node with its progress.
type item struct {
	*plan.Node
	sources []*source
	state   itemState

	// need is the index of the need that it waits for. It is parked on one of condition and refusal, or is
	// among the waiters of the item that the need is on.
	need      int
	condition *condition
	refusal   *refusal
	waiters   []*item

	// previous is the object as the release's last revision had it.
	previous        *object.Object
	resourceVersion string
	changed         bool
	// denials counts the refusals since anything landed, and deniedAt is the count of landings then.
	denials, deniedAt int

	status object.Status
	// judged says that status is of the object as it was written, or later.
	judged bool
	// unchecked says that readiness is taken for granted, since no pod runs.
	unchecked bool
}

// tally counts a source's items.
type tally struct {
	in [itemStates]int
	// unready and unjudged count applied items.
	unready, unjudged int
}

// count adds the item to its sources' tallies, or takes it out.
func (it *item) count(delta int) {
	for _, s := range it.sources {
		s.in[it.state] += delta
		if it.state == applied && !it.status.Ready {
			s.unready += delta
		}
		if it.state == applied && !it.judged {
			s.unjudged += delta
		}
	}
}

func (it *item) set(state itemState) {
	it.count(-1)
	it.state = state
	it.count(+1)
}

// offer lets a dormant item go ahead.
func (r *run) offer(it *item) {
	if it.state != dormant {
		return
	}
	if r.observing && it.Phase != plan.Render {
		if meta, _ := r.snapshot.Lookup(r.ctx, it.Key); meta != nil || it.Phase == plan.Ensure {
			r.land(it, outcome{})
			return
		} else if entry := r.ledger.get(it.Key); hasTTL(it.Object) && entry.ResourceVersion != "" {
			r.land(it, outcome{finished: true})
			return
		}
	}
	r.advance(it)
}

// advance parks an item on its first unmet need, or else queues it.
func (r *run) advance(it *item) {
	for it.condition = nil; it.need < len(it.Needs) && it.Skipped == ""; it.need++ {
		need := it.Needs[it.need]
		if need.On != nil {
			if on := r.items[need.On.ID]; on.state != applied {
				on.waiters = append(on.waiters, it)
				it.set(parked)
				return
			}
		}
		if need.Kind != plan.Applied && !r.met(it, need) {
			it.set(parked)
			return
		}
	}
	if it.Phase == plan.Render || it.Skipped != "" {
		r.land(it, outcome{finished: true})
		return
	}
	r.enqueue(it)
}

func (r *run) enqueue(it *item) {
	it.set(busy)
	r.queue = append(r.queue, it)
}

func (r *run) dispatch() {
	for r.writing < kube.Workers && len(r.queue) > 0 && r.failure == nil {
		it := r.queue[0]
		r.queue = r.queue[1:]
		r.writing++
		t, seeFirst := task{it.Node, it.sources[0].chart, it.previous, r.observing}, it.GroupKind == object.Job && !r.observing
		go func() {
			if seeFirst {
				// With a TTL, a quick Job could come and go before its watch has begun.
				r.watches.Ready(r.ctx, kube.Query{Kind: object.Job, Namespace: t.node.Namespace})
			}
			result := r.attempt(r.ctx, t)
			r.post(func() {
				if r.writing--; result.err == nil && !r.observing {
					r.land(it, result)
				} else {
					r.refused(it, result.err)
				}
			})
		}()
	}
}

// attempt is write, after making sure that a built-in kind which seems to be missing really is.
func (s *connection) attempt(ctx context.Context, t task) outcome {
	kind := t.node.Object.GroupVersionKind()
	if _, served := s.client.Exact(kind); !served {
		if err := s.client.RefreshVersion(ctx, kind.GroupVersion()); err != nil && kube.Classify(err).Cause == kube.Unavailable {
			return outcome{err: err}
		}
	}
	return s.write(ctx, t)
}

// land records that an item is applied, and lets go of what waited for it.
func (r *run) land(it *item, result outcome) {
	r.leaveRefusal(it, true)
	it.resourceVersion, it.changed = result.resourceVersion, result.changed
	if result.changed {
		r.landings++
		r.news = true
	}
	follows := !result.finished && it.Phase != plan.Ensure && (object.HasStatus(it.GroupKind) || object.IsWebhookConfiguration(it.GroupKind))
	it.status, it.judged = object.Status{Ready: !follows}, !follows
	if it.set(applied); follows {
		key := r.client.Resolve(it.Key)
		if r.watched[key] = append(r.watched[key], it); object.IsWebhookConfiguration(it.GroupKind) {
			r.webhooks = append(r.webhooks, it)
		}
		r.judge(it)
	}
	waiters := it.waiters
	it.waiters = nil
	for _, waiter := range waiters {
		r.advance(waiter)
	}
}
