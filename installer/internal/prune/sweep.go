package prune

import (
	"context"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/release"
)

// target is an object to delete, as it is now.
type target struct {
	inventory.Entry
	key  object.Key
	live *kube.Meta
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
	targets     []target
	// keptClaims holds the claims that must survive.
	keptClaims []*kube.Meta
}

func (s *sweep) keep(key object.Key, reason string) {
	s.Kept = append(s.Kept, Kept{key.String(), reason})
}

// home is the namespace that holds the inventory.
func (s *sweep) home() object.Key { return object.Named(object.Namespace, "", s.Ledger.Deck.Namespace) }

// run first decides what may go, and then deletes that.
func (s *sweep) run(ctx context.Context, records inventory.Records) error {
	records = s.spareReleases(records)
	if err := s.choose(ctx, records.Entries); err != nil {
		return err
	}
	if err := s.addDerivedClaims(ctx); err != nil {
		return err
	}
	s.askAboutClaims()
	s.spareOwners()
	s.needsHome = s.unfinished

	// Each uninstall wraps the next, so that every pre-delete hook runs before any object goes.
	deleteObjects := func() error { return s.deleteWaves(ctx, finalized, storage) }
	for _, r := range records.Releases {
		removal := release.Removal{
			Name: r.Name, Namespace: r.Namespace, NoHooks: r.NoHooks, DeleteObjects: deleteObjects,
			RunHook: func(o *object.Object) error { return s.runHook(ctx, o, r) },
		}
		deleteObjects = func() error {
			err := release.Uninstall(ctx, s.Client, removal)
			if err == nil {
				s.Ledger.ForgetRelease(r)
			}
			return err
		}
	}
	if err := deleteObjects(); err != nil {
		return err
	}
	// What is left now is the delete hooks' own objects, and the namespaces.
	return s.deleteWaves(ctx, finalized, namespaces)
}
