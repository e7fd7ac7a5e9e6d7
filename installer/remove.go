package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/installer/internal/plan"
	"github.com/getdeck/deck/internal/redact"
)

// ErrNotInstalled says that the cluster has no inventory of the deck.
var ErrNotInstalled = errors.New("the deck isn't installed")

// Remove deletes what the deck's inventory lists. It needs none of the deck's sources.
func Remove(ctx context.Context, cluster Cluster, deck Deck, options Options) (Removal, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := connect(ctx, cluster, deck, redact.NewMask(), options)
	if err != nil {
		return Removal{}, err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return Removal{}, err
	}
	defer unlock()
	if s.ledger, err = openLedger(ctx, s, []string{deck.Namespace}); err != nil {
		return Removal{}, err
	} else if !s.ledger.exists {
		return Removal{}, ErrNotInstalled
	}
	all := s.ledger.all()
	if other := s.otherOrigin(all); other != "" && !s.Confirm(fmt.Sprintf("Deck %q was installed from another Deckfile, %s. Remove it all the same?", deck.Name, other)) {
		return Removal{}, fmt.Errorf("nothing was removed: deck %q was installed from %s. Use that Deckfile, or pass -y", deck.Name, other)
	}
	w := &sweep{session: s, deletesData: true}
	if err = w.run(ctx, all); err != nil || w.unfinished {
		// The inventory keeps the origins that it had, and what is left.
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout(ctx))
		defer cancel()
		if saveErr := s.ledger.save(saving); err == nil {
			err = saveErr
		}
		return w.Removal, err
	}
	return w.Removal, s.ledger.store.Delete(ctx, s.ledger.header())
}

// otherOrigin returns a Deckfile other than this run's that installed some of these, or "".
func (s *session) otherOrigin(c claims) string {
	for _, entry := range c.entries {
		if entry.Origin != s.deck.Origin && !entry.Found {
			return entry.Origin
		}
	}
	return ""
}

// prune deletes what the inventory has and the deck no longer does.
func (s *session) prune(ctx context.Context, current claims, order *plan.Plan) (Removal, error) {
	wanted, idle := map[object.Key]bool{}, map[string]bool{}
	for _, entry := range current.entries {
		wanted[s.client.Resolve(entry.Key())] = true
	}
	ran := map[string]bool{}
	for _, stage := range order.Stages {
		idle[stage.Name], ran[stage.Name] = stage.Skipped != "", stage.Skipped == ""
		for _, entry := range stage.Entries {
			// An object may have moved to a source that this run leaves out.
			if key := object.KeyOf(entry.Object); stage.Omitted {
				key.Namespace = cmp.Or(key.Namespace, stage.Namespace)
				wanted[s.client.Resolve(key)] = true
			}
		}
	}
	spared := func(source string) bool { return idle[source] || len(s.deck.Only) > 0 && !ran[source] }
	left := s.ledger.all()
	left.releases = slices.DeleteFunc(left.releases, func(r inventory.Release) bool {
		return spared(r.Source) || slices.ContainsFunc(current.releases, sameRelease(r))
	})
	left.entries = slices.DeleteFunc(left.entries, func(e inventory.Entry) bool {
		// A hook stays for as long as its release, whether or not it ran this time.
		hookStays := e.Hook && !slices.ContainsFunc(left.releases, func(r inventory.Release) bool { return releaseID(r) == e.Release })
		return wanted[s.client.Resolve(e.Key())] || spared(e.Source) || hookStays
	})
	w := &sweep{session: s}
	deletable := claims{entries: slices.DeleteFunc(slices.Clone(left.entries), func(e inventory.Entry) bool { return object.HoldsData(e.Key().GroupKind) })}
	if other := s.otherOrigin(deletable); other != "" {
		question := fmt.Sprintf("Deck %q was last installed from another Deckfile, %s. Delete the %s that only that one has?", s.deck.Name, other, count(len(deletable.entries), "object"))
		if !s.Confirm(question) {
			s.Warn(fmt.Sprintf("what deck %q got from another Deckfile, %s, isn't pruned. Pass -y to prune it.", s.deck.Name, other))
			left.entries = slices.DeleteFunc(left.entries, func(e inventory.Entry) bool { return e.Origin != s.deck.Origin })
			left.releases = slices.DeleteFunc(left.releases, func(r inventory.Release) bool { return r.Origin != s.deck.Origin })
		}
	}
	if len(left.entries)+len(left.releases) == 0 {
		return Removal{}, nil
	}
	err := w.run(ctx, left)
	return w.Removal, err
}

