package outcome

import "testing"

func TestInstallsAreAlikeWhateverDiffersByMachine(t *testing.T) {
	const crash = "source \"web\" was not ready after 5m\n  Deployment shop/web has 0 of 1 ready\n    whose Pod shop/web-1 crashed: container c exited with code 3"
	for _, c := range []struct{ reported, here, want string }{
		{crash, "source \"web\" was not ready after 10s\n  Deployment shop-pr-1/web has 0 of 2 ready\n    whose Pod shop-pr-1/web-9 crashed: container c exited with code 3",
			`reproduced: the install fails here too at source "web"`},
		{crash, "source \"web\" was not ready after 5m\n  Deployment shop/web has 0 of 1 ready\n    whose Pod shop/web-1 can't pull \"web:1\": not found",
			`not reproduced: the install fails here at source "web", but for another reason than report.md gives`},
		{crash, "source \"web\" was not ready after 5m\n  Deployment shop/web has 0 of 1 ready\n    whose Pod shop/web-1 crashed: container c exited with code 4",
			`not reproduced: the install fails here at source "web", but for another reason than report.md gives`},
		{crash, "source \"web\" failed\n  Job shop/migrate failed\n    whose Pod shop/m crashed: container c exited with code 3",
			`not reproduced: the install fails here at source "web", but for another reason than report.md gives`},
		{crash, "source \"db\" failed\n  Job shop/migrate failed", `not reproduced: its install failed at source "web", and fails here at source "db"`},
		{crash + "\n    | can't pull", crash + "\n    | fine", `reproduced: the install fails here too at source "web"`},
		{"source \"a\" failed\n  Pod n/p was refused: spec.a is invalid", "source \"a\" failed\n  Pod n/p was refused: spec.b is invalid",
			`not reproduced: the install fails here at source "a", but for another reason than report.md gives`},
		{crash, "", `not reproduced: its install failed at source "web", and succeeds here`},
		{"", crash, `not reproduced: its install succeeded, and fails here at source "web"`},
		{`deck.yaml:3:5: source "c": bad value [hidden]`, `bug.tgz//deck.yaml:4:5: source "c": bad value redacted1x`, `reproduced: the install fails here too at source "c"`},
		{`deck.yaml:3:5: source "c": bad value`, `deck.yaml:3:5: source "c": no such key`, `not reproduced: the install fails here at source "c", but for another reason than report.md gives`},
	} {
		if got := CompareInstalls(c.reported, c.here).String(); got != "The report is "+c.want+"." {
			t.Errorf("%q and %q: %s", c.reported, c.here, got)
		}
	}
}

func TestEveryFailedCheckHasToFailAlike(t *testing.T) {
	fails := func(name, symptom string) Check { return Check{Name: name, State: Failed, Symptom: symptom} }
	a, b := fails("a", "exits with 1"), fails("b", "answers 500")
	for _, c := range []struct {
		reported, here []Check
		want           string
	}{
		{[]Check{a, b}, []Check{b, a}, `reproduced: check "a" fails here too; check "b" fails here too`},
		{[]Check{a, {Name: "b", State: Passed}}, []Check{a, b}, `reproduced: check "a" fails here too; check "b" fails only here`},
		{[]Check{a, b}, []Check{a, {Name: "b", State: Passed}}, `not reproduced: check "a" fails here too; check "b" passes here`},
		{[]Check{a}, []Check{fails("a", "finds no pod")}, `not reproduced: check "a" exits with 1 in the report, and finds no pod here`},
		{[]Check{a}, []Check{{Name: "a", State: Skipped}}, `not reproduced: check "a" is skipped here`},
		{[]Check{a}, nil, `not reproduced: check "a" is left out here`},
		{[]Check{a, b}, []Check{b}, `reproduced: check "a" is left out here; check "b" fails here too`},
		{nil, []Check{a}, `not reproduced: it records no failed install and no failed check; check "a" fails only here`},
	} {
		if got := Compare(Outcome{Test: Test{Checks: c.reported}}, Outcome{Test: Test{Checks: c.here}}).String(); got != "The report is "+c.want+"." {
			t.Errorf("%v and %v: %s", c.reported, c.here, got)
		}
	}
}

func TestADeckThatIsDownHasToBeSoForTheSameCause(t *testing.T) {
	const crash, pull = "whose Pod p crashed: container c exited with code 3\n    | can't pull", "whose Pod p can't pull \"web:1\""
	down := func(trails ...string) Outcome {
		return Outcome{Test: Test{[]Check{{Name: "a", State: Failed, Symptom: "finds no pod"}}, Causes(trails)}}
	}
	const alike = `reproduced: check "a" fails here too`
	for _, c := range []struct {
		reported, here Outcome
		want           string
	}{
		{down(crash), down(crash), alike},
		{down(crash), down(pull, crash), alike},
		{down(crash), down("has 0 of 1 ready"), alike},
		{down(), down(pull), alike},
		{down(crash), down(pull), `not reproduced: the deck isn't ready here for another cause (can't pull) than in the report (exited with code 3); check "a" fails here too`},
	} {
		if got := Compare(c.reported, c.here).String(); got != "The report is "+c.want+"." {
			t.Errorf("%v and %v: %s", c.reported.Unready, c.here.Unready, got)
		}
	}
}
