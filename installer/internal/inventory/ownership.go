package inventory

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/deletion"
)

// MakerOf says who made the live object that has an entry's name. The first row that fits decides:
//
//	entry                          live object                        maker
//	none                           any                                Unknown
//	Found                          any                                Predecessor
//	Planned, another deck's Found  isn't one that the entry adopts    Stranger
//	has a UID                      has that UID                       Deck
//	no UID, not Planned (old)      has no writer, or is the home      Deck
//	any other                      has deck's writer or home's mark   Deck
//	any other                      any other                          Stranger
func (l *Ledger) MakerOf(entry Entry, live metav1.Object) deletion.Maker {
	var made bool
	other, _ := l.SharesObject(entry.Key())
	switch {
	case entry.Name == "":
		return deletion.Unknown
	case entry.Found:
		return deletion.Predecessor
	case entry.Planned && other.found && !entry.adopts(live):
		return deletion.Stranger // the write that the server has noted may be that deck's
	case entry.UID == "" && !entry.Planned:
		// Before entries said that they were planned, deck left no mark on its namespace or on an empty object.
		made = len(live.GetManagedFields()) == 0 || entry.Key() == l.Home()
	default:
		made = entry.UID == ShortUID(live)
	}
	// A run that is killed stores no UID, but the server notes who wrote.
	isDecks := func(fields metav1.ManagedFieldsEntry) bool { return entry.writesAs(fields.Manager, live) }
	if made || slices.ContainsFunc(live.GetManagedFields(), isDecks) || l.isMarkedHome(entry, live) {
		return deletion.Deck
	}
	return deletion.Stranger
}

// writesAs reports whether a field manager of an object may be deck, writing this entry. Helm itself has the name that
// deck uses for releases, so that counts only with the marks that deck's write would have left.
func (e Entry) writesAs(manager string, live metav1.Object) bool {
	if manager != kube.HelmManager || e.Release == "" {
		return manager == kube.DeckManager
	}
	marks := live.GetAnnotations()
	return marks[object.ReleaseNameAnnotation] != "" || marks[hookAnnotation] != "" && e.Hook
}

// MakerOnceWritten is MakerOf for an object that a run is writing. One that a release takes over counts as deck's.
func (l *Ledger) MakerOnceWritten(key object.Key, live metav1.Object) deletion.Maker {
	entry := l.Get(key)
	if entry.adopts(live) {
		return deletion.Deck
	}
	return l.MakerOf(entry, live)
}

// adopts reports whether an object that exists becomes a release's when it is written. helm uninstall would delete it too.
func (e Entry) adopts(live metav1.Object) bool {
	if e.IsDeleteOrTestHook() && live.GetAnnotations()[hookAnnotation] == "" {
		return false
	}
	return e.Release != "" && !object.HoldsData(e.Key().GroupKind)
}

// TakesOver reports whether writing an entry of a release makes deck's an object that neither deck nor Helm has made.
func (l *Ledger) TakesOver(entry Entry, live metav1.Object) bool {
	marks := live.GetAnnotations()
	if !entry.adopts(live) || marks[object.ReleaseNameAnnotation] != "" || marks[hookAnnotation] != "" {
		return false
	}
	other, _ := l.SharesObject(l.client.Resolve(entry.Key()))
	return l.MakerOf(l.Get(entry.Key()), live) != deletion.Deck && l.MakerOf(other.entry, live) != deletion.Deck
}

// Notice takes in the latest look at an object that is about to be written, where live is nil if there is none.
// One that someone else has made by now counts as found. That is stored at once, as the write will cover the traces.
func (l *Ledger) Notice(ctx context.Context, key object.Key, live *kube.Meta) error {
	l.notice(key, live)
	return l.Commit(ctx)
}

func (l *Ledger) notice(key object.Key, live *kube.Meta) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// A look may be older than what this run has written.
	if entry := l.find(key); entry != nil && !entry.written {
		l.reassess(entry, live)
	}
}

// reassess brings an entry up to date with the object that has its name now. It must be called with the mutex held.
//
//	live object                                  Found      Planned                      UID
//	none, or Found and now adopted by a release  false      set if Found or without UID  stays
//	deck's, by MakerOf                           stays off  false                        the object's
//	another's, which a release will adopt        stays off  stays                        stays
//	another's otherwise                          true       false                        stays
func (l *Ledger) reassess(entry *Entry, live *kube.Meta) {
	before := *entry
	entry.absent = live == nil || live.DeletionTimestamp != nil
	if entry.absent || entry.Found && entry.adopts(live) {
		entry.Planned = entry.Planned || entry.Found || entry.UID == ""
		entry.Found = false
	} else if l.MakerOf(*entry, live) == deletion.Deck {
		entry.Planned = false
		entry.UID = ShortUID(live)
	} else if !entry.adopts(live) {
		entry.Planned = false
		entry.Found = true
	}
	l.urgent = l.urgent || entry.Found != before.Found
	l.dirty = l.dirty || !entry.storesAs(before)
}

// predatesWrite reports whether the answer to a write shows an object that the write didn't make.
func (e Entry) predatesWrite(written *kube.Meta) bool {
	return slices.ContainsFunc(written.ManagedFields, func(fields metav1.ManagedFieldsEntry) bool {
		if !e.writesAs(fields.Manager, written) {
			return fields.Subresource == ""
		}
		// Both times are the server's, in whole seconds.
		return fields.Time != nil && fields.Time.Sub(written.CreationTimestamp.Time) > time.Second
	})
}

// ShortUID returns as much of an object's UID as an entry holds.
func ShortUID(o metav1.Object) string {
	uid := o.GetUID()
	return string(uid[:min(len(uid), 8)])
}

// LookUpRelease says whether a release has any revision, and who made it. deck labels the revisions that it makes.
func (l *Ledger) LookUpRelease(ctx context.Context, r Release) (exists bool, maker deletion.Maker, err error) {
	revisions, err := l.client.ListMeta(ctx, kube.Query{Kind: object.Secret, Namespace: r.Namespace, Labels: "owner=helm,name=" + r.Name})
	switch {
	case err != nil:
		return false, deletion.Unknown, err
	case r.Found:
		maker = deletion.Predecessor
	case len(revisions) == 0 || slices.ContainsFunc(revisions, hasDecksLabel):
		maker = deletion.Deck
	default:
		maker = deletion.Stranger
	}
	return len(revisions) > 0, maker, nil
}

// HasRelease reports whether the release namespace/name exists. One that can't be looked up is taken to.
func (l *Ledger) HasRelease(ctx context.Context, id string) bool {
	namespace, name, _ := strings.Cut(id, "/")
	exists, _, err := l.LookUpRelease(ctx, Release{Namespace: namespace, Name: name})
	return exists || err != nil
}

func hasDecksLabel(revision kube.Meta) bool {
	for label := range revision.Labels {
		if strings.HasPrefix(label, "deck.getdeck.dev/") {
			return true
		}
	}
	return false
}
