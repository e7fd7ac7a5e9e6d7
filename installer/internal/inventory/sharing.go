package inventory

import (
	"slices"
	"strings"

	"github.com/getdeck/deck/installer/internal/object"
)

// Intent is what a deck means to make of an object that an instance may share, or whose address one may want. Like
// the rest of an entry it is stored before the write, so that of two runs at once, at least one sees the other's.
type Intent struct {
	// Digest is the object.SharingDigest of its manifest.
	Digest string `json:"digest,omitempty"`
	// Subjects holds those that the deck may have put into a binding, and Addresses those of a route, one to a line.
	Subjects  string `json:"subjects,omitempty"`
	Addresses string `json:"addresses,omitempty"`
}

// withSubjectsOf keeps an earlier intent's subjects, which are in the binding until it is written again.
func (i Intent) withSubjectsOf(earlier Intent) Intent {
	all := slices.Concat(lines(i.Subjects), lines(earlier.Subjects))
	slices.Sort(all)
	i.Subjects = strings.Join(slices.Compact(all), "\n")
	return i
}

// setIntent must be called with the mutex held.
func (l *Ledger) setIntent(entry *Entry, intent Intent) {
	l.urgent = l.urgent || entry.Intent != intent
	entry.Intent = intent
}

// SetSubjects notes those that a binding now has of the deck's.
func (l *Ledger) SetSubjects(key object.Key, subjects []string) {
	l.update(key, func(entry *Entry) {
		entry.Subjects = Intent{Subjects: strings.Join(subjects, "\n")}.withSubjectsOf(Intent{}).Subjects
	})
}

