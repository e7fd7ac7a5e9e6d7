package outcome

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict says whether what a report records has happened again.
type Verdict struct {
	Reproduced bool
	// Reasons each say how the install or one check has gone here, compared with there.
	Reasons []string
}

// String is the last line of a replay.
func (v Verdict) String() string {
	word := "not reproduced"
	if v.Reproduced {
		word = "reproduced"
	}
	return fmt.Sprintf("The report is %s: %s.", word, strings.Join(v.Reasons, "; "))
}

// CompareInstalls compares the errors of two installs, each of which is empty if it succeeded.
// It returns nil if both did, which leaves it to the checks.
func CompareInstalls(reported, here string) *Verdict {
	was, is := failureOf(reported), failureOf(here)
	switch {
	case reported == "" && here == "":
		return nil
	case here == "":
		return &Verdict{false, []string{fmt.Sprintf("its install failed%s, and succeeds here", was.place())}}
	case reported == "":
		return &Verdict{false, []string{fmt.Sprintf("its install succeeded, and fails here%s", is.place())}}
	case was == is:
		return &Verdict{true, []string{fmt.Sprintf("the install fails here too%s", is.place())}}
	case was.place() == is.place():
		return &Verdict{false, []string{fmt.Sprintf("the install fails here%s, but for another reason than report.md gives", is.place())}}
	}
	return &Verdict{false, []string{fmt.Sprintf("its install failed%s, and fails here%s", was.place(), is.place())}}
}

// Compare says whether each failure of a report recurs in the same way. Where an install has failed, that alone decides.
func Compare(reported, here Outcome) Verdict {
	verdict := compareChecks(reported.Checks, here.Checks)
	if installs := CompareInstalls(reported.Error, here.Error); installs != nil {
		return Verdict{installs.Reproduced, slices.Concat(installs.Reasons, verdict.Reasons)}
	}
	if !slices.ContainsFunc(reported.Checks, Check.failed) {
		return Verdict{false, append([]string{"it records no failed install and no failed check"}, verdict.Reasons...)}
	}
	// Most checks fail alike on a deck that is down, whatever has brought it down.
	recurs := func(cause string) bool { return slices.Contains(here.Unready, cause) }
	if len(reported.Unready) > 0 && len(here.Unready) > 0 && !slices.ContainsFunc(reported.Unready, recurs) {
		reason := fmt.Sprintf("the deck isn't ready here for another cause (%s) than in the report (%s)", strings.Join(here.Unready, ", "), strings.Join(reported.Unready, ", "))
		return Verdict{false, append([]string{reason}, verdict.Reasons...)}
	}
	return verdict
}

func (c Check) failed() bool { return c.State == Failed }

// compareChecks leaves out those that have been deleted to cut the case down, as long as one is left.
func compareChecks(reported, here []Check) Verdict {
	isKept := func(was Check) bool { return was.failed() && named(here, was.Name).State != "" }
	verdict := Verdict{Reproduced: slices.ContainsFunc(reported, isKept)}
	for _, was := range reported {
		if !was.failed() {
			continue
		}
		is := named(here, was.Name)
		if isKept(was) && (!is.failed() || is.Symptom != was.Symptom) {
			verdict.Reproduced = false
		}
		verdict.Reasons = append(verdict.Reasons, fmt.Sprintf("check %q %s", was.Name, is.comparedWith(was)))
	}
	for _, is := range here {
		if is.failed() && !named(reported, is.Name).failed() {
			verdict.Reasons = append(verdict.Reasons, fmt.Sprintf("check %q fails only here", is.Name))
		}
	}
	return verdict
}

// named returns a check with no state if there is none of that name.
func named(checks []Check, name string) Check {
	if at := slices.IndexFunc(checks, func(c Check) bool { return c.Name == name }); at >= 0 {
		return checks[at]
	}
	return Check{}
}

// comparedWith completes a sentence about a check that failed in the report.
func (c Check) comparedWith(was Check) string {
	switch {
	case c.State == Passed:
		return "passes here"
	case c.State == Skipped:
		return "is skipped here"
	case !c.failed():
		return "is left out here"
	case c.Symptom != was.Symptom:
		return fmt.Sprintf("%s in the report, and %s here", was.Symptom, c.Symptom)
	}
	return "fails here too"
}
