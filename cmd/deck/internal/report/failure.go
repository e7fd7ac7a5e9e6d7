package report

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/home"
)

const lastFailureFormat = 1

// StillRunning is the advice that ends the error of an install. A report leaves it out.
const StillRunning = "The cluster is still running. Fix the cause and run the same command again."

// lastFailure is what get leaves for a report, which may be made after the cluster has gone.
type lastFailure struct {
	FormatVersion int       `json:"formatVersion"`
	Time          time.Time `json:"time"`
	// Flags are those that a replay needs in order to fail the same way.
	Flags []string `json:"flags"`
	Error string   `json:"error"`
}

// Subject is the deck that a failure is of.
type Subject struct{ Origin, Deck, Instance string }

func (s Subject) path() string {
	sum := sha256.Sum256([]byte(strings.Join([]string{s.Origin, s.Deck, s.Instance}, "\x00")))
	return home.Path("failures", fmt.Sprintf("%x.json", sum[:8]))
}

// NoteOutcome keeps the error of a get with its flags, or forgets the one before if it is nil.
func (s Subject) NoteOutcome(outcome error, flags []string) error {
	if outcome == nil {
		_ = os.Remove(s.path()) // usually there is none
		return nil
	}
	failure := lastFailure{FormatVersion: lastFailureFormat, Time: time.Now().UTC().Truncate(time.Second), Flags: flags, Error: outcome.Error()}
	encoded, _ := json.Marshal(failure) // every field is of a type that encodes
	return home.WriteFile(s.path(), encoded, 0o600)
}

// lastFailure is zero if there is none that this deck can read.
func (s Subject) lastFailure() (failure lastFailure) {
	text, err := os.ReadFile(s.path())
	if err == nil {
		err = json.Unmarshal(text, &failure)
	}
	if err != nil || failure.FormatVersion > lastFailureFormat {
		return lastFailure{}
	}
	return failure
}
