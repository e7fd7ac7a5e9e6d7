package installer

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

const badService = "{apiVersion: v1, kind: Service, metadata: {name: s}}"

// quickRemove removes the deck with its data, and doesn't wait for namespaces.
func (w *world) quickRemove() Removal {
	w.t.Helper()
	cluster, options := w.cluster, w.options
	cluster.NoControllers = true
	options.DeleteClaims = true
	removal, err := Remove(w.t.Context(), cluster, w.deck, options)
	must(w.t, err)
	return removal
}

func TestWhatDeckOnlyPlannedOrOnceHadIsNotItsOwn(t *testing.T) {
	t.Parallel()
	for _, writtenOver := range []bool{false, true} {
		t.Run(fmt.Sprint("written over: ", writtenOver), func(t *testing.T) {
			w := parallelWorld(t)
			first := inline("first", "", configMap("anew", ""), configMap("own", ""))
			planned := inline("later", "dependsOn: gate", configMap("empty", ""), configMap("full", "a: b")) +
				inline("far", "dependsOn: gate, namespace: NS-far", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}")
			w.fails(first+inline("gate", "dependsOn: first", badService)+planned, "was refused")
			w.Delete("configmap/anew")
			w.Create(w.expand(strings.Join([]string{
				configMap("anew", ""), configMap("empty", ""), configMap("full", "a: c"), "{apiVersion: v1, kind: Namespace, metadata: {name: NS-far}}",
			}, "\n---\n")))
			if writtenOver {
				w.install(first + inline("gate", "", configMap("gate", "")) + planned)
			}
			w.quickRemove()
			w.expect("configmap/anew", "configmap/empty", "configmap/full", "!configmap/own")
			testenv.Equal(t, w.isAlive("namespace/NS-far"), true)
		})
	}
}

func TestWhatAnotherMakesDuringARunIsNotDecks(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(inline("a", "waitFor: cm/signal", configMap("a", "")) + inline("b", "", configMap("raced", "deck: x")))
	w.Await("configmap/a")
	w.Create(configMap("raced", "theirs: x") + "\n---\n" + configMap("signal", ""))
	w.succeeded(finish)
	contains(t, w.quickRemove().Kept, "raced it was there before deck was")
	w.expect("configmap/raced", "!configmap/a")
}

func TestWhatAKilledRunMadeInPlaceOfAFoundObjectIsDecks(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("a", "")))
	w.Create(configMap("found", ""))
	deck := inline("a", "", configMap("found", ""))
	w.install(deck)
	w.Delete("configmap/found")
	w.killInstallAt("/configmaps/found", deck)
	contains(t, w.quickRemove().Deleted, w.expand("ConfigMap NS/found"))
}

func TestAReleaseThatAnotherInstalledAnewIsNotDecks(t *testing.T) {
	w := parallelWorld(t)
	w.install(helmSource + chartFiles(configMap("main", "")))
	// These labels are what a revision from plain Helm lacks.
	w.Patch("secret/sh.helm.release.v1.r.v1", `{"metadata": {"labels": {"deck.getdeck.dev/chart-digest-v1": null, "deck.getdeck.dev/action": null}}}`)
	contains(t, w.quickRemove().Kept, w.expand("Helm release NS/r something other than deck made it"))
	w.expect("configmap/main")
}

// createOwned makes an object that another owns.
func (w *world) createOwned(in *testenv.Kube, manifest, ownerRef string) {
	w.t.Helper()
	owner := in.Get(w.expand(ownerRef), "apiVersion: {.apiVersion}, kind: {.kind}, name: {.metadata.name}, uid: '{.metadata.uid}'")
	in.Create(w.expand(strings.Replace(manifest, "metadata: {", "metadata: {ownerReferences: [{"+owner+"}], ", 1)))
}

func TestAClaimKeepsItsOwnersAtAnyDepth(t *testing.T) {
	w := parallelWorld(t)
	w.cluster.NoControllers = true
	role := "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}"
	w.install(inline("a", "", role, configMap("db", ""), configMap("scratch", ""), crd("Tank", "Cluster", "")))
	far := w.In(w.Namespace + "-far")
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS-far}}\n---\n" + crd("Link", "Cluster", "")))
	named := func(name string) string { return strings.Replace(claim, "name: data", "name: "+name, 1) }

	// Through a kind that deck doesn't know, into a namespace that it doesn't use.
	w.createOwned(far, custom("Link", "l"), "clusterrole/NS")
	w.createOwned(far, configMap("between", ""), "link.NS.test/l")
	w.createOwned(far, named("deep"), "configmap/between")
	// Through an object that would go with its CRD.
	w.createOwned(far, custom("Tank", "t"), "namespace/default")
	w.createOwned(far, named("tanked"), "tank.NS.test/t")
	// Two levels up, and a pod's ephemeral volume, which isn't data.
	w.createOwned(w.Kube, configMap("set", ""), "configmap/db")
	w.createOwned(w.Kube, named("near"), "configmap/set")
	w.Await("serviceaccount/default")
	w.createOwned(w.Kube, "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}", "configmap/scratch")
	w.Create(strings.Replace(claim, "name: data", "name: p-tmp, ownerReferences: [{apiVersion: v1, kind: Pod, name: p, controller: true, uid: '"+w.Get("pod/p", "{.metadata.uid}")+"'}]", 1))

	contains(t, w.install(inline("a", "", configMap("other", ""))).Kept, "would delete the claim deep", "would delete the claim near")
	w.expect("clusterrole/NS", "configmap/db", "!configmap/scratch")
	_, err := w.remove()
	must(t, err)
	w.expect("clusterrole/NS", "configmap/db", "!configmap/other")

	contains(t, w.quickRemove().Kept, w.expand("it holds Tank t, on which PersistentVolumeClaim NS-far/tanked depends"))
	w.expect("!clusterrole/NS", "!configmap/db", "!persistentvolumeclaim/near", "customresourcedefinition/tanks.NS.test")
	testenv.Equal(t, fmt.Sprint(far.Has("persistentvolumeclaim/deep"), far.Has("persistentvolumeclaim/tanked")), "false true")
}

