package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

type fields = map[string]any

func tank() fields {
	return fields{
		"metadata": fields{"name": "one", "generation": int64(2)},
		"spec":     fields{"sizes": []any{int64(1), 2.0}, "long": strings.Repeat("a", 300_000), "many": slices.Repeat([]any{"a"}, 3000)},
		"status": fields{"level": int64(3), "share": 0.5, "phase": "Full", "drain": nil, "conditions": []any{
			"odd",
			fields{"type": "Ready", "status": "False"},
			fields{"type": "Ready", "status": "True", "reason": "Filled", "observedGeneration": int64(2)},
			fields{"type": "Clean", "status": "True", "observedGeneration": int64(1)},
			fields{"type": "Sealed", "status": true},
		}},
	}
}

func compile(t *testing.T, text string) *Expression {
	t.Helper()
	e, err := Compile(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]string{
		`self.status.level > 2`:                                  "true",
		`self.status.level > 2.5 && self.status.share < 1`:       "true",
		`self.status.phase.lowerAscii().startsWith("fu")`:        "true",
		`self.status.phase.replace("l", "n", 1) == "Funl"`:       "true",
		`["a", "b"].join("-").replace("-", "") == "ab"`:          "true",
		`self.spec.sizes.sum() == 3`:                             "true",
		`self.spec.many.all(x, x == "a") && "long" in self.spec`: "true",
		`self.holds("Ready") && self.holds("Sealed")`:            "true",
		`self.holds("Clean") || self.holds("Absent")`:            "false",
		`self.condition("Ready").reason == "Filled"`:             "true",
		`self.status.?depth.orValue(0) == 0`:                     "true",
		`self.status.depth > 1 || self.status.level == 3`:        "true",
		`has(self.status.drain)`:                                 "false",
		`self.status.depth > 1`:                                  "missing: there is no field depth",
		`self.status.drain.open`:                                 "missing: there is no field drain",
		`!self.status["depth"]`:                                  "missing: there is no field depth",
		`self.spec.sizes[2] == 1`:                                "missing: there is no such entry",
		`self.spec.sizes.filter(s, s > 5)[0] == 1`:               "missing: there is no such entry",
		`self.status.?depth.value() == 1`:                        "missing: there is no such entry",
		`self.condition("Absent").status == "True"`:              "missing: there is no Absent condition",
		`self.status.phase > 2`:                                  "error: a field has a type that doesn't fit its use",
		`self.status.phase`:                                      "error: it gives a value of type string, and must give true or false",
		`self.status.level / 0 == 1`:                             "error: division by zero",
	} {
		holds, err := compile(t, text).Bool(tank())
		got := fmt.Sprint(holds)
		if IsMissing(err) {
			got = "missing: " + err.Error()
		} else if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestTexts(t *testing.T) {
	if got, err := compile(t, `self.status.level`).Text(tank()); got != "3" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := compile(t, `[self.metadata.name, ["a", "b"]]`).Texts(tank()); !slices.Equal(got, []string{"one", "a", "b"}) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := compile(t, `self.spec.sizes`).Texts(tank()); err == nil || IsMissing(err) {
		t.Errorf("numbers passed for names: %v", err)
	}
}

func TestTheCostIsBounded(t *testing.T) {
	for name, text := range map[string]string{
		"nested loops":       `self.spec.many.all(a, self.spec.many.all(b, self.spec.many.all(c, a == c)))`,
		"doubled text":       `[self.metadata.name]` + strings.Repeat(`.map(a, a + a)`, 50) + `.size() > 0`,
		"doubled list":       `[self.spec.sizes]` + strings.Repeat(`.map(a, a + a)`, 50) + `.all(a, 7 in a)`,
		"shared list":        `[1].all(a, ` + strings.Repeat(`[[a, a, a, a, a, a, a, a]].all(a, `, 16) + `a == a` + strings.Repeat(`)`, 17),
		"squared by replace": `self.spec.long.replace("", self.spec.long) == ""`,
		"squared by join":    `self.spec.many.join(self.spec.long) == ""`,
		"compared objects":   `self.spec.many.all(a, self == self)`,
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := compile(t, text).Bool(tank()); !errors.Is(err, errTooCostly) {
				t.Errorf("got %v", err)
			}
		})
	}
	if _, err := Compile(strings.Repeat("true && ", maxLength/8) + "true"); err == nil {
		t.Error("an expression over the length limit compiled")
	}
}
