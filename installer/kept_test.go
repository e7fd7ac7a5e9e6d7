package installer

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// adopt gives an object an owner, as operators do to one that they find.
func (w *world) adopt(ref, ownerRef string) {
	w.t.Helper()
	owner := w.Get(w.expand(ownerRef), `"apiVersion": "{.apiVersion}", "kind": "{.kind}", "name": "{.metadata.name}", "uid": "{.metadata.uid}"`)
	w.Patch(ref, `{"metadata": {"ownerReferences": [{`+owner+`}]}}`)
}

func TestAnOwnerDoesNotMakeAClaimDecks(t *testing.T) {
	t.Parallel()
	owner := inline("a", "", configMap("db", ""))
	listed := inline("a", "", configMap("db", ""), claim)
	for reason, install := range map[string]func(w *world){
		"it was there before deck was": func(w *world) {
			w.install(owner)
			w.Create(claim)
			w.install(listed)
		},
		"something other than deck made it": func(w *world) {
			w.install(listed)
			w.Delete("persistentvolumeclaim/data")
			testenv.Eventually(w.t, "the claim has gone", func() bool { return !w.Has("persistentvolumeclaim/data") })
			w.Create(claim)
		},
		"it has helm.sh/resource-policy: keep": func(w *world) {
			marked := strings.Replace(claim, "name: data", "name: data, annotations: {helm.sh/resource-policy: keep}", 1)
			w.install(helmSource + chartFiles(configMap("db", ""), marked))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := parallelWorld(t)
			install(w)
			w.adopt("persistentvolumeclaim/data", "configmap/db")
			for range 2 {
				contains(t, w.quickRemove().Kept, "data "+reason, "db deleting it would delete the claim data")
				testenv.Equal(t, w.isAlive("persistentvolumeclaim/data"), true)
			}

			w.Patch("persistentvolumeclaim/data", `{"metadata": {"ownerReferences": null}}`)
			w.quickRemove()
			w.expect("!configmap/db")
			testenv.Equal(t, w.isAlive("persistentvolumeclaim/data"), true)
		})
	}
}

func TestAClaimThatItsOwnerMadeAnewGoesWithIt(t *testing.T) {
	w := parallelWorld(t)
	w.cluster.NoControllers = true
	w.install(inline("a", "", configMap("db", "")))
	w.createOwned(w.Kube, claim, "configmap/db")
	_, err := w.remove()
	must(t, err)
	w.Delete("persistentvolumeclaim/data")
	testenv.Eventually(t, "the claim has gone", func() bool { return !w.Has("persistentvolumeclaim/data") })
	w.createOwned(w.Kube, claim, "configmap/db")

	removal := w.quickRemove()
	contains(t, removal.Deleted, w.expand("PersistentVolumeClaim NS/data"))
	testenv.Equal(t, len(removal.Kept), 0)
}

func TestASparedClaimStaysSoAfterItHasLeftTheDeck(t *testing.T) {
	w := parallelWorld(t)
	owner := inline("a", "", configMap("db", ""))
	w.install(owner)
	w.Create(claim)
	w.install(inline("a", "", configMap("db", ""), claim))
	w.adopt("persistentvolumeclaim/data", "configmap/db")
	w.install(owner)
	contains(t, w.quickRemove().Kept, "data it was there before deck was", "It can go once that has no owner reference")
	testenv.Equal(t, w.isAlive("persistentvolumeclaim/data"), true)
}

func TestAClaimThatAnotherDeckFoundIsNotItsOwners(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("db", "")))
	w.Create(claim)
	w.adopt("persistentvolumeclaim/data", "configmap/db")
	w.deck.Name = "two"
	w.install(inline("a", "", claim))
	for _, name := range []string{"d", "two", "d"} {
		w.deck.Name = name
		w.quickRemove()
	}
	testenv.Equal(t, w.isAlive("persistentvolumeclaim/data"), true)
}

func TestWhatIsKeptDoesNotGoWithItsOwner(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("db", "")))
	w.Create(configMap("password", ""))
	w.install(inline("a", "", configMap("db", ""), configMap("password", ""), configMap("other", "")))
	w.adopt("configmap/password", "configmap/db")
	for range 2 {
		contains(t, w.quickRemove().Kept, w.expand("db deleting it would delete ConfigMap NS/password"))
		w.expect("configmap/db", "configmap/password", "!configmap/other")
	}
}

func TestWhatLeavesAChartForAPlainSourceIsStillDecks(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(configMap("main", "a: b")))
	w.install(inline("a", "", configMap("main", "a: b")))
	testenv.Equal(t, len(w.quickRemove().Kept), 0)
	w.expect("!configmap/main")
}

func TestTheLastDeckDeletesTheNamespaceThatHeldItsInventory(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", claim))
	w.deck.Name = "two"
	w.install(inline("a", "", configMap("a", "")))
	w.deck.Name = "d"
	_, err := w.remove()
	must(t, err)
	for _, name := range []string{"two", "d"} {
		w.deck.Name = name
		w.quickRemove()
	}
	testenv.Equal(t, w.isAlive("namespace/NS"), false)
}

func TestACRDStaysForAnotherDecksObject(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", crd("Tank", "Namespaced", "")))
	w.deck.Name = "two"
	w.install(inline("a", "", custom("Tank", "t")))
	w.deck.Name = "d"
	contains(t, w.quickRemove().Kept, w.expand("it holds Tank NS/t, which is another deck's"))
}
