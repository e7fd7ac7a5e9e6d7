package deck_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/getdeck/deck"
	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

const password = "Zq7canaryXw91"

func TestAnErrorHidesAPasswordAndKeepsItsType(t *testing.T) {
	t.Parallel()
	options := deck.Options{Vars: map[string]string{"pin": password}, Location: write(t, `
vars: {pin: 1}
decks: [{name: d, sources: [{type: inline, content: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: "x${{ vars.pin }}"}}}]}]`)}
	_, getErr := deck.Get(t.Context(), options)
	_, planErr := deck.Plan(t.Context(), options)
	_, statusErr := deck.Status(t.Context(), options)
	_, removeErr := deck.Remove(t.Context(), options)
	for _, err := range []error{getErr, planErr, statusErr, removeErr} {
		mistakes, _ := errors.AsType[deckfile.Errors](err)
		testenv.Equal(t, errors.Is(err, deck.ErrUsage), true)
		contains(t, err, `must be a number, like its default, but was given "[hidden]"`)
		contains(t, mistakes, `but was given "[hidden]"`)
	}
}

func TestAWarningAndAPlanHideAPassword(t *testing.T) {
	t.Parallel()
	var warnings []string
	planned, err := deck.Plan(t.Context(), deck.Options{Warn: func(warning string) { warnings = append(warnings, warning) }, Location: write(t, `
decks: [{name: d, sources: [{type: file, ref: s.yaml}, {type: helm, ref: c, values: {phrase: `+password+`2}}]}]
-- s.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {Kx81mmQp40z, Kx81mmQp40z}}
-- c/Chart.yaml --
{apiVersion: v2, name: c, version: 1.0.0}
-- c/templates/s.yaml --
kind: Secret
stringData:
  a: {{ fail (print "weak: " .Values.phrase) }}
`)})
	contains(t, err, "weak: [hidden]")
	contains(t, fmt.Sprint(warnings), `the key "[hidden]" appears twice`)
	testenv.Lacks(t, fmt.Sprint(planned), password)
}