// Withdraw puts the intents and releases back to what they were before some records, which won't be written.
func (l *Ledger) Withdraw(records, before Records) {
	intents := map[object.Key]Intent{}
	for _, entry := range before.Entries {
		intents[entry.Key()] = entry.Intent
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, record := range records.Entries {
		if entry := l.find(record.Key()); entry != nil {
			entry.Intent = intents[entry.Key()]
		}
	}
	for _, record := range records.Releases {
		l.releases = slices.DeleteFunc(l.releases, record.Is)
		if at := slices.IndexFunc(before.Releases, record.Is); at >= 0 {
			l.releases = append(l.releases, before.Releases[at])
		}
	}
	l.dirty = true
	l.urgent = true
}

// IsInstancesOwn reports whether an object is in the instance's namespace, or is named after the instance.
func (l *Ledger) IsInstancesOwn(key object.Key) bool {
	if l.Deck.Instance == "" {
		return false
	}
	isNamed := func(name string) bool {
		dashed := strings.NewReplacer(".", "-", ":", "-").Replace(name)
		return strings.Contains("-"+dashed+"-", "-"+l.Deck.Instance+"-")
	}
	return key.Namespace == l.Deck.Namespace || key == l.Home() || isNamed(key.Namespace) || isNamed(key.Name)
}

// AmongInstances reports whether this deck or another in the cluster is an instance.
func (l *Ledger) AmongInstances() bool { return l.Deck.Instance != "" || l.others.Load().hasInstance }

// isNeighbour reports whether the rules for instances hold between this deck and another: either is an instance.
// One that has only moved to another namespace is no neighbour of its former self.
func (l *Ledger) isNeighbour(other OtherDeck) bool {
	same := strings.EqualFold(other.deck.Name, l.Deck.Name) && other.deck.Instance == l.Deck.Instance
	return !same && (l.Deck.Instance != "" || other.deck.Instance != "")
}

// SharesAsInstance reports whether another deck has an object too, and either of the two is an instance.
func (l *Ledger) SharesAsInstance(key object.Key) bool {
	return slices.ContainsFunc(l.others.Load().sharers[key], func(other OtherDeck) bool { return l.Deck.Instance != "" || other.deck.Instance != "" })
}

// MergesSubjects reports whether an object is a binding in which the deck leaves the subjects of others.
func (l *Ledger) MergesSubjects(key object.Key) bool {
	mayBeShared := l.Deck.Instance != "" && !l.IsInstancesOwn(key)
	return object.IsBinding(key.GroupKind) && (mayBeShared || l.SharesAsInstance(key))
}

// MayUnbind reports whether a subject of a binding is there for this deck alone.
func (l *Ledger) MayUnbind(entry Entry, subject string) bool {
	isAtHome := object.IsAccountIn(subject, l.Deck.Namespace)
	// Of a binding that deck found, or that an earlier release wrote, nobody knows which others came with it.
	if !isAtHome && (entry.Found || !slices.Contains(lines(entry.Subjects), subject)) {
		return false
	}
	return !slices.ContainsFunc(l.others.Load().sharers[l.client.Resolve(entry.Key())], func(other OtherDeck) bool {
		isUnknown := other.entry.Digest == "" && !other.entry.Planned
		return slices.Contains(lines(other.entry.Subjects), subject) || isUnknown && (!isAtHome || other.deck.Namespace == l.Deck.Namespace)
	})
}

// Opponent returns a neighbour that has an object too, and would have it otherwise. Where either has noted no
// digest, it goes by manifestHash, unless that is empty.
func (l *Ledger) Opponent(entry Entry, manifestHash func() string) (OtherDeck, bool) {
	for _, other := range l.others.Load().sharers[l.client.Resolve(entry.Key())] {
		theirs := other.entry
		var differs bool
		switch {
		case !l.isNeighbour(other), entry.Release == theirs.Release && l.hasDigest(other, theirs.Release):
		case entry.Digest != "" && theirs.Digest != "":
			differs = entry.Digest != theirs.Digest
		case !object.IsBinding(entry.Key().GroupKind) && theirs.ManifestHash() != "":
			differs = !slices.Contains([]string{"", theirs.ManifestHash()}, manifestHash())
		}
		if differs {
			return other, true
		}
	}
	return OtherDeck{}, false
}

// hasDigest reports whether another deck's release can be compared as a whole.
func (l *Ledger) hasDigest(other OtherDeck, release string) bool {
	return slices.ContainsFunc(l.others.Load().releases[release], func(o OtherDeck) bool { return o.deck == other.deck && o.release.Digest != "" })
}

// MayShareUnseen reports whether an object is cluster-wide, and so may be other instances' too, although this user
// can't read their inventories.
func (l *Ledger) MayShareUnseen(key object.Key) bool {
	return l.Deck.Instance != "" && l.others.Load().partial && key.Namespace == "" && !l.IsInstancesOwn(key)
}

// ReleaseOpponent is Opponent for a release.
func (l *Ledger) ReleaseOpponent(r Release) (OtherDeck, bool) {
	for _, other := range l.others.Load().releases[r.ID()] {
		if theirs := other.release.Digest; l.isNeighbour(other) && theirs != "" && r.Digest != "" && theirs != r.Digest {
			return other, true
		}
	}
	return OtherDeck{}, false
}

// AddressOpponent returns a neighbour that answers an address by another object than this one.
func (l *Ledger) AddressOpponent(key object.Key, address string) (OtherDeck, bool) {
	for _, other := range l.others.Load().addresses[address] {
		if l.isNeighbour(other) && other.entry.Key() != key {
			return other, true
		}
	}
	return OtherDeck{}, false
}

// IsOthers reports whether an object is neither in this deck nor in the same instance of it in another namespace.
func (l *Ledger) IsOthers(key object.Key) bool {
	isFormerSelf := func(other OtherDeck) bool { return !l.isNeighbour(other) }
	return !l.Has(key) && key.Namespace != l.Deck.Namespace && !slices.ContainsFunc(l.others.Load().sharers[key], isFormerSelf)
}

// Described names another deck for a message.
func (o OtherDeck) Described() string {
	if o.deck.Instance == "" {
		return "deck " + o.Name
	}
	return "instance " + o.deck.Instance + " of deck " + o.Name
}
