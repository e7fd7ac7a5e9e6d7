package prune

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// noteShared remembers a release that stays, with its objects, if an instance shares it.
func (s *sweep) noteShared(r inventory.Release, entries []inventory.Entry) {
	if _, shared := s.Ledger.SharesRelease(r); !shared || s.Ledger.Deck.Instance == "" {
		return
	}
	s.shared.Releases = append(s.shared.Releases, r)
	for _, entry := range entries {
		if entry.Release == r.ID() {
			s.shared.Entries = append(s.shared.Entries, entry)
		}
	}
}

// leaveShared takes the deck's subjects out of the bindings that stay. It returns what has turned out to be nobody's.
func (s *sweep) leaveShared(ctx context.Context) (orphans inventory.Records, err error) {
	shared, bindings := s.shared, s.bindings
	s.shared, s.bindings = inventory.Records{}, nil
	if len(shared.Entries)+len(shared.Releases)+len(bindings) == 0 {
		return orphans, nil
	}
	// Two instances that go at once would each leave it to the other. So each says that it has gone, and looks again.
	if s.removesAll && s.Ledger.Installed {
		s.Ledger.SetLeaving(true)
		if err := s.Ledger.Commit(ctx); err != nil {
			return orphans, err
		}
	}
	if err := s.Ledger.RereadOthers(ctx); err != nil {
		return orphans, err
	}
	for _, t := range bindings {
		if err := s.unbind(ctx, t); err != nil {
			return orphans, fmt.Errorf("can't take the deck's subjects out of %s: %w", t.key, err)
		}
		s.forget(t.Entry)
	}
	if s.removesAll {
		orphans = s.takeBackOrphans(shared)
	}
	return orphans, nil
}

func (s *sweep) unbind(ctx context.Context, t target) error {
	return kube.RetryOnRace(ctx, func() error {
		live, err := s.Client.Get(ctx, t.key)
		if err == nil {
			err = s.dropSubjects(ctx, t.Entry, live)
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}

func (s *sweep) dropSubjects(ctx context.Context, entry inventory.Entry, live *object.Object) error {
	drop := func(subject string) bool { return s.Ledger.MayUnbind(entry, subject) }
	if !slices.ContainsFunc(object.SubjectNames(live, live.GetNamespace()), drop) {
		return nil
	}
	bare := &object.Object{}
	bare.SetGroupVersionKind(live.GroupVersionKind())
	bare.SetNamespace(live.GetNamespace())
	bare.SetName(live.GetName())
	_, err := s.Client.EditSubjects(ctx, kube.Write{Object: bare, Manager: kube.DeckManager}, live, drop)
	return err
}

// takeBackOrphans records anew what was left to others who have gone since.
func (s *sweep) takeBackOrphans(shared inventory.Records) (orphans inventory.Records) {
	clear(s.installed)
	for _, r := range shared.Releases {
		if _, stillShared := s.Ledger.SharesRelease(r); !stillShared {
			s.Kept = slices.DeleteFunc(s.Kept, func(kept Kept) bool { return kept.Object == "Helm release "+r.ID() })
			s.Ledger.AdoptRelease(r)
			orphans.Releases = append(orphans.Releases, r)
		}
	}
	for _, entry := range shared.Entries {
		key := s.Client.Resolve(entry.Key())
		if _, stillShared := s.Ledger.SharesObject(key); !stillShared {
			s.reopen(key)
			s.Ledger.Adopt(entry)
			orphans.Entries = append(orphans.Entries, entry)
		}
	}
	return orphans
}
