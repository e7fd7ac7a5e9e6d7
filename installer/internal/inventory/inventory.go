// Package inventory keeps track of what a deck owns in a cluster, and stores that there, in Secrets of the deck's
// namespace. It also holds the lease that keeps two runs of one deck apart.
package inventory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/sourcename"
	"github.com/getdeck/deck/internal/words"
)

const (
	format = 1
	// Label is on everything that this package stores. Its value is the inventory's name.
	Label = "deck.getdeck.dev/inventory"
)

// Inventory is the stored record of one deck.
type Inventory struct {
	FormatVersion int    `json:"formatVersion"`
	Deck          string `json:"deck"`
	Instance      string `json:"instance,omitempty"`
	Namespace     string `json:"namespace"`
	// Origin is where the Deckfile of the latest run came from.
	Origin   string    `json:"origin"`
	Releases []Release `json:"releases,omitempty"`
	Entries  []Entry   `json:"entries"`
	Notes
	// Problem says why it can't be read. Of the fields above, only Namespace is then set.
	Problem error `json:"-"`
	// Stored is when it was first written.
	Stored time.Time `json:"-"`

	// secret is the name of its first Secret, and revision what that was when it was last read or written.
	secret   string
	revision revision
}

// Stage is how far the removal of a release has got. It is empty while no object has been deleted.
type Stage string

// The stages, in order.
const (
	// Deleting says that the pre-delete hooks are through.
	Deleting Stage = "deleting"
	// Deleted says that the post-delete hooks are too.
	Deleted Stage = "deleted"
)

// Release is a Helm release of the deck.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Source    string `json:"source"`
	// AlsoIn has the further names of that source, one to a line, if its deck is included more than once.
	AlsoIn  string `json:"alsoIn,omitempty"`
	NoHooks bool   `json:"noHooks,omitempty"`
	// Found says that it existed before deck upgraded it, so deck never uninstalls it.
	Found bool `json:"found,omitempty"`
	// Origin is set if another Deckfile than the inventory's installed it.
	Origin string `json:"origin,omitempty"`
	Stage  Stage  `json:"stage,omitempty"`
	// Digest stands for its chart and values. An earlier release noted none.
	Digest string `json:"digest,omitempty"`
}

// ID returns namespace/name.
func (r Release) ID() string { return r.Namespace + "/" + r.Name }

// Is reports whether two records are of the same release.
func (r Release) Is(other Release) bool { return r.ID() == other.ID() }

// Sources returns each name of the release's source.
func (r Release) Sources() []string { return splitSources(r.Source, r.AlsoIn) }

// SetSources notes the names of its source, of which there is at least one.
func (r *Release) SetSources(sources []string) { r.Source, r.AlsoIn = joinSources(sources) }

