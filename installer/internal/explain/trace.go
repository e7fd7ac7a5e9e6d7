package explain

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/diagnose"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/installer/internal/schedule"
)

// maxSteps ends a trail that goes round, as one through facts that the plan had to drop can.
const maxSteps = 12

// tracer walks from an item to what it waits for, and from there on.
type tracer struct{ *schedule.Progress }

func (p tracer) item(it *schedule.Item) Trail { return p.trace(it, label(it), 0) }

// trace says what keeps an item from being applied and ready, in a sentence that begins with subject.
func (p tracer) trace(it *schedule.Item, subject string, depth int) Trail {
	here := Trail{root: it.Key.String()}
	switch {
	case depth > maxSteps || it.State == schedule.Applied && it.Verdict.Ready:
		return here
	case it.Refusal != nil:
		return p.refusal(it, depth).after(subject + " " + describeRefusal(p.Progress, it))
	case it.State == schedule.Busy:
		return here.after(subject + " is being applied")
	case it.State == schedule.Dormant:
		return p.dormant(it, subject, depth)
	case it.State == schedule.Parked:
		return p.need(it.Need(), depth).after(subject + " waits for " + it.Need().What)
	case object.IsWebhookConfiguration(it.GroupKind):
		return p.webhook(it, "", depth).after(subject + " " + it.Verdict.Reason)
	}
	return p.unready(it).after(subject + " " + it.Verdict.Reason)
}

// unready goes on from an object that is applied and not ready.
func (p tracer) unready(it *schedule.Item) Trail {
	culprit := it.Verdict.Culprit
	if culprit.Name == "" {
		t := lookAt(p.Facts.Kinds.Resolve(it.Key))
		t.hint = it.Verdict.Hint
		return t
	}
	t := lookAtOthers(culprit)
	if !strings.Contains(it.Verdict.Reason, culprit.String()) {
		t = t.after(fmt.Sprintf("and owns %s, which isn't ready", culprit))
	}
	return t
}

func (p tracer) dormant(it *schedule.Item, subject string, depth int) Trail {
	source := it.Sources[0]
	if !source.Started {
		line := fmt.Sprintf("%s is in source %q, which hasn't started: it %s", subject, source.Name, startDetail(p.Progress, source))
		return Trail{root: source.Name}.after(line)
	}
	if render := source.RenderItem(); render.State != schedule.Applied {
		return p.trace(render, subject+" is in a chart that", depth+1)
	}
	if step := source.Helm.Step; len(step) > 0 {
		return p.trace(step[0], "which", depth+1).after(subject + " waits for " + label(step[0]))
	}
	return Trail{root: it.Key.String()}.after(subject + " waits for Helm")
}

func (p tracer) need(need plan.Need, depth int) (t Trail) {
	if need.Kind == plan.Built {
		return Trail{root: need.What}
	}
	if need.On == nil {
		return p.undefinedKind(need)
	}
	switch on := p.Item(need.On); {
	case need.Kind == plan.Answers && on.State == schedule.Applied:
		t = p.webhook(on, need.Webhook, depth)
		if len(t.lines) == 0 {
			t.fallback = "which " + p.WebhookProblem(on, need.Webhook).Reason
		}
	case need.Kind == plan.Answers:
		t = p.trace(on, "whose configuration", depth+1)
	case need.Kind == plan.Served:
		t = p.trace(on, "whose "+on.Key.String(), depth+1)
	default:
		t = p.trace(on, "which", depth+1)
	}
	if need.Why != "" {
		t = t.after(need.Why)
	}
	return t
}

// undefinedKind goes on from a kind that nothing in the deck defines.
func (p tracer) undefinedKind(need plan.Need) Trail {
	var defined []schema.GroupVersionKind
	for _, n := range p.Plan.Nodes {
		if n.GroupKind != object.CRD {
			continue
		}
		if d := object.Defines(n.Object); len(d.Versions) > 0 {
			defined = append(defined, d.Kind.WithVersion(d.Versions[0]))
		}
	}
	line := need.Why
	if near := diagnose.Unserved(p.Facts.Kinds, need.Served, defined); near != "" {
		line += ". " + near
	} else if p.Facts.NoPods {
		line += ", and no operator's pod runs in this cluster"
	}
	return Trail{root: need.What}.after(line)
}

