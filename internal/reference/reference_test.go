package reference

import "testing"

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
	} {
		if found := Find(text); found != nil {
			t.Errorf("%s is taken for deck's: %v", text, found)
		}
	}
}
