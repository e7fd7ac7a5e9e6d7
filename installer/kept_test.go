package installer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// adoptClaim gives the claim an owner, as operators do to one that they find.
func (w *world) adoptClaim(ownerRef string) {
	w.t.Helper()
	owner := w.Get(w.expand(ownerRef), `"apiVersion": "{.apiVersion}", "kind": "{.kind}", "name": "{.metadata.name}", "uid": "{.metadata.uid}"`)
	w.Patch("persistentvolumeclaim/data", `{"metadata": {"ownerReferences": [{`+owner+`}]}}`)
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
			w.adoptClaim("configmap/db")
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

const (
	tankRole      = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator}, rules: [{apiGroups: [NS.test], resources: [tanks], verbs: [update]}]}"
	finalizedTank = "{apiVersion: NS.test/v1, kind: Tank, metadata: {name: t, finalizers: [x.test/drain]}}"
)

// finalizeTank plays an operator that lets the Tank go, if its Deployment is still there by then.
func (w *world) finalizeTank() {
	w.t.Helper()
	tank := w.expand("tank.NS.test/t")
	testenv.Eventually(w.t, "the Tank is being deleted", func() bool { return !w.isAlive(tank) })
	w.expect("deployment/operator", "role/operator")
	w.Patch(tank, `{"metadata": {"finalizers": null}}`)
}

func TestAnObjectThatStaysKeepsTheOperatorOfItsFinalizer(t *testing.T) {
	t.Parallel()
	definition := inline("crds", "", crd("Tank", "Namespaced", ""))
	app := inline("app", "", finalizedTank, deployment("app", ""))
	for name, archive := range map[string]string{
		"with its CRD": inline("r", "", crd("Tank", "Namespaced", ""), deployment("operator", ""), strings.Replace(tankRole, "NS.test", "'*'", 1)) + app,
		"apart":        definition + inline("r", "", deployment("operator", ""), tankRole) + app,
		"in a chart":   definition + app + helmSource + chartFiles(deployment("operator", ""), tankRole),
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.cluster.NoControllers = true
			w.install(archive)
			w.createOwned(w.Kube, claim, "tank.NS.test/t")

			removal, err := w.remove()
			must(t, err)
			contains(t, removal.Kept, w.expand(`source "r" the finalizer of Tank NS/t needs it`))
			w.expect("!deployment/app", "deployment/operator", "role/operator", "tank.NS.test/t")
			if name == "in a chart" {
				testenv.Equal(t, w.Get("secret/sh.helm.release.v1.r.v1", "{.metadata.labels.status}"), "deployed")
			}

			w.options.DeleteClaims = true
			removed := make(chan error, 1)
			go func() {
				_, err := w.remove()
				removed <- err
			}()
			w.finalizeTank()
			must(t, <-removed)
			w.expect("!deployment/operator", "!secret/sh.helm.release.v1.r.v1", "!customresourcedefinition/tanks.NS.test")
		})
	}
}

func TestPruningKeepsAnOperatorOnlyForAFinalizer(t *testing.T) {
	t.Parallel()
	for tank, needed := range map[string]bool{finalizedTank: true, custom("Tank", "t"): false} {
		t.Run(fmt.Sprint("needed: ", needed), func(t *testing.T) {
			w := parallelWorld(t)
			w.install(inline("r", "", crd("Tank", "Namespaced", ""), deployment("operator", ""), tankRole) + inline("app", "", tank))
			w.createOwned(w.Kube, claim, "tank.NS.test/t")

			kept := w.install(inline("other", "", configMap("other", ""))).Kept
			testenv.Equal(t, slices.ContainsFunc(kept, func(k Kept) bool { return k.Object == `source "r"` }), needed)
			testenv.Equal(t, w.Has("deployment/operator"), needed)
		})
	}
}
