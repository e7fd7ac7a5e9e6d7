package installer

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

const upgradedSource = "- {name: r, type: helm, ref: c, values: {a: b}}"

func claimNamed(name string) string { return strings.Replace(claim, "name: data", "name: "+name, 1) }

func (w *world) uid(ref string) string { return w.Get(ref, "{.metadata.uid}") }

func (w *world) ownersOf(ref string) string { return w.Get(ref, "{.metadata.ownerReferences[*].name}") }

// awaitPod returns the one pod of the world.
func (w *world) awaitPod() (ref string) {
	testenv.Eventually(w.t, "there is a pod", func() bool { return w.Get("pods", "{.items[*].metadata.name}") != "" })
	return "pod/" + w.Get("pods", "{.items[0].metadata.name}")
}

func TestAHooksPolicySparesTheOwnerOfAClaim(t *testing.T) {
	w := parallelWorld(t)
	w.cluster.NoControllers = true
	const events = "helm.sh/hook: 'pre-install,pre-upgrade,pre-delete'"
	files := chartFiles(hookMap("db", events), hookMap("free", events))
	w.install(helmSource + files)
	w.createOwned(w.Kube, configMap("between", ""), "configmap/db")
	w.createOwned(w.Kube, claim, "configmap/between")
	owner, free := w.uid("configmap/db"), w.uid("configmap/free")

	w.install(upgradedSource + files)
	testenv.Equal(t, w.uid("configmap/db"), owner)
	lacks(t, w.uid("configmap/free"), free)

	removal, err := w.remove()
	must(t, err)
	testenv.Equal(t, w.uid("configmap/db"), owner)
	contains(t, removal.Kept, "db deleting it would delete the claim data")
	lacks(t, removal.Deleted, "/db")
	w.quickRemove()
	w.expect("!configmap/db", "!persistentvolumeclaim/data")
}

func TestAJobThatRunsAgainLeavesItsClaims(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", job("name: j", "one", "")))
	pod := w.awaitPod()
	w.createOwned(w.Kube, claimNamed("direct"), "job/j")
	w.createOwned(w.Kube, claimNamed("pods"), pod)
	w.createOwned(w.Kube, configMap("between", ""), "job/j")
	w.createOwned(w.Kube, claimNamed("deep"), "configmap/between")

	w.install(inline("a", "", job("name: j", "two", "")))
	testenv.Eventually(t, "the old pod has gone", func() bool { return !w.Has(pod) })
	for ref, owners := range map[string]string{
		"persistentvolumeclaim/direct": "", "persistentvolumeclaim/pods": "", "configmap/between": "", "persistentvolumeclaim/deep": "between",
	} {
		testenv.Equal(t, w.isAlive(ref), true)
		testenv.Equal(t, w.ownersOf(ref), owners)
	}
}

func TestAJobThatRunsAgainLeavesClaimsThatCannotBeListed(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", job("name: j", "one", "")))
	w.createOwned(w.Kube, claim, "job/j")
	pod := w.awaitPod()
	var lists atomic.Int64
	w.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/persistentvolumeclaims") {
			lists.Add(1)
			request = request.Clone(request.Context())
			request.Header.Set("Impersonate-User", "nobody")
		}
		return next.RoundTrip(request)
	})
	w.install(inline("a", "", job("name: j", "two", "")))
	testenv.Eventually(t, "the old pod has gone", func() bool { return !w.Has(pod) })
	testenv.Equal(t, w.isAlive("persistentvolumeclaim/data"), true)
	testenv.Equal(t, w.ownersOf("persistentvolumeclaim/data"), "")
	testenv.Equal(t, lists.Load(), 1)
}

func TestAHooksPolicySparesWhatAnotherDeckHas(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("shared", "a: b")))
	w.deck.Name = "other"
	const policy = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'"
	w.install(helmSource + chartFiles(hookMap("shared", policy), hookMap("own", policy)))
	testenv.Equal(t, w.Get("configmap/shared", "{.data.a}"), "b")
	w.expect("!configmap/own")
	contains(t, w.log(), "shared is kept despite its hook's delete policy: deck d in")
}

func TestAReleaseWarnsOnceOfWhatItTakesOver(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("moved", "")))
	w.Create(strings.Join([]string{configMap("one", ""), configMap("two", ""), configMap("hook", "")}, "\n---\n"))
	files := chartFiles(configMap("moved", ""), configMap("one", ""), configMap("two", ""), hookMap("hook", "helm.sh/hook: 'pre-install,pre-upgrade'"))
	w.install(helmSource + files)
	contains(t, w.log(), w.expand("deck remove will delete it: ConfigMap NS/one"), "/two.", w.expand("as with helm: ConfigMap NS/hook."))
	w.install(upgradedSource + files)
	testenv.Equal(t, strings.Count(w.log(), "what deck didn't make"), 2)
}
