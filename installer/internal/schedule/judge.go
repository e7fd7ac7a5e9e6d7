package schedule

import (
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// follow judges an item that has just been applied, and again whenever a watch says something that bears on it.
func (s *State) follow(it *Item) {
	key := s.Facts.Kinds.Resolve(it.Key)
	s.followed = append(s.followed, it)
	s.followedByKey[key] = append(s.followedByKey[key], it)
	if object.IsWebhookConfiguration(it.GroupKind) {
		s.webhooks = append(s.webhooks, it)
	}
	s.judge(it)
}

func (s *State) judgeAfter(update kube.Update) {
	for _, o := range update.Objects {
		for _, it := range s.followedByKey[object.KeyOf(o)] {
			s.judge(it)
		}
	}
	// A list also says what isn't there, and these two kinds say how others are judged.
	if kind := update.Query.Kind; update.Listed || kind == object.CRD || kind == object.StorageClass {
		s.judgeUnready(s.followed)
	}
}

// judgeWebhooks runs in every step, since a webhook's answer hangs on other objects and on a probe.
func (s *State) judgeWebhooks() { s.judgeUnready(s.webhooks) }

func (s *State) judgeUnready(items []*Item) {
	for _, it := range items {
		if !it.Verdict.Ready {
			s.judge(it)
		}
	}
}

func (s *State) judge(it *Item) {
	runsOnce := it.Phase.IsHook() || it.GroupKind == object.Job
	if runsOnce && it.Verdict.Ready && !it.Verdict.Unseen {
		return // what has completed may be cleaned up
	}
	failedBefore := it.Verdict.Failed
	it.setVerdict(s.Facts.Judge(it.subject()))
	if !it.Verdict.Failed || failedBefore {
		return
	}
	s.out.Failed = append(s.out.Failed, it.Key)
	for _, source := range it.Sources {
		if it.Phase.IsHook() || it.GroupKind == object.CRD || s.MustBeReady(source) {
			s.fail(Failure{Source: source, Item: it})
		}
	}
}
