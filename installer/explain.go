package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
)

const (
	// maxTrails is how many separate causes are told for one source.
	maxTrails = 3
	// maxSteps ends a trail that goes round, as one through facts that the plan had to drop can.
	maxSteps = 12
	// lookTimeout bounds one look at the cluster for causes.
	lookTimeout = 5 * time.Second
)

// trail leads from a symptom as far toward its cause as the scheduler can see.
type trail struct {
	lines []string
	// root identifies the cause, so that it is told once.
	root string
	// look, if set, asks the cluster for the rest. It is safe to call from any goroutine.
	look func(context.Context) diagnose.Cause
	// fallback is the last line if the look finds nothing.
	fallback string
	// others counts the further objects that have the same root.
	others int
}

func (r *run) objectTrail(key object.Key, line string) trail {
	return trail{lines: []string{line}, root: key.String(), look: func(ctx context.Context) diagnose.Cause { return diagnose.Object(ctx, r.client, key) }}
}

func (r *run) trail(it *item) trail { return r.trace(it, label(it), 0) }

func label(it *item) string {
	if it.Phase.IsHook() {
		return "hook " + it.Key.String()
	} else if it.Phase == plan.Render {
		return "the chart"
	}
	return it.Key.String()
}

func (t trail) after(lines ...string) trail {
	t.lines = append(lines, t.lines...)
	return t
}

// trace says what keeps an item from being applied and ready, in a sentence that begins with subject.
func (r *run) trace(it *item, subject string, depth int) trail {
	here := trail{root: it.Key.String()}
	switch {
	case depth > maxSteps || it.state == applied && it.status.Ready:
		return here
	case it.refusal != nil:
		return r.traceRefusal(it, subject, depth)
	case it.state == busy:
		return here.after(subject + " is being applied")
	case it.state == dormant:
		s := it.sources[0]
		if !s.started {
			return trail{root: s.Name}.after(fmt.Sprintf("%s is in source %q, which hasn't started: it %s", subject, s.Name, r.startDetail(s)))
		} else if gate := r.gate(s); gate.state != applied {
			return r.trace(gate, subject+" is in a chart that", depth+1)
		} else if len(s.helm.batch) > 0 {
			first := r.items[s.helm.batch[0]]
			return r.trace(first, "which", depth+1).after(fmt.Sprintf("%s waits for %s", subject, label(first)))
		}
		return here.after(subject + " waits for Helm")
	case it.state == parked:
		return r.traceNeed(it.Needs[it.need], depth).after(subject + " waits for " + it.Needs[it.need].What)
	case object.IsWebhookConfiguration(it.GroupKind):
		return r.traceSilence(it, "", depth).after(subject + " " + it.status.Reason)
	}
	return r.objectTrail(r.client.Resolve(it.Key), subject+" "+it.status.Reason)
}

func (r *run) traceNeed(need plan.Need, depth int) (t trail) {
	var on *item
	if need.On != nil {
		on = r.items[need.On.ID]
	}
	switch {
	case on == nil:
		line := need.Why
		if near := diagnose.Unserved(r.client.Kinds, need.Served, r.definedKinds()); near != "" {
			line += ". " + near
		} else if r.cluster.NoPods {
			line += ", and no operator's pod runs in this cluster"
		}
		return trail{lines: []string{line}, root: need.What}
	case need.Kind == plan.Answers && on.state == applied:
		t = r.traceSilence(on, need.Webhook, depth)
		if len(t.lines) == 0 {
			t.fallback = "which " + r.silence(on, need.Webhook).reason
		}
	case need.Kind == plan.Answers:
		t = r.trace(on, "whose configuration", depth+1)
	case need.Kind == plan.Served:
		t = r.trace(on, "whose "+on.Key.String(), depth+1)
	default:
		t = r.trace(on, "which", depth+1)
	}
	if need.Why != "" {
		t = t.after(need.Why)
	}
	return t
}

func (r *run) definedKinds() (kinds []schema.GroupVersionKind) {
	for _, n := range r.order.Nodes {
		if n.GroupKind == object.CRD {
			if d := object.Defines(n.Object); len(d.Versions) > 0 {
				kinds = append(kinds, d.Kind.WithVersion(d.Versions[0]))
			}
		}
	}
	return kinds
}

// traceSilence goes on from an applied webhook that doesn't answer.
func (r *run) traceSilence(configuration *item, name string, depth int) trail {
	why := r.silence(configuration, name)
	t := trail{root: configuration.Key.String()}
	if why.lacksCA && configuration.CAFrom != nil {
		from := r.items[configuration.CAFrom.ID]
		return r.trace(from, "which", depth+1).after("whose CA comes from " + label(from))
	}
	if why.service.Name == "" {
		return t
	}
	for _, n := range configuration.Backends {
		backend := r.items[n.ID]
		if backend.state != applied {
			return r.trace(backend, "whose "+label(backend), depth+1)
		} else if !backend.status.Ready {
			t = r.objectTrail(backend.Key, "")
			t.lines = nil
			return t
		}
	}
	t.look = func(ctx context.Context) diagnose.Cause { return diagnose.Service(ctx, r.client, why.service) }
	return t
}

