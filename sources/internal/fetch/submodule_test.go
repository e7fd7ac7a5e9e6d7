package fetch

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestSubmodulesShareTheSizeLimitOfTheirCheckout(t *testing.T) {
	t.Setenv("DECK_HOME", t.TempDir())
	server := testenv.Serve(t, "")
	commit := server.Commit(t, "r.git", "-- a --\n"+strings.Repeat("x", 999))
	remote := Remote{Address: server.URL + "/r.git", Name: "r.git"}
	f := &Fetcher{Warn: func(message string) { t.Error(message) }}
	defer f.Close()
	tree, err := f.Git(t.Context(), remote, "")
	testenv.Must(t, err)
	// That leaves room for one more copy of its file, without writing 2 GiB.
	testenv.Must(t, tree.limits.budget.Spend(2<<30-2500))

	submodule := func(path string) error {
		testenv.Write(t, tree.Dir, "-- "+path+"/.keep --\n")
		_, err := f.Submodule(t.Context(), tree, Submodule{Path: path, Commit: commit}, remote)
		return err
	}
	testenv.Must(t, submodule("first"))
	testenv.Contains(t, submodule("second"), "the submodules before it", "over the limit of 2048 MiB")
}
