package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

func planOf(t *testing.T, input Input, sources string) *Plan {
	t.Helper()
	for i, words := range strings.Split(sources, "|") {
		input.Sources = append(input.Sources, source(fmt.Sprint("s", i), words))
	}
	p, err := New(input)
	testenv.Must(t, err)
	return p
}

func TestAnOperatorIsKnownByItsRole(t *testing.T) {
	for sources, want := range map[string]string{
		"widget | crd app":                     "",
		"widget | crd | app binding role":      "",
		"widget | crd | app binding writer":    "app",
		"widget crd | app binding writer <s0":  "",
		"widget | crd app adminBinding issuer": "app",
		"widget | crd | app adminBinding":      "",
	} {
		var names []string
		for _, operator := range planOf(t, Input{}, sources).Stages[0].ByEntry[0].Operators {
			names = append(names, operator.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", sources, got, want)
		}
	}
}

func TestARuleThatNearlyAppliesGetsAWarning(t *testing.T) {
	for kind, warns := range map[string]bool{"Widget.x.test": false, "widgets.x.test": false, "Widget.xx.test": true, "Cluster.example.com": false} {
		warnings := planOf(t, Input{Rules: []deckfile.ReadinessRule{{Kind: kind}}}, "crd widget").Warnings
		if got := fmt.Sprint(warnings); strings.Contains(got, `Did you mean "Widget.x.test"?`) != warns {
			t.Errorf("%s: got %s", kind, got)
		}
	}
}