func TestAReleasesClaimThatWasKeptGoesWithALaterYes(t *testing.T) {
	w := parallelWorld(t)
	backup := strings.Replace(claim, "name: data", "name: backup, annotations: {helm.sh/hook: pre-delete}", 1)
	w.install(helmSource + chartFiles(claim, backup))
	_, err := w.remove()
	must(t, err)
	w.expect("persistentvolumeclaim/data", "persistentvolumeclaim/backup")
	w.quickRemove()
	w.expect("!persistentvolumeclaim/data", "!persistentvolumeclaim/backup")
}

func TestAHooksClaimOutlivesAnUpgrade(t *testing.T) {
	w := parallelWorld(t)
	files := chartFiles(strings.Replace(claim, "name: data", "name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", 1))
	w.install(helmSource + files)
	uid := w.Get("persistentvolumeclaim/data", "{.metadata.uid}")
	w.install("- {name: r, type: helm, ref: c, values: {a: b}}" + files)
	testenv.Equal(t, w.Get("persistentvolumeclaim/data", "{.metadata.uid}"), uid)
}

func TestADeleteHookThatFailedRunsAgain(t *testing.T) {
	w := parallelWorld(t)
	w.cluster.NoControllers = true
	deck := helmSource + chartFiles(configMap("main", ""), hookJob("before", "pre-delete"), hookJob("after", "post-delete"))
	w.install(deck)
	remove := func(outcomes ...[2]string) error {
		done := make(chan error)
		go func() { _, err := w.remove(); done <- err }()
		for _, outcome := range outcomes {
			w.EndPodOf(outcome[0], outcome[1])
		}
		return <-done
	}
	contains(t, remove([2]string{"before", "Failed"}), "a pre-delete hook", "--no-hooks")
	w.expect("configmap/main")
	w.install(deck)
	testenv.Equal(t, w.revisions(), "deployed")

	contains(t, remove([2]string{"before", "Succeeded"}, [2]string{"after", "Failed"}), "a post-delete hook")
	w.expect("!configmap/main")
	before := w.Get("job/before", "{.metadata.uid}")
	contains(t, remove([2]string{"after", "Failed"}), "a post-delete hook")
	testenv.Equal(t, w.Get("job/before", "{.metadata.uid}"), before)

	w.options.NoHooks = true
	must(t, remove())
	w.expect("!job/before", "!job/after")
	testenv.Equal(t, w.isAlive("namespace/NS"), false)
}

func TestRemoveSparesWhatAnotherDeckHasJustInstalled(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("shared", ""), deployment("first", "")))
	other := newWorld(t)
	other.deck = Deck{Name: "other", Namespace: w.Namespace, Origin: "here"}
	p := other.plan(inline("a", "", configMap("shared", "")))
	installOther := sync.OnceValue(func() error {
		_, err := Install(t.Context(), other.cluster, p, other.options)
		return err
	})
	w.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodDelete {
			if err := installOther(); err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(request)
	})
	contains(t, w.quickRemove().Kept, "shared deck other in namespace")
	w.expect("configmap/shared", "!deployment/first")
}

// A damaged inventory holds back every deck of its cluster, so this test isn't parallel.
func TestADamagedInventoryStopsOnlyItsDeckAndAllDeletion(t *testing.T) {
	damaged, w := newWorld(t), newWorld(t)
	secret := "secret/" + inventory.Name("d", "")
	damaged.install(inline("a", "", configMap("a", "")))
	w.install(inline("a", "", configMap("old", "")) + helmSource + chartFiles(configMap("main", "")))
	for _, step := range [][2]string{{`"data": "AAAA"`, "kubectl delete secret -n NS -l "}, {`"formatVersion": "Mg=="`, "Upgrade deck"}} {
		damaged.Patch(secret, `{"data": {`+step[0]+`}}`)
		damaged.fails(inline("a", "", configMap("a", "")), step[1])
		contains(t, w.install(inline("a", "", configMap("new", ""))).Kept, "old a deck whose inventory can't be read", "/r a deck whose")
		_, err := w.remove()
		contains(t, err, "nothing was removed", damaged.expand(step[1]))
		w.expect("configmap/old", "configmap/main", "configmap/new")
	}
	damaged.Delete(secret)
	damaged.install(inline("a", "", configMap("a", "")))
	w.install(inline("a", "", configMap("new", "")))
	w.expect("!configmap/old", "!configmap/main")
}
