package installer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// asIncluded returns a deck of its own whose sources all come from one that it includes.
func (w *world) asIncluded(name, archive string) *Plan {
	deck := w.plan(archive).deck
	deck.Name = name
	for i := range deck.Sources {
		deck.Sources[i].Included.Namespace = w.Namespace
	}
	p, err := NewPlan(deck)
	must(w.t, err)
	return p
}

func (w *world) installIncluded(name, archive string) {
	_, err := Install(w.t.Context(), w.cluster, w.asIncluded(name, archive), w.options)
	must(w.t, err)
}

func TestDecksThatIncludeOnePlatformRunItsJobOnceAndHearOfEachOthersChanges(t *testing.T) {
	w := parallelWorld(t)
	platform := func(size string) string {
		return inline("a", "", configMap("settings", "size: "+size), job("name: setup", "i", "ttlSecondsAfterFinished: 1000"))
	}
	w.installIncluded("shop", platform("small"))
	w.EndPodOf("setup", "Succeeded")
	w.options.Wait = true
	w.installIncluded("shop", platform("small"))
	w.Delete("jobs.batch/setup") // as its TTL would

	w.installIncluded("search", platform("small"))
	w.expect("!jobs.batch/setup")
	lacks(t, w.log(), "differently")
	w.installIncluded("search", platform("big"))
	contains(t, w.log(), w.expand(`deck shop in namespace NS has installed source "a" differently`))
}

func TestOnlyADeckWithAnotherVersionIsNamedAsOne(t *testing.T) {
	w := parallelWorld(t)
	platform := func(size string) string {
		return inline("a", "", configMap("settings", "size: "+size), deployment("web", "volumes: [{name: v, configMap: {name: settings}}]"))
	}
	w.installIncluded("pay", platform("small"))
	w.installIncluded("search", platform("small"))
	w.installIncluded("shop", platform("big"))

	d, err := w.diffOf(w.asIncluded("pay", platform("small")))
	must(t, err)
	change := w.expectChanges(d, "update ConfigMap settings", "restart Deployment web")["settings"]
	testenv.Equal(t, fmt.Sprint(change.Drift, len(change.SharedWith), change.DiffersIn), w.expand("false 2 [shop in namespace NS]"))

	// Each deck has now written the workload with other stamps.
	w.installIncluded("shop", platform("small"))
	w.Patch("configmaps/settings", `{"data": {"size": "by hand"}}`)
	before := w.log()
	d, err = w.diffOf(w.asIncluded("pay", platform("small")))
	must(t, err)
	testenv.Equal(t, w.expectChanges(d, "update ConfigMap settings", "restart Deployment web")["settings"].Drift, true)
	w.installIncluded("pay", platform("small"))
	lacks(t, strings.TrimPrefix(w.log(), before), "differently")
}

func TestASharedCRDLosesAFieldOnlyWhenNoDeckHasIt(t *testing.T) {
	w := parallelWorld(t)
	platform := func(fields string) string {
		return inline("a", "", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.test},
  spec: {group: NS.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {`+fields+`}}}}]}}`)
	}
	narrow, wide := platform("size: {type: string}"), platform("size: {type: string}, tier: {type: string}")
	hasTier := func() bool { return strings.Contains(w.Get(w.widgetsCRD(), "{.spec.versions}"), "tier") }
	w.installIncluded("pay", narrow)
	d, err := w.diffOf(w.asIncluded("pay", wide))
	must(t, err)
	testenv.Equal(t, fmt.Sprint(len(d.Changes), d.Changes[0].Drift), "1 false")

	w.installIncluded("shop", wide)
	w.installIncluded("pay", narrow)
	testenv.Equal(t, hasTier(), true)
	contains(t, w.log(), w.expand(`the copy in source "a" lacks v1.tier, and deck shop in namespace NS has another`))
	d, err = w.diffOf(w.asIncluded("pay", narrow))
	must(t, err)
	w.expectChanges(d)

	w.installIncluded("pay", wide)
	w.installIncluded("pay", narrow)
	w.installIncluded("pay", wide)
	w.installIncluded("shop", narrow)
	testenv.Equal(t, hasTier(), true)
	w.installIncluded("pay", narrow)
	testenv.Equal(t, hasTier(), false)
}
