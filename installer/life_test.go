package installer

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getdeck/deck/installer/internal/inventory"
	"github.com/getdeck/deck/internal/testenv"
)

func TestAnotherRunConverges(t *testing.T) {
	w := parallelWorld(t)
	stay := inline("stay", "", configMap("same", "a: b"), configMap("drifts", "a: b"), configMap("vanishes", ""))
	w.install(stay + inline("go", "", configMap("leaves", ""), claim, crd("Widget", "Namespaced", ""), "{apiVersion: v1, kind: Namespace, metadata: {name: NS-old}}"))
	version := w.Get("configmap/same", "{.metadata.resourceVersion}")
	w.Patch("configmap/drifts", `{"data": {"a": "changed"}}`)
	w.Delete("configmap/vanishes")

	result := w.install(stay)
	testenv.Equal(t, w.Get("configmap/same", "{.metadata.resourceVersion}")+w.Get("configmap/drifts", "{.data.a}"), version+"b")
	w.expect("configmap/vanishes", "!configmap/leaves", "persistentvolumeclaim/data", "namespace/NS-old", "customresourcedefinition/widgets.NS.test")
	testenv.Equal(t, fmt.Sprint(len(result.Deleted), len(result.Kept)), "1 3")
}

func TestAJobRunsAgainOnlyIfItChangedOrFailed(t *testing.T) {
	w := parallelWorld(t)
	deck := func(image string) string {
		return inline("jobs", "waitFor: [job/plain, job/brief]", job("name: plain", image, ""), job("name: brief", "i", "ttlSecondsAfterFinished: 0"))
	}
	finish := w.start(deck("one"))
	w.EndPodOf("brief", "Succeeded")
	w.EndPodOf("plain", "Failed")
	_, err := finish()
	contains(t, err, w.expand("Job NS/plain failed"))
	testenv.Eventually(t, "the TTL takes the Job", func() bool { return !w.Has("job/brief") })

	for _, image := range []string{"one", "two"} {
		finish = w.start(deck(image))
		w.EndPodOf("plain", "Succeeded")
		w.succeeded(finish)
		uid := w.Get("job/plain", "{.metadata.uid}")
		w.install(deck(image))
		testenv.Equal(t, w.Get("job/plain", "{.metadata.uid}"), uid)
		w.expect("!job/brief")
	}
}

func TestAnImmutableChangeNamesTheField(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", deployment("app", "")))
	w.fails(inline("a", "", strings.ReplaceAll(deployment("app", ""), "app: app", "app: other")), "Deployment NS/app exists, and its field spec.selector can't be changed")
}

func TestSkippedAndOmittedSourcesPruneNothing(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("a", "")) + inline("b", "dependsOn: a", configMap("b", "")) + inline("gone", "", configMap("gone", "")) + inline("c", "", configMap("c-old", "")))
	w.deck.Only = []string{"c"}
	w.install(inline("a", "", configMap("a-new", "")) + inline("base", "", configMap("base", "")) + inline("kind", "", crd("Widget", "Namespaced", "")) +
		inline("c", "dependsOn: base", custom("Widget", "w")))
	w.expect("configmap/base", "widget.NS.test/w", "!configmap/c-old", "configmap/a", "!configmap/a-new", "configmap/gone")

	w.deck.Only = nil
	result := w.install(inline("a", "when: false", configMap("other", "")) + inline("b", "dependsOn: a", configMap("other", "")))
	contains(t, result.Sources, `it depends on "a", which is skipped`)
	w.expect("configmap/a", "configmap/b", "!configmap/gone", "!configmap/other")
}

func TestAnotherDeckfilePrunesNothingUnasked(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("first", "")))
	w.deck.Origin = "elsewhere"
	for range 2 {
		w.install(inline("a", "", configMap("second", "")))
		w.expect("configmap/first")
	}
	_, err := w.remove()
	contains(t, err, "was installed from here")
	w.options.Confirm = func(string) bool { return true }
	w.install(inline("a", "", configMap("second", "")))
	w.expect("!configmap/first")
}

