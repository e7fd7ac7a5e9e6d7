package installer

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

// What a release has stored must open whole in every later one, and upgrading must change nothing in the cluster.
func TestWhatAReleasedDeckInstalledStaysAsItIs(t *testing.T) {
	const dir = "testdata/dd28af1"
	w := parallelWorld(t)
	w.Kube = w.In("released")
	w.deck = Deck{Name: "shop", Namespace: "released", Origin: "/srv/shop/deck.yaml"}
	secrets, err := os.ReadFile(dir + "/secrets.yaml")
	must(t, err)
	w.Create("{apiVersion: v1, kind: Namespace, metadata: {name: released}}")
	w.Create(string(secrets))

	packed, err := base64.StdEncoding.DecodeString(w.Get("secret/"+inventory.Name("shop", ""), "{.data.data}"))
	must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	stored, err := io.ReadAll(unpacked)
	must(t, err)
	before := w.inventory()
	read, err := json.Marshal(before)
	must(t, err)
	testenv.Equal(t, string(read)+"\n", string(stored))

	// An object whose hash is the same is sent the same, so no pod restarts.
	result, err := Install(t.Context(), w.cluster, w.planAt(dir), w.options)
	must(t, err)
	testenv.Equal(t, hashes(w.inventory()), hashes(before))
	testenv.Equal(t, w.revisions(), "deployed")
	testenv.Equal(t, len(result.Deleted)+len(result.Kept), 0)

	removal, err := w.remove()
	must(t, err)
	contains(t, removal.Deleted, "ConfigMap released/settings", "Deployment released/app", "ConfigMap released/web")
	testenv.Equal(t, w.revisions(), "")
}

func (w *world) inventory() *inventory.Inventory {
	store, err := inventory.NewStore(w.cluster.Config)
	must(w.t, err)
	all, _, err := store.List(w.t.Context(), nil)
	must(w.t, err)
	return all[slices.IndexFunc(all, func(i *inventory.Inventory) bool { return i.Namespace == w.Namespace })]
}

func hashes(stored *inventory.Inventory) (text string) {
	for _, entry := range stored.Entries {
		text += fmt.Sprintln(entry.Key(), entry.Source, entry.Release, entry.Found, entry.Hash)
	}
	return text
}