// configurationOf returns the deck's own configuration of the webhook that a refusal names, if there is one.
func (r *run) configurationOf(group *refusal) *item {
	for _, it := range r.webhooks {
		named := slices.ContainsFunc(object.Maps(it.Object.Object, "webhooks"), func(webhook map[string]any) bool { return webhook["name"] == group.Subject })
		if named && group.Cause == kube.WebhookDown && len(it.sources) > 0 {
			return it
		}
	}
	return nil
}

func (r *run) traceRefusal(it *item, subject string, depth int) trail {
	group := it.refusal
	t := trail{root: fmt.Sprint(group.Refusal, group.key.kind)}
	if errors.Is(group.err, errAbsent) {
		t.root = errAbsent.Error()
	} else if group.key.own != nil {
		t.root = it.Key.String()
	}
	if name := group.Subject; group.Cause == kube.WebhookDown && name != "" {
		if configuration := r.configurationOf(group); configuration != nil && !configuration.status.Ready {
			t = r.traceSilence(configuration, name, depth)
		} else {
			t.look = func(ctx context.Context) diagnose.Cause { return diagnose.Webhook(ctx, r.client, name) }
		}
		if _, reason, _ := strings.Cut(group.err.Error(), `": `); len(t.lines) == 0 {
			t.fallback = "which can't be called: " + strings.TrimPrefix(reason, "failed to call webhook: ")
		}
	}
	return t.after(subject + " " + r.describeRefusal(it))
}

// trails returns the separate causes of a source's stall, each with the first object that has it.
func (r *run) trails(s *source) (trails []trail) {
	add := func(t trail) {
		if at := slices.IndexFunc(trails, func(other trail) bool { return other.root == t.root }); at >= 0 {
			trails[at].others++
		} else if len(trails) < maxTrails && len(t.lines) > 0 {
			trails = append(trails, t)
		}
	}
	var stuck []trail
	for _, it := range s.items {
		if it.state == parked || it.refusal != nil || it.state == applied && it.Phase.IsHook() && !it.status.Ready {
			// A few hundred show every cause that there is room to tell.
			if stuck = append(stuck, r.trail(it)); len(stuck) == 500 {
				break
			}
		}
	}
	// Among objects with one cause, the one that people will miss tells it best.
	slices.SortStableFunc(stuck, func(a, b trail) int { return a.rank() - b.rank() })
	for _, t := range stuck {
		add(t)
	}
	if w := s.unmet; w.WaitFor != nil && (w.behind == nil || len(trails) == 0) {
		add(r.traceWait(w))
	}
	for _, it := range s.items {
		if it.state == applied && !it.status.Ready && !it.Phase.IsHook() && len(trails) < maxTrails && (len(trails) == 0 || r.observing || r.mustBeReady(s)) {
			add(r.trail(it))
		}
	}
	if len(trails) == 0 && s.helm.problem != "" {
		add(trail{lines: []string{s.helm.problem}})
	} else if len(trails) == 0 && !s.complete {
		add(trail{lines: []string{"the API server hasn't answered a request yet"}})
	}
	return trails
}

func (t trail) rank() int {
	kind, _, _ := strings.Cut(t.lines[0], " ")
	if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "hook"}, kind) {
		return 0
	}
	return 1
}

func (r *run) traceWait(w unmetWait) trail {
	line := fmt.Sprintf("waitFor %s %s", w.WaitFor, w.seen)
	switch {
	case w.behind != nil:
		return r.trace(w.behind, "since "+label(w.behind), 1).after(line)
	case w.about.Name != "":
		return r.objectTrail(w.about, line)
	}
	return trail{lines: []string{line}, root: line}
}

// follow asks the cluster for the end of each trail, and returns them as indented lines.
func (r *run) follow(ctx context.Context, trails []trail) (lines []string) {
	for _, t := range trails {
		steps, cause := t.complete(ctx)
		for i, step := range steps {
			lines = append(lines, strings.Repeat("  ", min(i, 1))+r.mask.Text(step))
		}
		for _, line := range cause.Log {
			lines = append(lines, "    | "+r.mask.Text(line))
		}
		if t.others > 0 {
			lines = append(lines, fmt.Sprintf("  (the same holds up %s)", count(t.others, "more object")))
		}
	}
	return lines
}

func (t trail) complete(ctx context.Context) ([]string, diagnose.Cause) {
	var cause diagnose.Cause
	if t.look != nil {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		cause = t.look(ctx)
	}
	if len(cause.Lines) == 0 && t.fallback != "" {
		return append(slices.Clone(t.lines), t.fallback), cause
	}
	return slices.Concat(t.lines, cause.Lines), cause
}