func TestRemoveSparesWhatIsNotItsAlone(t *testing.T) {
	w := parallelWorld(t)
	w.deck.Name = "other"
	w.install(inline("a", "", configMap("shared", "")))
	w.Create(configMap("found", ""))
	w.deck.Name = "d"
	w.install(inline("a", "", configMap("shared", ""), configMap("found", "a: b"), configMap("own", ""), configMap("replaced", "a: b"), claim,
		crd("Used", "Namespaced", ""), crd("Unused", "Namespaced", ""), custom("Unused", "u"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: NS-used}}", "{apiVersion: v1, kind: Namespace, metadata: {name: NS-unused}}"))
	w.In(w.Namespace + "-used").Create(w.expand(custom("Used", "theirs")))
	w.Delete("configmap/replaced")
	w.Create(configMap("replaced", "by: someone"))

	removal, err := w.remove()
	must(t, err)
	w.expect("configmap/shared", "configmap/found", "configmap/replaced", "!configmap/own", "persistentvolumeclaim/data", "namespace/NS", "namespace/NS-used", "!namespace/NS-unused",
		"customresourcedefinition/useds.NS.test", "!customresourcedefinition/unuseds.NS.test")
	contains(t, removal.Kept, "has it too", "there before deck", "it holds data", w.expand("it holds Used NS-used/theirs, which deck didn't make"))

	w.options.Confirm = func(question string) bool { return strings.Contains(question, "PersistentVolumeClaim") }
	_, err = w.remove()
	must(t, err)
	w.expect("!persistentvolumeclaim/data")
}

func TestNoClaimGoesUnasked(t *testing.T) {
	w := parallelWorld(t)
	named := func(name, more string) string { return strings.Replace(claim, "name: data", "name: "+name+more, 1) }
	ownedBy := func(version, kind, name string) string {
		return fmt.Sprintf(", ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: '%s'}]", version, kind, name, w.Get(strings.ToLower(kind)+"/"+name, "{.metadata.uid}"))
	}
	set := strings.NewReplacer("Deployment", "StatefulSet", "selector:", "serviceName: db, volumeClaimTemplates: ["+claim+"], selector:").Replace(deployment("db", ""))
	w.install(inline("a", "", configMap("owner", "")))
	w.Create(named("owned", ownedBy("v1", "ConfigMap", "owner")) + "\n---\n" + named("data-db-7", "") + "\n---\n" + named("theirs", ownedBy("v1", "Namespace", "default")))
	time.Sleep(time.Second) // creation times have whole seconds

	contains(t, w.install(inline("a", "", set)).Kept, "deleting it would delete the claim owned")
	w.Await("persistentvolumeclaim/data-db-0")
	_, err := w.remove()
	must(t, err)
	w.expect("!statefulset/db", "configmap/owner", "persistentvolumeclaim/owned", "persistentvolumeclaim/data-db-0")

	w.options.DeleteClaims = true
	_, err = w.remove()
	must(t, err)
	w.expect("!configmap/owner", "!persistentvolumeclaim/owned", "!persistentvolumeclaim/data-db-0", "persistentvolumeclaim/data-db-7")
	w.install(inline("a", "", configMap("again", "")))
	w.expect("persistentvolumeclaim/theirs")
}

func TestRemoveNamesAStuckFinalizerAndKeepsItsController(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", deployment("operator", ""), crd("Widget", "Namespaced", ""), "{apiVersion: NS.test/v1, kind: Widget, metadata: {name: w, finalizers: [x.test/cleanup]}}"))
	w.options.Timeout = 4 * shortTimeout // the deletes must get through first, on a server that other tests keep busy
	_, err := w.remove()
	contains(t, err, "waits for the finalizer x.test/cleanup")
	w.expect("deployment/operator")

	w.Patch(w.expand("widget.NS.test/w"), `{"metadata": {"finalizers": null}}`)
	w.options.Timeout = time.Minute
	_, err = w.remove()
	must(t, err)
	w.expect("!namespace/NS")
	if _, err = w.remove(); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
}

func TestASecondRunWaitsOrIsToldWhoHoldsTheDeck(t *testing.T) {
	w := parallelWorld(t)
	first := w.start(inline("a", "waitFor: cm/signal", configMap("a", "")))
	w.Await("configmap/a")
	second := w.start(inline("a", "", configMap("b", "")))
	w.awaitLog("which is working on this deck")
	w.options.Timeout = shortTimeout
	w.fails(inline("a", "", configMap("c", "")), "another deck is working on this deck: process ")
	w.expect("!configmap/b")
	w.Create(configMap("signal", ""))
	w.succeeded(first)
	w.succeeded(second)
}

func TestARunOnAnotherMachineHoldsTheDeckUntilItFallsSilent(t *testing.T) {
	w := parallelWorld(t)
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n---\n" +
		"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: " + inventory.Name("d", "") + "}, spec: {holderIdentity: process 1 on elsewhere}}"))
	began := time.Now()
	w.install(inline("a", "", configMap("a", "")))
	contains(t, w.log(), "waiting for process 1 on elsewhere")
	if waited := time.Since(began); waited < 20*time.Second {
		t.Errorf("the lease was taken after %s of silence", waited)
	}
}

