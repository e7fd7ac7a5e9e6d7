package installer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// target is an object to delete, as it is now.
type target struct {
	inventory.Entry
	key  object.Key
	live *kube.Meta
}

// sweep is one deletion of objects and releases.
type sweep struct {
	*connection
	Removal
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
		kept := len(w.Kept)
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
		case w.ledger.foreignRelease(live) != "":
			w.keep(key, "it belongs to the Helm release "+w.ledger.foreignRelease(live))
		case len(live.ManagedFields) > 0 && !kube.WrittenByDeck(live) && entry.UID != shortUID(live) && (entry.UID != "" || key.GroupKind != object.Namespace):
			w.keep(key, "something other than deck made it")
		case live.Annotations["helm.sh/resource-policy"] == "keep" && entry.Release != "":
			w.keep(key, "it has helm.sh/resource-policy: keep")
		case object.HoldsData(key.GroupKind) && !w.deletesData:
			w.keep(key, "it has left the deck, but may hold data. deck remove deletes it")
			w.protect(key, live)
			continue
		default:
			w.targets = append(w.targets, target{entry, key, live})
			continue
		}
		if w.ledger.forget(entry.Key()); len(w.Kept) > kept {
			w.protect(key, live)
		}
	}
	return nil
}

func (w *sweep) protect(key object.Key, live *kube.Meta) {
	if key.GroupKind == object.Claim {
		w.keptClaims = append(w.keptClaims, live)
	}
}

// spareReleases takes out, with their objects, the releases that were there before deck or that another deck has too.
func (w *sweep) spareReleases(c claims) claims {
	c.releases = slices.DeleteFunc(c.releases, func(r inventory.Release) bool {
		other, isShared := w.ledger.otherReleases[releaseID(r)]
		if !r.Found && !isShared {
			return false
		}
		reason := "it was there before deck was"
		if isShared {
			reason = "deck " + other.deck + " has it too"
		}
		w.Kept = append(w.Kept, Kept{"Helm release " + releaseID(r), reason})
		w.ledger.forgetRelease(r)
		c.entries = slices.DeleteFunc(c.entries, func(e inventory.Entry) bool {
			if e.Release == releaseID(r) {
				w.ledger.forget(e.Key())
			}
			return e.Release == releaseID(r)
		})
		return true
	})
	return c
}

func (t target) owns(claim *kube.Meta) bool {
	// A pod's own claim is an ephemeral volume.
	return t.key.GroupKind != object.Pod && slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == t.live.UID })
}

// addDerivedClaims adds the claims that the targets own, which would go with them, and those that a StatefulSet
// among them has made, which would stay behind.
func (w *sweep) addDerivedClaims(ctx context.Context) error {
	existing := map[string][]kube.Meta{}
	var derived []inventory.Entry
	for _, t := range w.targets {
		if _, listed := existing[t.key.Namespace]; !listed {
			existing[t.key.Namespace], _ = w.client.ListMeta(ctx, kube.Query{Kind: object.Claim, Namespace: t.key.Namespace})
		}
		var templates []map[string]any
		if t.key.GroupKind == object.StatefulSet {
			if set, err := w.client.Get(ctx, t.key); err == nil {
				templates = object.Maps(set.Object, "spec", "volumeClaimTemplates")
			}
		}
		for _, claim := range existing[t.key.Namespace] {
			// A claim of that name that is older than the set was put there for it, perhaps from a backup.
			made := !claim.CreationTimestamp.Before(&t.live.CreationTimestamp) && slices.ContainsFunc(templates, func(template map[string]any) bool {
				ordinal, named := strings.CutPrefix(claim.Name, object.Text(template, "metadata", "name")+"-"+t.Name+"-")
				return named && strings.Trim(ordinal, "0123456789") == ""
			})
			key := object.Named(object.Claim, claim.Namespace, claim.Name)
			if !made && !t.owns(&claim) {
				continue
			}
			if w.ledger.get(key).Name == "" {
				entry := inventory.Entry{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Source: t.Source, Origin: t.Origin, UID: shortUID(&claim)}
				w.ledger.adopt(entry)
				derived = append(derived, entry)
			} else if !slices.ContainsFunc(w.targets, func(other target) bool { return other.key == key }) {
				w.protect(key, &claim)
			}
		}
	}
	return w.choose(ctx, derived)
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
	for _, t := range w.targets {
		if holdsData(t) {
			w.keep(t.key, "it holds data. deck remove -y deletes it")
			w.protect(t.key, t.live)
		}
	}
	w.targets, w.unfinished = slices.DeleteFunc(w.targets, holdsData), true
}

// spareOwners keeps what owns a claim that is kept, since the garbage collector would take the claim too.
func (w *sweep) spareOwners() {
	w.targets = slices.DeleteFunc(w.targets, func(t target) bool {
		at := slices.IndexFunc(w.keptClaims, t.owns)
		if at >= 0 {
			w.keep(t.key, "deleting it would delete the claim "+w.keptClaims[at].Name)
			w.unfinished = true
		}
		return at >= 0
	})
}
