package installer

import (
	"slices"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

const (
	tankRole    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator}, rules: [{apiGroups: [NS.test], resources: [tanks], verbs: [update]}]}"
	tankBinding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: operator}, " +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}, subjects: [{kind: ServiceAccount, name: operator}]}"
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
		"behind a binding": definition + inline("rbac", "", tankRole, tankBinding) +
			inline("r", "", deployment("operator", "serviceAccountName: operator")) + app,
		"in a chart": definition + app + helmSource + chartFiles(deployment("operator", ""), tankRole),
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

func TestPruningKeepsAnOperatorOnlyWhileAFinalizerNeedsIt(t *testing.T) {
	t.Parallel()
	operator := func(source, name, role string) string {
		return inline(source, "", crd("Tank", "Namespaced", ""), deployment(name, ""), role)
	}
	other := inline("other", "", configMap("other", ""))
	for name, c := range map[string]struct {
		role, tank, next string
		needed           bool
	}{
		"a finalizer":           {tankRole, finalizedTank, other, true},
		"a role for all groups": {strings.Replace(tankRole, "NS.test", "'*'", 1), finalizedTank, other, true},
		"no finalizer":          {tankRole, custom("Tank", "t"), other, false},
		"a successor":           {tankRole, finalizedTank, operator("new", "successor", tankRole), false},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.install(operator("r", "operator", c.role) + inline("app", "", c.tank))
			w.createOwned(w.Kube, claim, "tank.NS.test/t")

			kept := w.install(c.next).Kept
			testenv.Equal(t, slices.ContainsFunc(kept, func(k Kept) bool { return k.Object == `source "r"` }), c.needed)
			testenv.Equal(t, w.Has("deployment/operator"), c.needed)
		})
	}
}

func TestAFinalizerBetweenAnObjectAndItsClaimKeepsItsOperator(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("r", "", crd("Tank", "Namespaced", ""), deployment("operator", ""), tankRole) + inline("app", "", configMap("db", "")))
	w.createOwned(w.Kube, finalizedTank, "configmap/db")
	w.createOwned(w.Kube, claim, "tank.NS.test/t")
	_, err := w.remove()
	must(t, err)
	w.expect("deployment/operator")
}
