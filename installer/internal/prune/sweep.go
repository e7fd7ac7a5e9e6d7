package prune

import (
	"context"
	"slices"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// target is an object to delete, as it is now.
type target struct {
	inventory.Entry
	key  object.Key
	live *kube.Meta
	// agreed says that the user has accepted the loss of its data.
	agreed bool
	// user names what was still using it, if it is a claim or a volume.
	user string
}

// sweep is one deletion of objects and releases.
type sweep struct {
	Pruner
	Result
	// deletesData lets claims, namespaces and CRDs go too, as deck remove does.
	deletesData bool
	// unfinished says that something was kept which a later sweep may delete.
	unfinished bool
	// needsHome says that the inventory must stay for that, and with it the deck's namespace.
	needsHome bool
	// homeDeleted says that the namespace that holds the inventory has gone.
	homeDeleted bool
	// unwanted holds the keys of the entries that the sweep was given.
	unwanted map[object.Key]bool
	targets  []target
	// hooks holds the objects of delete hooks, which go after all but the namespaces.
	hooks []object.Key
	// guarded maps each object on which a holder that stays depends to that holder.
	guarded map[object.Key]object.Key
	// disowned holds what stays for good, but keeps its entry while anything else of the deck is left: storage and objects
	// with owners, which would go with those, and the namespace that holds the inventory.
	disowned []target
	// sparedSources holds the sources that stay whole, for the operators of sparedGroups.
	sparedSources, sparedGroups []string
	// installed says of a release that the deck no longer has whether one of its name exists.
	installed map[string]bool
	// uninstalling holds the releases that go, until their pre-delete hooks are through. Found holds what they found.
	uninstalling map[string]bool
	found        []object.Key
	// shared holds what stays since an instance has it too, and bindings those that stay and may have subjects of the deck's.
	shared   inventory.Records
	bindings []target
	// removesAll says that nothing of the deck is to stay.
	removesAll bool
}

func (p Pruner) newSweep() *sweep {
	return &sweep{
		Pruner: p, unwanted: map[object.Key]bool{}, guarded: map[object.Key]object.Key{},
		installed: map[string]bool{}, uninstalling: map[string]bool{},
	}
}

func (s *sweep) keep(key object.Key, reason string) {
	s.Kept = append(s.Kept, Kept{key.String(), reason})
}

// reopen takes back what was decided about an object, which is judged again later.
func (s *sweep) reopen(key object.Key) {
	s.takeTargets(func(t target) bool { return t.key == key })
	s.disowned = slices.DeleteFunc(s.disowned, func(t target) bool { return t.key == key })
	s.Kept = slices.DeleteFunc(s.Kept, func(kept Kept) bool { return kept.Object == key.String() })
}

// postpone keeps an object that a later sweep may delete.
func (s *sweep) postpone(key object.Key, reason string) {
	s.keep(key, reason)
	s.unfinished = true
	s.needsHome = true
}

// decide picks the targets among some records, and returns the releases that go.
func (s *sweep) decide(ctx context.Context, records inventory.Records) ([]*leaving, error) {
	releases, entries, err := s.chooseReleases(ctx, records)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		s.unwanted[entry.Key()] = true
		if entry.IsDeleteOrTestHook() {
			s.hooks = append(s.hooks, entry.Key())
		}
	}
	if err := s.choose(ctx, slices.DeleteFunc(entries, inventory.Entry.IsDeleteOrTestHook)); err != nil {
		return nil, err
	}
	if err := s.settleData(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(releases, func(r *leaving) bool { return slices.Contains(s.sparedSources, r.Source) }), nil
}

// run first decides what may go, and then deletes that. Whatever it is about to forget or make, it stores first, so
// that another sweep can carry on from any point.
func (s *sweep) run(ctx context.Context, records inventory.Records) error {
	releases, err := s.decide(ctx, records)
	if err != nil {
		return err
	}
	if err := s.beginUninstalls(ctx, releases); err != nil {
		return err
	}
	if err := s.deleteWaves(ctx, finalized, storage); err != nil {
		return err
	}
	if err := s.finishUninstalls(ctx, releases); err != nil {
		return err
	}
	if err := s.chooseHooks(ctx); err != nil {
		return err
	}
	// A claim that a hook's pod was using gets its turn after that hook.
	if err := s.deleteWaves(ctx, finalized, storage); err != nil {
		return err
	}
	s.spareUsed()
	orphans, err := s.leaveShared(ctx)
	if err != nil {
		return err
	}
	if len(orphans.Entries)+len(orphans.Releases) > 0 {
		return s.run(ctx, orphans)
	}
	if err := s.deleteWaves(ctx, namespaces, namespaces); err != nil {
		return err
	}
	s.forgetDisowned()
	return nil
}