func TestANewBuildOfAnImageChangesTheTemplate(t *testing.T) {
	w := parallelWorld(t)
	for _, step := range [][2]string{{"one", "1"}, {"one", "1"}, {"two", "2"}} {
		w.cluster.Images = map[string]string{"docker.io/library/i:latest": step[0]}
		w.install(inline("a", "", deployment("app", "")))
		testenv.Equal(t, w.Get("deployment/app", "{.metadata.generation} {.spec.template.spec.containers[0].imagePullPolicy}"), step[1]+" IfNotPresent")
	}
}

func TestTheInventoryHoldsMoreThanOneSecretCan(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("a", "")))
	store, err := inventory.NewStore(sharedConfig)
	must(t, err)
	large := &inventory.Inventory{Deck: "large", Namespace: w.Namespace}
	for range 2 {
		large.Entries = nil
		for range 20_000 {
			large.Entries = append(large.Entries, inventory.Entry{Kind: "ConfigMap", Name: rand.Text() + rand.Text() + rand.Text(), Hash: rand.Text()})
		}
		must(t, store.Save(t.Context(), large))
		all, _, err := store.List(t.Context(), nil)
		must(t, err)
		testenv.Equal(t, slices.ContainsFunc(all, func(got *inventory.Inventory) bool { return reflect.DeepEqual(got.Entries, large.Entries) }), true)
		testenv.Equal(t, strings.Count(w.Get("secrets", "{.items[*].metadata.name}"), "deck-large"), 2)
	}
	must(t, store.Delete(t.Context(), large))
	lacks(t, w.Get("secrets", "{.items[*].metadata.name}"), "deck-large")
}

// What a release has stored must open in every later one.
func TestAnInventoryOfFormat1StillOpens(t *testing.T) {
	w := parallelWorld(t)
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n---\n" + configMap("old", "")))
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err := zip.Write([]byte(w.expand(`{"formatVersion":1,"deck":"d","namespace":"NS","origin":"here","entries":[{"kind":"ConfigMap","namespace":"NS","name":"old","source":"a"}]}`)))
	must(t, errors.Join(err, zip.Close()))
	const name = "deck-d-4658d6ab"
	w.Create(fmt.Sprintf("{apiVersion: v1, kind: Secret, type: deck.getdeck.dev/inventory, metadata: {name: %s, labels: {deck.getdeck.dev/inventory: %[1]s}}, data: {formatVersion: MQ==, data: %s}}",
		name, base64.StdEncoding.EncodeToString(packed.Bytes())))
	testenv.Equal(t, inventory.Name("D", ""), name)
	w.install(inline("a", "", configMap("new", "")))
	w.expect("!configmap/old")
}
