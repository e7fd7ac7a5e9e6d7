package readiness

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/health"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/words"
)

// An operator that has yet to act looks the same as one that never will, so it gets some time, but not for ever.
const (
	// reactionTime is enough for an operator that is at work to take an object up.
	reactionTime = 2 * time.Second
	// takeoverTime also covers one that first has to win a leader election, which takes 15 s after a restart.
	takeoverTime = 20 * time.Second
)

// customStatus judges a custom object by the rule for its kind, and by the workloads that it owns.
func (f *Facts) customStatus(o *object.Object, s Subject) Verdict {
	judgement := f.byRule(o)
	if !judgement.Ready && !judgement.ByDeckfile && f.worksSilently(o) {
		judgement = health.Judgement{Status: Ready.Status, Silent: true, LacksReady: true}
	}
	crdsListed := f.view.Listed(allCRDs)
	workloads, listed := f.ownedWorkloads(o)
	if !listed || !crdsListed {
		return unseen
	}
	verdict := f.afterGrace(o, s, judgement)
	owned := f.ownedStatus(workloads, judgement.Silent, !s.ChangedAt.IsZero())
	if !verdict.Ready {
		return f.withLikelyCause(o, verdict, owned)
	}
	switch {
	case judgement.ByDeckfile:
		return verdict
	case owned.Ready:
		verdict.SteadyAt = owned.SteadyAt
		return verdict
	case f.NoPods:
		return unchecked
	}
	return owned
}

// withLikelyCause completes the verdict on a custom object that isn't ready by its status.
func (f *Facts) withLikelyCause(o *object.Object, verdict, owned Verdict) Verdict {
	// If the deck has workloads, the operator is most likely among them.
	if f.NoPods && f.HasWorkloads && health.IsSilent(o) {
		return unchecked
	}
	if !owned.Ready && !f.NoPods {
		verdict.Culprit = owned.Culprit
		verdict.Hint = "" // no rule would mend that
	}
	return verdict
}

// worksSilently reports whether an object has no status, and yet has made all of its Secrets. Some operators can be
// told not to write a status, as Sealed Secrets' can, and deck's own rule would then wait for ever.
func (f *Facts) worksSilently(o *object.Object) bool {
	if !health.IsSilent(o) || o.GetDeletionTimestamp() != nil {
		return false
	}
	secrets := f.Rules.Secrets(o)
	isMissing := func(key object.Key) bool { return len(f.view.Owned(kube.Only(key), o)) == 0 }
	return len(secrets) > 0 && !slices.ContainsFunc(secrets, isMissing)
}

// judged is what a rule has said of one version of an object.
type judged struct {
	version *object.Object
	health.Judgement
}

// byRule evaluates a rule once for each version, since a change of any pod has every custom object judged again.
func (f *Facts) byRule(o *object.Object) health.Judgement {
	key := object.KeyOf(o)
	if f.judgements == nil {
		f.judgements = map[object.Key]judged{}
	}
	if f.judgements[key].version != o {
		f.judgements[key] = judged{o, f.Rules.Judge(o)}
	}
	return f.judgements[key].Judgement
}

// afterGrace returns the judgement of a rule, once the object's operator has had its time to say otherwise.
func (f *Facts) afterGrace(o *object.Object, s Subject, judgement health.Judgement) Verdict {
	definition := f.definitions[s.GroupKind]
	version := o.GroupVersionKind().Version
	awaitsReady := judgement.Ready && judgement.LacksReady && slices.Contains(definition.PrintsReady, version)
	awaitsStatus := judgement.Ready && judgement.Silent && (s.HasOperator || slices.Contains(definition.HasStatus, version))
	verdict := Verdict{Status: judgement.Status, Hint: judgement.Hint}

	var reason string
	grace, since := reactionTime, s.createdAt(o)
	switch {
	case awaitsReady:
		reason = "has no Ready condition yet"
		grace = takeoverTime
		verdict.Doubt = fmt.Sprintf("got no Ready condition in %s, although its CRD prints one, and counts as ready. A readiness rule for %s would say when it is",
			words.Duration(grace), s.GroupKind)
	case awaitsStatus:
		reason = "has no status yet"
	case f.hasStatusFromBefore(o, s) && !judgement.Silent && (judgement.Ready || judgement.Failed):
		reason = "has changed, and its controller hasn't caught up"
		since = s.ChangedAt
		if judgement.Failed {
			grace = takeoverTime // the change may well be the fix
		}
	default:
		return verdict
	}
	if s.StartingOperator.Name != "" && !f.NoPods {
		reason = fmt.Sprintf("%s, and may need %s, which isn't ready", reason, s.StartingOperator)
		return Verdict{Status: object.Status{Reason: reason}, Culprit: s.StartingOperator}
	}
	if over := later(since, s.OperatorReadyAt).Add(grace); f.Now.Before(over) {
		return Verdict{Status: object.Status{Reason: reason}, RecheckAt: over}
	}
	return verdict
}

// createdAt returns when an object was made, by this machine's clock if this run made it.
func (s Subject) createdAt(o *object.Object) time.Time {
	if o.GetGeneration() > 1 {
		return o.GetCreationTimestamp().Time
	}
	return cmp.Or(s.ChangedAt, o.GetCreationTimestamp().Time)
}

// hasStatusFromBefore reports whether this run has edited an object, and its status is still as that write left it.
func (f *Facts) hasStatusFromBefore(o *object.Object, s Subject) bool {
	if s.ChangedAt.IsZero() || o.GetGeneration() <= 1 || object.Observed(o) {
		return false
	}
	if f.asWritten == nil {
		f.asWritten = map[object.Key]*object.Object{}
	}
	if o.GetResourceVersion() == s.ResourceVersion {
		f.asWritten[s.Key] = o
	}
	written := f.asWritten[s.Key]
	return written != nil && reflect.DeepEqual(written.Object["status"], o.Object["status"])
}
