// Package outcome holds how a run went, in the form that a report carries, and says whether another has gone alike.
package outcome

import (
	"fmt"
	"strings"
	"time"

	"github.com/getdeck/deck/internal/words"
)

// Flags are those of a get that a replay needs in order to go the same way.
type Flags struct {
	Wait     bool          `json:"wait,omitempty"`
	Timeout  time.Duration `json:"timeout,omitempty"`
	Only     []string      `json:"only,omitempty"`
	Instance string        `json:"instance,omitempty"`
	// Provider is empty unless it was overridden by one that makes a cluster.
	Provider string `json:"provider,omitempty"`
}

// String returns them as they are typed.
func (f Flags) String() string {
	var typed []string
	if f.Wait {
		typed = append(typed, "--wait")
	}
	if f.Timeout > 0 {
		typed = append(typed, "--timeout", words.Duration(f.Timeout))
	}
	for _, flag := range [][]string{{"--only", strings.Join(f.Only, ",")}, {"--instance", f.Instance}, {"--provider", f.Provider}} {
		if flag[1] != "" {
			typed = append(typed, flag...)
		}
	}
	return strings.Join(typed, " ")
}

// The states of a check.
const (
	Passed  = "passed"
	Failed  = "failed"
	Skipped = "skipped"
)

// NoPods is the detail of a check that is skipped for that reason.
const NoPods = "this cluster runs no pods"

// Check is the result of one.
type Check struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Symptom is how it failed, in words that are the same on any machine. Detail says more.
	Symptom string `json:"symptom,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Test is how the checks went.
type Test struct {
	Checks []Check `json:"checks,omitempty"`
	// Unready holds the Causes for which the deck wasn't ready when they ran.
	Unready []string `json:"unready,omitempty"`
}

// Outcome is how a deck fared on one machine.
type Outcome struct {
	Flags Flags `json:"flags,omitzero"`
	// Error is that of the last get, if that failed.
	Error string `json:"error,omitempty"`
	Test
}

// MapText returns a copy in which each name, and each text that may quote anything, is what a function returns for it.
func (o Outcome) MapText(name, text func(string) string) Outcome {
	mapped := Outcome{Flags: o.Flags, Error: text(o.Error)}
	mapped.Flags.Only = nil
	for _, source := range o.Flags.Only {
		mapped.Flags.Only = append(mapped.Flags.Only, name(source))
	}
	for _, cause := range o.Unready {
		mapped.Unready = append(mapped.Unready, text(cause))
	}
	for _, c := range o.Checks {
		mapped.Checks = append(mapped.Checks, Check{name(c.Name), c.State, c.Symptom, text(c.Detail)})
	}
	return mapped
}

// Failures names the install and the checks that have failed.
func (o Outcome) Failures() (names []string) {
	if o.Error != "" {
		names = append(names, "the install"+failureOf(o.Error).place())
	}
	for _, c := range o.Checks {
		if c.failed() {
			names = append(names, fmt.Sprintf("check %q", c.Name))
		}
	}
	return names
}
