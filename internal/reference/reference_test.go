package reference

import (
	"strings"
	"testing"
)

func TestWhichReferencesAreDecks(t *testing.T) {
	for text, want := range map[string]string{
		"a ${{ vars.b-c }} ${{instance}}${{ namespace }}": "a <> <><>",
		"${{ vars['a'] == '}}' ? 1 : 2 }}}":               "<>}",
		"${{ {'a': {'b': 1}}[vars.x].b }}":                "<>",
		"${{ '${{' }} vars.a }}":                          "<> vars.a }}",
		"${{ 1 + 2 }}":                                    "<>",
		"${{ broken ${{ vars.a }}":                        "${{ broken <>",
		"${{ format('${{ vars.a }}') }}":                  "${{ format('<>') }}",
	} {
		if got := Replace(text, func(Reference) string { return "<>" }); got != want {
			t.Errorf("%s: got %s", text, got)
		}
		if got := Reveal(Disguise(text)); got != text {
			t.Errorf("%s comes back as %s", text, got)
		}
	}
	for _, text := range []string{
		"${{ github.sha }}", "${{ matrix.instance }}", "${{ .Values.price }}", "${{ $labels.namespace }}", "${{ $instance }}", "${{ always() }}",
		`${{ include "namespace" . }}`, "${{ }}", "${{ ... }}", "${{ vars.a }", "${{ 'it\n", "${{ \xff }}", "${{ \\",
		`${{ "{{" }} a {{ "}}" }}`, "${{ 1.10 }}", "${{ toJSON(vars) }}",
	} {
		if found := Find(text); found != nil {
			t.Errorf("%s is taken for deck's: %v", text, found)
		}
	}
}

func BenchmarkFindAmongOpeningsThatNeverClose(b *testing.B) {
	for _, unit := range []string{`\${{`, `${{'`, `${{"'`, "${{ " + strings.Repeat("a.", 4000), `${{ vars[ `} {
		text := strings.Repeat(unit, 4<<20/len(unit))
		b.Run(unit[:4], func(b *testing.B) {
			for b.Loop() {
				Find(text)
			}
		})
	}
}
