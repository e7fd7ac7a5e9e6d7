package installer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/installer/internal/object"
	"github.com/getdeck/deck/internal/testenv"
)

// widgets returns a CRD whose spec has these fields.
func widgets(fields ...string) string {
	schema := "properties: {spec: {type: object, properties: {" + strings.Join(fields, ": {type: string}, ") + ": {type: string}}}}"
	return strings.Replace(crd("Widget", "Namespaced", ""), "x-kubernetes-preserve-unknown-fields: true", schema, 1)
}

// shipping returns a deck with a source for each chart, which is given as its name, version and CRD.
func shipping(charts ...[3]string) string {
	var list, files string
	for _, c := range charts {
		list += fmt.Sprintf("- {name: %s, type: helm, ref: ./%[1]s}\n", c[0])
		files += fmt.Sprintf("-- %s/Chart.yaml --\n{apiVersion: v2, name: %[1]s, version: %s}\n-- %[1]s/crds/crd.yaml --\n---\n%[3]s\n", c[0], c[1], c[2])
	}
	return list + files
}

// umbrella returns a deck with a chart whose subchart has a CRD.
func umbrella(version, crd string) string {
	return helmSource + chartFiles() + "-- c/charts/sub/Chart.yaml --\n{apiVersion: v2, name: sub, version: " + version + "}\n-- c/charts/sub/crds/crd.yaml --\n---\n" + crd + "\n"
}

func (w *world) widgetsCRD() string { return w.expand("customresourcedefinitions/widgets.NS.test") }

func (w *world) expectWidgetFields(want ...string) {
	w.t.Helper()
	got := w.Get(w.widgetsCRD(), "{.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties}")
	testenv.Equal(w.t, strings.NewReplacer(`:{"type":"string"}`, "", `"`, "").Replace(got), "{"+strings.Join(want, ",")+"}")
}

func TestAnOlderCopyOfACRDNeverReplacesANewerOne(t *testing.T) {
	newer, older := [3]string{"new", "1.0.0", widgets("a", "b")}, [3]string{"old", "2.0.0", widgets("a")}
	for name, runs := range map[string][]string{
		"below it":                {shipping(newer, older)},
		"above it":                {shipping(older, newer)},
		"once the newer has gone": {shipping(newer, older), shipping(older), shipping(older)},
		"in a later run":          {shipping(older), shipping(older, newer), shipping(older)},
		"of a manifest":           {inline("old", "", widgets("a", "b")), shipping(older)},
		"of a template":           {helmSource + "\n" + strings.TrimSpace(shipping(older)) + chartFiles(widgets("a", "b"))},
		"after a harmless step back": {
			shipping([3]string{"old", "3.0.0", widgets("a", "b")}), shipping([3]string{"old", "1.0.0", widgets("a", "b")}), shipping(older),
		},
		"of a subchart":     {umbrella("2.0.0", widgets("a", "b")), umbrella("1.0.0", widgets("a"))},
		"of the same chart": {shipping([3]string{"old", "3.0.0", widgets("a", "b")}), shipping(older)},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			for _, archive := range runs {
				w.install(archive)
			}
			w.expectWidgetFields("a", "b")
			if name != "above it" {
				contains(t, w.log(), "lacks v1.spec.b")
			}
		})
	}
}

func TestAChartUpgradesTheCRDThatItMade(t *testing.T) {
	w := parallelWorld(t)
	w.install(shipping([3]string{"c", "1.0.0", widgets("a", "b")}))
	w.install(shipping([3]string{"c", "1.1.0", widgets("a", "c")}))
	w.expectWidgetFields("a", "c")
	w.install(shipping([3]string{"c", "1.1.0", widgets("a")}))
	w.expectWidgetFields("a")

	// Helm wouldn't fail on what the server refuses to take away.
	onlyV2 := shipping([3]string{"c", "2.0.0", strings.Replace(widgets("a"), "name: v1", "name: v2", 1)})
	w.install(onlyV2)
	contains(t, w.log(), "is refused", "storedVersions")
	status, err := Status(t.Context(), w.cluster, w.plan(onlyV2), w.options)
	must(t, err)
	contains(t, status.Sources, "c ready")
	w.fails(shipping([3]string{"c", "2.0.0", strings.Replace(widgets("a"), "type: string", "type: text", 1)}), `Unsupported value: "text"`)

	// Once someone else has added to it, it is no longer the chart's alone.
	w.Patch(w.widgetsCRD(), `{"spec": {"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": `+
		`{"type": "object", "properties": {"spec": {"type": "object", "properties": {"a": {"type": "string"}, "z": {"type": "string"}}}}}}}]}}`)
	w.install(shipping([3]string{"c", "2.0.0", widgets("a", "d")}))
	w.expectWidgetFields("a", "z")
}

func TestAChartUpgradesTheCRDThatAReleasedDeckMadeForIt(t *testing.T) {
	for name, test := range map[string]struct{ chart, version, want string }{
		"a later version":    {"c", "3.0.0", "a"},
		"an earlier version": {"c", "1.0.0", "a,b"},
		"another chart":      {"other", "3.0.0", "a,b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			released := shipping([3]string{"c", "2.0.0", widgets("a", "b")})
			w.install(released)
			w.forgetOutlines(released)
			for range 2 {
				w.install(shipping([3]string{test.chart, test.version, widgets("a")}))
				w.expectWidgetFields(test.want)
			}
		})
	}
}

// forgetOutlines takes out of the inventory what the release dd28af1 didn't store.
func (w *world) forgetOutlines(archive string) {
	ctx, p := w.t.Context(), w.plan(archive)
	_, ledger, _ := w.openInventory(p)
	for _, n := range p.order.Nodes {
		ledger.SetFields(n.Key, "")
		ledger.SetShipper(n.Key, object.Shipper{}, "")
	}
	must(w.t, ledger.Flush(ctx))
}

func TestAnothersCRDIsReplacedOnlyByACopyThatLosesNothing(t *testing.T) {
	for name, create := range map[string]func(w *world){
		"made by hand": func(w *world) { w.Create(w.expand(widgets("a", "b"))) },
		"of another deck": func(w *world) {
			w.deck.Name = "other"
			w.install(inline("crd", "", widgets("a", "b")))
			w.deck.Name = "d"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			create(w)
			w.install(shipping([3]string{"c", "1.0.0", widgets("a", "c")}))
			w.expectWidgetFields("a", "b")
			w.install(shipping([3]string{"c", "1.1.0", widgets("a", "b", "c")}))
			w.expectWidgetFields("a", "b", "c")
			w.install(shipping([3]string{"c", "1.2.0", widgets("c")}))
			w.expectWidgetFields("a", "b", "c")
		})
	}
}

func TestAStrayFieldInCRDsIsAWarning(t *testing.T) {
	w := parallelWorld(t)
	stray := func(fields ...string) string {
		return strings.Replace(widgets(fields...), "type: string", "type: string, unit: bytes", 1)
	}
	w.install(shipping([3]string{"c", "1.0.0", stray("a", "b")}))
	contains(t, w.log(), "properties.a.unit")
	w.install(shipping([3]string{"c", "1.1.0", stray("a", "c")}))
	w.expectWidgetFields("a", "c")
	w.fails(only(stray("a")), "unit: field not declared")
}
