package prune

import (
	"context"
	"fmt"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/release"
	"github.com/getdeck/deck/internal/deletion"
)

// leaving is a release to uninstall.
type leaving struct {
	inventory.Release
	steps *release.Uninstall
}

// settleHooks goes without the hooks of a release that never came up. Once its removal has begun, that no longer shows.
func (r *leaving) settleHooks() { r.NoHooks = r.NoHooks || r.Stage == "" && !r.steps.WasUp() }

func (s *sweep) runsHooksOf(r *leaving) bool { return !s.NoHooks && !r.NoHooks }

// chooseReleases returns the releases that may go, and the entries that aren't of a release that stays.
func (s *sweep) chooseReleases(ctx context.Context, records inventory.Records) (releases []*leaving, entries []inventory.Entry, err error) {
	spared := map[string]deletion.Action{}
	for _, r := range records.Releases {
		_, maker, err := s.Ledger.LookUpRelease(ctx, r)
		if err != nil {
			return nil, nil, fmt.Errorf("can't read the Helm release %s: %w", r.ID(), err)
		}
		if action := s.judgeRelease(r, maker); action != deletion.Delete {
			spared[r.ID()] = action
			s.noteShared(r, records.Entries)
			continue
		}
		steps, err := release.OpenUninstall(ctx, s.Client, s.turn(), r.Namespace, r.Name)
		if err != nil {
			return nil, nil, err
		}
		added, err := s.adoptAdded(r, steps)
		if err != nil {
			return nil, nil, fmt.Errorf("can't read the Helm release %s: %w", r.ID(), err)
		}
		entries = append(entries, added...)
		releases = append(releases, &leaving{r, steps})
		s.uninstalling[r.ID()] = true
	}
	for _, entry := range records.Entries {
		if action, stays := spared[entry.Release]; !stays {
			entries = append(entries, entry)
		} else if action == deletion.Disown {
			s.Ledger.Forget(entry.Key())
		}
	}
	return releases, entries, nil
}

// adoptAdded records the objects that plain Helm has added to a release since deck last wrote it.
func (s *sweep) adoptAdded(r inventory.Release, steps *release.Uninstall) (added []inventory.Entry, err error) {
	// They were stored before the first deletion, and what has that name by now is not the release's.
	if r.Stage != "" {
		return nil, nil
	}
	keys, err := steps.Objects()
	for _, key := range keys {
		key = s.Client.Resolve(key)
		if s.Ledger.Has(key) {
			continue
		}
		entry := inventory.EntryFor(key, r.Source)
		entry.Release = r.ID()
		entry.Origin = r.Origin
		entry.Planned = true // so that the live object has to show that Helm wrote it
		s.Ledger.Adopt(entry)
		added = append(added, entry)
	}
	return added, err
}

// forget drops an entry. That a release's object was there first is remembered until no run would adopt it any more.
func (s *sweep) forget(entry inventory.Entry) {
	if entry.Found && s.uninstalling[entry.Release] {
		s.found = append(s.found, entry.Key())
		return
	}
	s.Ledger.Forget(entry.Key())
}

func (s *sweep) turn() release.Turn {
	deck := s.Ledger.Deck
	return release.Turn{
		Holder:  release.Holder{Namespace: deck.Namespace, Lease: inventory.Name(deck.Name, deck.Instance)},
		Timeout: s.Timeout, Waiting: func(what, _ string) { s.Info("waiting for " + what) },
	}
}

// judgeRelease applies the rule, and reports a release that stays.
func (s *sweep) judgeRelease(r inventory.Release, maker deletion.Maker) deletion.Action {
	facts := deletion.Facts{Maker: maker, Doubt: doubtOf(s.Ledger)}
	if other, shared := s.Ledger.SharesRelease(r); shared {
		facts.Needed = hasItToo(other)
	}
	verdict := deletion.Decide(facts)
	switch verdict.Action {
	case deletion.Delete:
		return verdict.Action
	case deletion.Disown:
		s.Ledger.ForgetRelease(r)
	default:
		s.unfinished = true
		s.needsHome = true
	}
	s.Kept = append(s.Kept, Kept{"Helm release " + r.ID(), verdict.Reason})
	return verdict.Action
}

// beginUninstalls runs every pre-delete hook before any object goes. Until one has, a later sweep runs them all again:
// a backup that completed is out of date by then.
func (s *sweep) beginUninstalls(ctx context.Context, releases []*leaving) error {
	for _, r := range slices.Backward(releases) {
		if r.Stage != "" {
			continue
		}
		r.settleHooks()
		if _, err := s.runHooks(ctx, r, "pre-delete", r.steps.PreDelete); err != nil {
			return err
		}
		r.Stage = inventory.Deleting
	}
	for _, r := range releases {
		s.Ledger.UpdateRelease(r.Release)
	}
	clear(s.uninstalling)
	for _, key := range s.found {
		if slices.ContainsFunc(releases, func(r *leaving) bool { return r.ID() == s.Ledger.Get(key).Release }) {
			s.Ledger.Forget(key)
		}
	}
	// This also stores the claims that were found by their owners, which are about to go.
	if err := s.Ledger.Commit(ctx); err != nil {
		return err
	}
	for _, r := range releases {
		if err := r.steps.Begin(); err != nil {
			return fmt.Errorf("can't uninstall the Helm release %s: %w", r.ID(), err)
		}
	}
	return nil
}

// finishUninstalls runs each release's post-delete hooks, and only then forgets it.
func (s *sweep) finishUninstalls(ctx context.Context, releases []*leaving) error {
	for _, r := range releases {
		// Another deck may have installed it meanwhile.
		if err := s.Ledger.RereadOthers(ctx); err != nil {
			return err
		}
		if s.judgeRelease(r.Release, deletion.Deck) != deletion.Delete {
			continue
		}
		if err := s.runPostDelete(ctx, r); err != nil {
			return err
		}
		if err := r.steps.Purge(); err != nil {
			return fmt.Errorf("can't uninstall the Helm release %s: %w", r.ID(), err)
		}
		s.Ledger.ForgetRelease(r.Release)
	}
	return nil
}

func (s *sweep) runPostDelete(ctx context.Context, r *leaving) error {
	if r.Stage == inventory.Deleted {
		return nil
	}
	ran, err := s.runHooks(ctx, r, "post-delete", r.steps.PostDelete)
	if err != nil || !ran {
		return err
	}
	r.Stage = inventory.Deleted
	s.Ledger.UpdateRelease(r.Release)
	return s.Ledger.Commit(ctx)
}