// target is an object to delete, as it is now.
type target struct {
	inventory.Entry
	key  object.Key
	live *kube.Meta
}

// sweep is one deletion of objects and releases.
type sweep struct {
	*session
	Removal
	// deletesData lets claims, namespaces and CRDs go too, as deck remove does.
	deletesData bool
	// unfinished says that something was kept which a later sweep may delete.
	unfinished bool
	targets    []target
}

func (w *sweep) keep(key object.Key, reason string) {
	w.Kept = append(w.Kept, Kept{key.String(), reason})
}

// choose looks each entry up, and sorts out what is gone and what isn't deck's to delete.
func (w *sweep) choose(ctx context.Context, entries []inventory.Entry) error {
	now := w.client.Snapshot()
	var keys []object.Key
	for _, entry := range entries {
		keys = append(keys, entry.Key())
	}
	if err := now.Preload(ctx, keys); err != nil {
		return err
	}
	for _, entry := range entries {
		key := w.client.Resolve(entry.Key())
		live, err := now.Lookup(ctx, key)
		other, isShared := w.ledger.others[key]
		switch {
		case entry.Found && (key.GroupKind == object.Namespace || live == nil):
		case err != nil:
			w.keep(key, "it can't be read")
			w.unfinished = true
			continue
		case live == nil:
		case entry.Found:
			w.keep(key, "it was there before deck was")
		case isShared:
			w.keep(key, "deck "+other.deck+" has it too")
		case entry.Release != "" && w.ledger.foreignRelease(live) != "":
			w.keep(key, "it belongs to the Helm release "+w.ledger.foreignRelease(live))
		case len(live.ManagedFields) > 0 && !kube.WrittenByDeck(live) && entry.UID != shortUID(live) && (entry.UID != "" || key.GroupKind != object.Namespace):
			w.keep(key, "something other than deck made it")
		case live.Annotations["helm.sh/resource-policy"] == "keep" && entry.Release != "":
			w.keep(key, "it has helm.sh/resource-policy: keep")
		case object.HoldsData(key.GroupKind) && !w.deletesData:
			w.keep(key, "it has left the deck, but may hold data. deck remove deletes it")
			continue
		default:
			w.targets = append(w.targets, target{entry, key, live})
			continue
		}
		w.ledger.forget(entry.Key())
	}
	return nil
}

// addSetClaims adds the claims that the StatefulSets among the targets have made, which Kubernetes leaves behind.
func (w *sweep) addSetClaims(ctx context.Context) error {
	var made claims
	for _, t := range w.targets {
		if t.key.GroupKind != object.StatefulSet {
			continue
		}
		set, err := w.client.Get(ctx, t.key)
		if err != nil {
			continue
		}
		existing, _ := w.client.ListMeta(ctx, kube.Query{Kind: object.Claim, Namespace: t.Namespace})
		for _, template := range object.Maps(set.Object, "spec", "volumeClaimTemplates") {
			for _, claim := range existing {
				ordinal, named := strings.CutPrefix(claim.Name, object.Text(template, "metadata", "name")+"-"+t.Name+"-")
				if named && strings.Trim(ordinal, "0123456789") == "" && w.ledger.get(object.Named(object.Claim, t.Namespace, claim.Name)).Name == "" {
					made.entries = append(made.entries, inventory.Entry{
						Kind: object.Claim.Kind, Namespace: t.Namespace, Name: claim.Name, Source: t.Source, Origin: t.Origin, UID: shortUID(&claim),
					})
				}
			}
		}
	}
	w.ledger.adopt(made.entries)
	return w.choose(ctx, made.entries)
}

// askAboutClaims takes the claims and volumes off the list unless the user agrees.
func (w *sweep) askAboutClaims() {
	holdsData := func(t target) bool { return t.key.GroupKind == object.Claim || t.key.GroupKind == object.Volume }
	var names []string
	for _, t := range w.targets {
		if holdsData(t) {
			names = append(names, t.key.String())
		}
	}
	if len(names) == 0 || w.DeleteClaims || w.Confirm(fmt.Sprintf("Delete these, and the data in them?\n  %s\n", strings.Join(names, "\n  "))) {
		return
	}
	for _, name := range names {
		w.Kept = append(w.Kept, Kept{name, "it holds data. deck remove -y deletes it"})
	}
	w.targets, w.unfinished = slices.DeleteFunc(w.targets, holdsData), true
}
