package schedule

import (
	"slices"
	"time"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/readiness"
)

// follow judges an item that has just been applied, and again whenever a watch says something that bears on it.
func (s *State) follow(it *Item) {
	if key := s.Facts.Kinds.Resolve(it.Key); !slices.Contains(s.followedByKey[key], it) {
		s.followed = append(s.followed, it)
		s.followedByKey[key] = append(s.followedByKey[key], it)
		if object.IsWebhookConfiguration(it.GroupKind) {
			s.webhooks = append(s.webhooks, it)
		}
	}
	s.judge(it)
}

func (s *State) judgeAfter(update kube.Update) {
	for _, o := range update.Objects {
		for _, it := range s.followedByKey[object.KeyOf(o)] {
			s.judge(it)
		}
		s.verdictsAreStale = s.verdictsAreStale || len(o.GetOwnerReferences()) > 0
	}
	// A list also says what isn't there, and these two kinds say how others are judged.
	if kind := update.Query.Kind; update.Listed || kind == object.CRD || kind == object.StorageClass {
		s.verdictsAreStale = true
	}
}

// judgeAgain runs once in each step, for the verdicts that hang on more than their own object.
func (s *State) judgeAgain() {
	for s.verdictsAreStale || !s.recheckAt.IsZero() && s.reached(s.recheckAt) {
		s.verdictsAreStale = false
		s.recheckAt = time.Time{}
		for _, it := range s.followed {
			if !it.Verdict.Ready || restsOnPods(it) {
				s.judge(it)
			}
		}
	}
	// A webhook's answer hangs on a probe, too.
	for _, it := range s.webhooks {
		if !it.Verdict.Ready {
			s.judge(it)
		}
	}
}

func restsOnPods(it *Item) bool { return object.IsWorkload(it.GroupKind) || !object.BuiltIn(it.Group) }

// judgeLateAnswers is for the end of a run, by when the backends that had to come later are there.
func (s *State) judgeLateAnswers() {
	for _, it := range s.followed {
		if it.AnswersLater {
			s.judge(it)
		}
	}
}

func (s *State) judge(it *Item) {
	before := it.Verdict
	runsOnce := it.Phase.IsHook() || it.GroupKind == object.Job
	if it.State != Applied || runsOnce && before.Ready && !before.Unseen {
		return // what has completed may be cleaned up
	}
	if it.AnswersLater && !s.awaitsLateAnswers() {
		it.setVerdict(readiness.Ready)
		return
	}
	verdict := s.Facts.Judge(s.subject(it))
	it.setVerdict(verdict)

	if !verdict.RecheckAt.IsZero() && (s.recheckAt.IsZero() || verdict.RecheckAt.Before(s.recheckAt)) {
		s.recheckAt = verdict.RecheckAt
	}
	if verdict.Ready != before.Ready && object.IsWorkload(it.GroupKind) {
		s.verdictsAreStale = true // it may be an operator
	}
	switch {
	case verdict.Ready && !before.Ready:
		s.itemBecameReady(it, before)
	case verdict.Failed && !before.Failed:
		s.itemFailed(it)
	}
	if verdict.Stuck != nil {
		s.replace(StuckPod{Pod: verdict.Stuck, StatefulSet: it.Key})
	}
}

func (s *State) itemBecameReady(it *Item, before readiness.Verdict) {
	seenUnready := before.Reason != "" && !before.Unseen
	if seenUnready || !it.changedAt.IsZero() {
		it.readyAt = s.now
	}
	if it.GroupKind == object.Job && !it.Verdict.Unchecked {
		s.out.Completed = append(s.out.Completed, it.Key)
	}
}

// replace decides on the deletion of a pod, once.
func (s *State) replace(stuck StuckPod) {
	if uid := stuck.Pod.GetUID(); !s.stuckPods[uid] {
		s.stuckPods[uid] = true
		s.deleting++
		s.out.StuckPods = append(s.out.StuckPods, stuck)
	}
}

// awaitsLateAnswers reports whether the run has to see everything work, and has installed all that may be a backend.
func (s *State) awaitsLateAnswers() bool {
	leftOut := func(source *Source) bool { return source.Skipped != "" && len(source.Dependencies) > 0 }
	return s.options.Wait && !s.doneAt.IsZero() && !slices.ContainsFunc(s.Sources, leftOut)
}

func (s *State) itemFailed(it *Item) {
	s.out.Failed = append(s.out.Failed, it.Key)
	for _, source := range it.Sources {
		if it.Phase.IsHook() || it.GroupKind == object.CRD || s.MustBeReady(source) {
			s.fail(Failure{Source: source, Item: it})
		}
	}
}
