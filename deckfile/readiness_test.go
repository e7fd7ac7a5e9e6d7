package deckfile

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	oneDeck  = "decks: [{name: a}]\n"
	tankRule = oneDeck + "readiness:\n  - kind: Tank.example.com\n    "
)

func TestReadinessFields(t *testing.T) {
	file := parse(t, `vars: {least: 2, word: hunter2}
readiness:
  - kind: Tank.example.com
    ready: |
      self.status.level > ${{ vars.least }}
    failed: self.status.leaks
    message: self.status.note
    secrets: self.metadata.name
  - {kind: Pump.example.com, secrets: []}
`+withSources(
		`{type: file, ref: a, restartOnChange: false, waitFor: {resource: tank/one, expression: "self.status.level > 2"}}`,
		`{type: helm, ref: b, waitFor: {resource: tank/one, expression: 'self.spec.word == "${{ vars.word }}"'}}`,
	), Options{})
	want := []ReadinessRule{
		{Position{"deck.yaml", 3, 5}, "Tank.example.com", "self.status.level > 2", "self.status.leaks", "self.status.note", []string{"self.metadata.name"}},
		{Pos: Position{"deck.yaml", 9, 5}, Kind: "Pump.example.com", Secrets: []string{}},
	}
	if !reflect.DeepEqual(file.Readiness, want) {
		t.Errorf("got %+v", file.Readiness)
	}
	first, second := file.Decks[0].Sources[0], file.Decks[0].Sources[1]
	if !first.NoRestartOnChange || second.NoRestartOnChange || first.WaitFor[0].String() != "tank/one self.status.level > 2" {
		t.Errorf("got %+v and %+v", first, second)
	}
	if w := second.WaitFor[0]; w.Expression != `self.spec.word == "hunter2"` || strings.Contains(w.String(), "hunter2") {
		t.Errorf("%s is shown as %s", w.Expression, w)
	}
}