// webhook goes on from an applied webhook that doesn't answer.
func (p tracer) webhook(configuration *schedule.Item, name string, depth int) Trail {
	problem := p.WebhookProblem(configuration, name)
	t := Trail{root: configuration.Key.String()}
	if problem.LacksCA && configuration.CAFrom != nil {
		from := p.Item(configuration.CAFrom)
		return p.trace(from, "which", depth+1).after("whose CA comes from " + label(from))
	}
	if problem.Service.Name == "" {
		return t
	}
	for _, n := range configuration.Backends {
		backend := p.Item(n)
		if backend.State != schedule.Applied {
			return p.trace(backend, "whose "+label(backend), depth+1)
		} else if !backend.Verdict.Ready {
			return lookAt(backend.Key)
		}
	}
	t.look = func(ctx context.Context, client *kube.Client) diagnose.Cause {
		return diagnose.Service(ctx, client, problem.Service)
	}
	return t
}

// refusal goes on from an item that the server has refused.
func (p tracer) refusal(it *schedule.Item, depth int) Trail {
	refusal, name := it.Refusal, it.Refusal.Subject
	t := Trail{root: fmt.Sprint(refusal.Refusal, refusal.Kind)}
	if errors.Is(refusal.Err, schedule.ErrAbsent) {
		t.root = schedule.ErrAbsent.Error()
	} else if refusal.Only != nil {
		t.root = it.Key.String()
	}
	if refusal.Cause != kube.WebhookDown || name == "" {
		return t
	}
	if configuration := p.ConfigurationOf(refusal); configuration != nil && !configuration.Verdict.Ready {
		t = p.webhook(configuration, name, depth)
	} else {
		t.look = func(ctx context.Context, client *kube.Client) diagnose.Cause {
			return diagnose.Webhook(ctx, client, name)
		}
	}
	if len(t.lines) == 0 {
		_, reason, _ := strings.Cut(refusal.Err.Error(), `": `)
		t.fallback = "which can't be called: " + strings.TrimPrefix(reason, "failed to call webhook: ")
	}
	return t
}

func (p tracer) wait(w *schedule.UnmetWait) Trail {
	if w.Behind != nil {
		return p.trace(w.Behind, "since "+label(w.Behind), 1).after(describeWait(w))
	}
	return about(w, describeWait(w))
}

// about returns the trail from a line on an entry of waitFor to the object that falls short, if there is one.
func about(w *schedule.UnmetWait, line string) Trail {
	t := Trail{root: line}
	if w.OnBehalf {
		t = lookAtOthers(w.About)
	} else if w.About.Name != "" {
		t = lookAt(w.About)
	}
	t.hint = w.Hint
	return t.after(line)
}

var echoedValue = regexp.MustCompile(`(?s)(Invalid value: |got &?value\.).*`)

// describeRefusal completes a sentence that begins with the item.
func describeRefusal(p *schedule.Progress, it *schedule.Item) string {
	return Refusal(it.Object, it.Refusal.Err, p.Facts.Kinds)
}

// Refusal completes a sentence that begins with an object whose write has failed.
func Refusal(o *object.Object, err error, kinds *kube.Kinds) string {
	refusal, kind := kube.Classify(err), o.GroupVersionKind()
	text := strings.TrimPrefix(err.Error(), "Internal error occurred: ")
	if kind.GroupKind() == object.Secret {
		text = echoedValue.ReplaceAllString(text, "$1[hidden]") // of any length, unlike what the mask hides
	}
	switch fields := kube.ImmutableFields(err); {
	case errors.Is(err, schedule.ErrAbsent):
		return "isn't in the cluster"
	case kube.IsNotServed(err):
		hint := diagnose.Unserved(kinds, kind, nil)
		return strings.TrimSpace(fmt.Sprintf("can't be applied: this Kubernetes has no %s in %s. %s", kind.Kind, kind.GroupVersion(), hint))
	case len(fields) > 0:
		return fmt.Sprintf("exists, and its field %s can't be changed. Restore the field, or delete the object so that deck makes it anew", strings.Join(fields, ", "))
	case refusal.Cause == kube.WebhookDown && refusal.Subject != "":
		return fmt.Sprintf("waits for webhook %s to answer", refusal.Subject)
	case refusal.Cause == kube.Unavailable:
		return "waits for the API server: " + text
	case refusal.Cause == kube.Missing && apierrors.IsNotFound(err) && strings.HasPrefix(refusal.Subject, "namespaces"):
		return fmt.Sprintf("waits for Namespace %s, which nothing in the deck makes", o.GetNamespace())
	case refusal.Cause == kube.Permanent || refusal.Cause == kube.Denied:
		return "was refused: " + text
	}
	return "waits, since " + text
}
