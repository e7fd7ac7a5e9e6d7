package sources

import (
	"fmt"
	"testing"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

func TestAKustomizationThatDoublesAtEachLevelEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	files := "decks: [{name: d, sources: [{name: k, type: kustomize, ref: l40, timeout: 300ms}]}]\n" +
		"-- l0/kustomization.yaml --\nconfigMapGenerator: [{name: c}]\n"
	for level := 1; level <= 40; level++ {
		files += fmt.Sprintf("-- l%d/kustomization.yaml --\nresources: [../a%[1]d, ../b%[1]d]\n", level)
		for _, side := range []string{"a", "b"} {
			files += fmt.Sprintf("-- %s%d/kustomization.yaml --\n{namePrefix: %[1]s, resources: [../l%[3]d]}\n", side, level, level-1)
		}
	}
	project, err := Open(t.Context(), testenv.Write(t, t.TempDir(), files), Options{})
	testenv.Must(t, err)
	defer project.Close()
	file, err := deckfile.Parse("deck.yaml", project.Text, deckfile.Options{})
	testenv.Must(t, err)
	_, err = project.Load(t.Context(), file.Decks[0].Sources)
	testenv.Contains(t, err, `source "k": building the kustomization`, "takes longer than the source's timeout of 300ms")
}