// The mistake is where the ‸ is.
func TestAMistakeInARuleIsReportedAtItsCharacter(t *testing.T) {
	const secret = "vars: {n: 1000000, word: 'hunter2\"x'}\n"
	for marked, want := range map[string]string{
		tankRule + `ready: self.status.phase ‸= "Up"`:                                `ready doesn't compile: "=" isn't an operator. Compare with ==.`,
		tankRule + `ready: ‸status.phase == "Up"`:                                    `"status" is unknown. Write self.status.`,
		tankRule + `ready: self.status.phase == ‸Up`:                                 `"Up" is unknown. The object is called self, and text needs quotes.`,
		tankRule + `ready: self.status.phase == ‸"Up`:                                `this quote is never closed.`,
		tankRule + `ready: self.status.level >‸`:                                     `it ends too soon.`,
		tankRule + `ready: self.a == "é" ‸self.b`:                                    `self is unexpected.`,
		tankRule + `ready: self.a.startWith‸("x")`:                                   `there is no function "startWith".`,
		tankRule + `ready: self.a.matches(‸"(")`:                                     `invalid matches argument`,
		tankRule + `ready: size(self.a) ‸> "1"`:                                      `> doesn't take the types (int, string).`,
		tankRule + `ready: ‸size(self.a)`:                                            `it gives a value of type int, and must give true or false.`,
		tankRule + "ready: self.a &&\n\n        self.b && ‸c":                        `"c" is unknown`,
		tankRule + `ready: 'self.a == ''x'' && ‸b'`:                                  `"b" is unknown`,
		tankRule + `ready: "self.a == \"\u00e9\"\t&&\n ‸b"`:                          `"b" is unknown`,
		tankRule + "ready: \"self.a && \\\n      ‸b\"":                               `"b" is unknown`,
		tankRule + "ready: | # it's a block\n      self.a &&\n        self.b ‸= 1\n": `"=" isn't an operator`,
		tankRule + "ready: >-\r\n      self.a &&\r\n      ‸b\r\n":                    `"b" is unknown`,
		tankRule + "ready: |\n      (self.a‸\n":                                      `")" is missing`,
		"x-a: &a !!str self.a && ‸b\n" + tankRule + "ready: *a":                      `"b" is unknown`,
		tankRule + "ready: true\n    message: ‸self.a == 1":                          `message doesn't compile: it gives a value of type bool, and must give text.`,
		tankRule + `secrets: [self.a, 'self.b + ‸app']`:                              `"app" is unknown`,
		tankRule + `secrets: ['‸[1]']`:                                               `must give text or a list of it.`,
		secret + tankRule + `ready: self.a > ${{ vars.n }} && ‸b`:                    `"b" is unknown`,
		secret + tankRule + `ready: self.a == "‸${{ vars.word }}"`:                   `the value of ${{ vars.word }} doesn't fit here`,
		tankRule + `ready: ‸self.a > ${{ vars.n }}`:                                  `the variable "n" isn't declared`,
		tankRule + `ready: ‸!has(self.a)`:                                            `ready begins with !, which YAML reads as a tag. Put it in single quotes.`,
		tankRule + `ready: ‸! has(self.a)`:                                           `ready begins with !`,
		tankRule + `ready: ‸[self.a]`:                                                `YAML reads it as a list`,
		tankRule + `ready: ‸""`:                                                      `ready is empty`,
		tankRule + `‸raedy: self.a`:                                                  `a readiness rule has no key "raedy". Did you mean "ready"?`,
		tankRule + "ready: true\n  - {kind: ‸tank.example.com, ready: true}":         `the rule on line 3 is also for tank.example.com`,
		oneDeck + "readiness: [‸{kind: A.b.c}]":                                      `a readiness rule needs ready`,
		oneDeck + "readiness: [‸{kind: A.b.c, secrets: [], failed: true}]":           `with failed or message needs ready too`,
		oneDeck + "readiness: [‸{ready: true}]":                                      `needs a kind`,
		oneDeck + "readiness: [{kind: ‸Tank, ready: true}]":                          `the kind "Tank" has no group`,
		oneDeck + "readiness: [{kind: ‸example.com/v1/Tank, ready: true}]":           `isn't a kind with its group and no version`,
		oneDeck + "readiness: [{kind: ‸Tank.v1.example.com, ready: true}]":           `isn't a kind with its group and no version`,
		oneDeck + "readiness: [{kind: ‸Deployment.apps, ready: true}]":               `readiness rules are for custom kinds`,
		oneDeck + "readiness: ‸{kind: A.b.c}":                                        `readiness must be a list`,

		withSources(`{type: wait, waitFor: {resource: a/b, expression: "self.a > ‸b"}}`): `expression doesn't compile: "b" is unknown`,
		withSources(`{type: wait, waitFor: {tcp: "a:1", ‸expression: self.a}}`):          `expression doesn't go with tcp`,
		withSources(`{type: wait, sleep: 1, ‸restartOnChange: false}`):                   `restartOnChange is for sources of type deck or directory or`,
	} {
		before, after, _ := strings.Cut(marked, "‸")
		at := Position{"deck.yaml", strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:]) + 1}
		_, err := Parse("deck.yaml", []byte(before+after), Options{})
		found, _ := errors.AsType[Errors](err)
		if len(found) != 1 || found[0].Pos != at || !strings.Contains(found[0].Message, want) || strings.Contains(found[0].Message, "hunter2") {
			t.Errorf("%s\n got %v\nwant %s: %s", marked, err, at, want)
		}
	}
}

func TestAnExpressionThatBreaksTheYAMLIsPointedOut(t *testing.T) {
	for _, bare := range []string{`self.a ? self.b : true`, `"a" in self.b`, `!self.a && self.b`} {
		_, err := Parse("deck.yaml", []byte(tankRule+"ready: "+bare+"\n"), Options{})
		if err == nil || !strings.Contains(err.Error(), "deck.yaml:4:12: YAML can't read this expression") {
			t.Errorf("%s: got %v", bare, err)
		}
	}
}

func TestSchemaAndParserAgreeOnRules(t *testing.T) {
	for _, text := range []string{
		tankRule + "ready: true", tankRule + "secrets: [self.a]", tankRule + "failed: self.a", tankRule + "secrets: []\n    message: self.a",
		oneDeck + "readiness: [{kind: Tank, ready: true}]", oneDeck + "readiness:",
		withSources("{type: kustomize, ref: x, restartOnChange: no}"), withSources("{type: wait, sleep: 1, restartOnChange: no}"),
		withSources("{type: wait, waitFor: {resource: a/b, expression: self.a}}"),
	} {
		checkAgreement(t, text)
	}
}