func splitSources(first, others string) []string {
	return append([]string{first}, lines(others)...)
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func joinSources(sources []string) (first, others string) {
	return sources[0], strings.Join(sources[1:], "\n")
}

// Entry is one object of the deck. It is recorded before the object is written.
type Entry struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Source    string `json:"source"`
	// AlsoIn names the other sources that list it, one to a line.
	AlsoIn string `json:"alsoIn,omitempty"`
	// Origin is set if another Deckfile than the inventory's installed it.
	Origin string `json:"origin,omitempty"`
	// Release is namespace/name of the release that holds it.
	Release string `json:"release,omitempty"`
	// FormerRelease is the release that it has left, and whose marks it may still have.
	FormerRelease string `json:"formerRelease,omitempty"`
	Hook          bool   `json:"hook,omitempty"`
	// Found says that it existed before deck wrote it, so deck never deletes it.
	Found bool `json:"found,omitempty"`
	// Hash is of what was last written, and ResourceVersion is what that write returned. While both hold, there is nothing to do.
	Hash            string `json:"hash,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Wanted is the hash of what the deck itself has, where Hash isn't: the write added stamps, or wasn't made.
	Wanted string `json:"wanted,omitempty"`
	// Fields is the outline of the manifest that was last written, so that what an edit drops is known. A release's
	// objects have none, and nor has one that is unedited since a deck wrote it that stored no outlines.
	Fields string `json:"fields,omitempty"`
	// ShippedBy is set for a CRD that last came from a chart's crds/ folder, and Shape is then that copy's digest.
	ShippedBy object.Shipper `json:"shippedBy,omitzero"`
	Shape     string         `json:"shape,omitempty"`
	// UID is the start of the object's.
	UID string `json:"uid,omitempty"`
	// Unfinished says that it is a Job that no run has seen succeed, which matters once its TTL has taken it.
	Unfinished bool `json:"unfinished,omitempty"`
	// Rerun says that it is a Job whose last run no longer counts, since a source that it depends on was made anew.
	Rerun bool `json:"rerun,omitempty"`
	// Planned says that no write of it is known, so an object of its name may be anyone's.
	Planned bool `json:"planned,omitempty"`
	Intent

	sighting
}

// HasOutline reports whether a manifest has been written by a deck that stores outlines.
func (e Entry) HasOutline() bool { return e.Fields != "" }

// ManifestHash stands for the object as the deck had it in its last run. It is empty if that isn't known.
func (e Entry) ManifestHash() string { return cmp.Or(e.Wanted, e.Hash) }

// sighting is what this run has seen of an object. It isn't stored.
type sighting struct {
	// recorded says that this run has looked it up, absent that it wasn't there at the latest look, and written that
	// this run has written it.
	recorded, absent, written bool
	// ChangedSource says that another source had it before this run.
	ChangedSource bool `json:"-"`
}

// storesAs reports whether two entries are the same in what is stored.
func (e Entry) storesAs(other Entry) bool {
	e.sighting = other.sighting
	return e == other
}

// Sources returns the sources that list the object.
func (e Entry) Sources() []string { return splitSources(e.Source, e.AlsoIn) }

// SetSources notes those, of which there is at least one.
func (e *Entry) SetSources(sources []string) { e.Source, e.AlsoIn = joinSources(sources) }

// IsJob reports whether the object is a Job that deck has made, and no hook.
func (e Entry) IsJob() bool {
	return e.Key().GroupKind == object.Job && !e.Hook && !e.Found && !e.Planned
}

// IsDeleteOrTestHook reports whether the object was written by the removal of its release, or by a test of it.
func (e Entry) IsDeleteOrTestHook() bool { return e.Hook && e.Source == "" }

// IsDerived reports whether the entry is of a claim or volume that one of the deck's objects made, and deck never wrote.
func (e Entry) IsDerived() bool {
	kind := e.Key().GroupKind
	return (kind == object.Claim || kind == object.Volume) && e.UID != "" && e.Hash == "" && e.Release == "" && !e.Planned && !e.Found
}

// Key returns the key of the entry's object.
func (e Entry) Key() object.Key {
	return object.Named(schema.GroupKind{Group: e.Group, Kind: e.Kind}, e.Namespace, e.Name)
}

// EntryFor returns a new entry for an object of a source.
func EntryFor(key object.Key, source string) Entry {
	return Entry{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Source: source}
}

// Records is some objects and releases of a deck.
type Records struct {
	Entries  []Entry
	Releases []Release
}

// Of returns the records of some sources.
func (r Records) Of(sources ...string) (picked Records) {
	for _, release := range r.Releases {
		if slices.Contains(sources, release.Source) {
			picked.Releases = append(picked.Releases, release)
		}
	}
	for _, entry := range r.Entries {
		isItsRelease := func(release Release) bool { return release.ID() == entry.Release }
		if slices.Contains(sources, entry.Source) || entry.IsDeleteOrTestHook() && slices.ContainsFunc(picked.Releases, isItsRelease) {
			picked.Entries = append(picked.Entries, entry)
		}
	}
	return picked
}

// SourcesLike returns the sources in the records, by any of their names, that some patterns of package sourcename match.
func (r Records) SourcesLike(patterns ...string) (names []string) {
	for _, release := range r.Releases {
		names = append(names, release.Sources()...)
	}
	for _, entry := range r.Entries {
		names = append(names, entry.Sources()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !sourcename.Matches(patterns, name) })
}

// Lists reports whether one of some sources has more than a namespace, alone or with others.
func (r Records) Lists(sources []string) bool {
	r.Entries = slices.DeleteFunc(slices.Clone(r.Entries), func(e Entry) bool { return e.Key().GroupKind == object.Namespace })
	return len(r.SourcesLike(sources...)) > 0
}

// Name returns the name of a deck's Secret and Lease.
func Name(deck, instance string) string {
	deck = strings.ToLower(deck)
	readable := words.Slug("deck-" + deck + "-" + instance)
	sum := sha256.Sum256([]byte(deck + "\x00" + instance))
	return fmt.Sprintf("%s-%x", strings.TrimRight(readable[:min(len(readable), 40)], "-"), sum[:4])
}
