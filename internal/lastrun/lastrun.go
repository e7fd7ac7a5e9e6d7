// Package lastrun remembers each deck's last get in deck's home: its variables, its flags and its failure.
package lastrun

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/outcome"
)

const (
	format      = 1
	lockTimeout = 10 * time.Second
)

// Run is one get of a deck.
type Run struct {
	Deck string `json:"deck"`
	// IsDefault says that the deck is the one that is meant without --name.
	IsDefault bool `json:"isDefault,omitempty"`
	// Context is set for a cluster that deck only connects to, and ContextGiven if a flag asked for that.
	Context      string    `json:"context,omitempty"`
	ContextGiven bool      `json:"contextGiven,omitempty"`
	Time         time.Time `json:"time"`
	// Vars holds the variables that were given a value, and VarsDigest stands for the values of all.
	Vars       map[string]string `json:"vars,omitempty"`
	VarsDigest string            `json:"varsDigest"`
	Flags      outcome.Flags     `json:"flags,omitzero"`
	// Touched says that it got as far as the cluster. Ended is false if it is going on, or was interrupted.
	Touched bool   `json:"touched,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
	Error   string `json:"error,omitempty"`
	// Test is the last one since.
	outcome.Test
}

// Digest stands for the values of a Deckfile's variables.
func Digest(vars map[string]string) string {
	encoded, _ := json.Marshal(vars) // a map of strings always encodes, in the order of its keys
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// Store holds the runs of one Deckfile, or of one instance of it.
type Store struct{ Origin, Instance string }

// file has the latest run first.
type file struct {
	FormatVersion int   `json:"formatVersion"`
	Runs          []Run `json:"runs"`
}

func (s Store) id() string {
	sum := sha256.Sum256([]byte(s.Origin + "\x00" + s.Instance))
	return fmt.Sprintf("%x", sum[:8])
}

func (s Store) path() string { return home.Path("runs", s.id()+".json") }

// read returns none if the file isn't one that this deck can read.
func (s Store) read() []Run {
	var stored file
	text, err := os.ReadFile(s.path())
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil || stored.FormatVersion > format {
		return nil
	}
	return stored.Runs
}

// Note stores a run. One that has touched nothing leaves the last that has, whose variables the cluster still goes by.
func (s Store) Note(ctx context.Context, run Run) error {
	return s.update(ctx, func(runs []Run) []Run {
		others := slices.DeleteFunc(runs, func(old Run) bool { return old.hasSameTarget(run) && (run.Touched || !old.Touched) })
		return append([]Run{run}, others...)
	})
}

// NoteChecks adds the results of a test to a run, unless another has taken its place.
func (s Store) NoteChecks(ctx context.Context, run Run, test outcome.Test) error {
	return s.update(ctx, func(runs []Run) []Run {
		for i, stored := range runs {
			if stored.hasSameTarget(run) && stored.Touched && stored.Time.Equal(run.Time) {
				runs[i].Test = test
			}
		}
		return runs
	})
}

// ForgetInstance forgets the runs of an instance that has gone, since those would pile up with their secrets. The
// context is empty for a cluster of its own, in which all decks go together. A store of no instance keeps its runs, for
// a report or a snapshot.
func (s Store) ForgetInstance(ctx context.Context, deck, context string) error {
	if s.Instance == "" || len(s.read()) == 0 {
		return nil
	}
	hasGone := func(r Run) bool { return r.Context == context && (context == "" || strings.EqualFold(r.Deck, deck)) }
	return s.update(ctx, func(runs []Run) []Run { return slices.DeleteFunc(runs, hasGone) })
}

func (r Run) hasSameTarget(other Run) bool {
	return strings.EqualFold(r.Deck, other.Deck) && r.Context == other.Context
}

func (s Store) update(ctx context.Context, change func([]Run) []Run) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	unlock, err := home.Lock(ctx, "runs-"+s.id(), nil)
	if err != nil {
		return err
	}
	defer unlock()
	runs := change(s.read())
	if len(runs) == 0 {
		return os.RemoveAll(s.path())
	}
	encoded, _ := json.Marshal(file{format, runs}) // every field is of a type that encodes
	return home.WriteFile(s.path(), encoded, 0o600)
}

// Installed returns the last of the wanted runs that has touched its cluster. The deck is empty for the default one.
// Variables are the whole Deckfile's, so without a run of that deck, one of another will do.
func (s Store) Installed(deck string, wants func(Run) bool) (Run, bool) {
	runs := slices.DeleteFunc(s.read(), func(r Run) bool { return !r.Touched || !wants(r) })
	if len(runs) == 0 {
		return Run{}, false
	}
	at := slices.IndexFunc(runs, func(r Run) bool { return deck == "" && r.IsDefault || strings.EqualFold(r.Deck, deck) })
	return runs[max(at, 0)], true
}

// Latest returns the last run of a deck, or of any if that is empty, among the wanted ones.
func (s Store) Latest(deck string, wants func(Run) bool) (Run, bool) {
	for _, r := range s.read() {
		if (deck == "" || strings.EqualFold(r.Deck, deck)) && wants(r) {
			return r, true
		}
	}
	return Run{}, false
}
