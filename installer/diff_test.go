package installer

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/getdeck/deck/internal/testenv"
)

// diffOf fails the test if a request could have written anything.
func (w *world) diffOf(p *Plan) (*Difference, error) {
	cluster := w.cluster
	cluster.Config = rest.CopyConfig(cluster.Config)
	cluster.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != "All" {
				w.t.Errorf("the diff has sent %s %s", r.Method, r.URL)
			}
			return next.RoundTrip(r)
		})
	})
	return Diff(w.t.Context(), cluster, p, w.options)
}

func (w *world) diff(archive string) *Difference {
	w.t.Helper()
	d, err := w.diffOf(w.plan(archive))
	must(w.t, err)
	return d
}

// expectChanges takes one line for each change, in order, and returns the changes by name.
func (w *world) expectChanges(d *Difference, want ...string) map[string]Change {
	w.t.Helper()
	var got []string
	byName := map[string]Change{}
	for _, c := range d.Changes {
		got = append(got, strings.TrimSpace(fmt.Sprint(c.Action, " ", c.Kind, " ", c.Name, " ", c.Hook)))
		byName[c.Name] = c
	}
	for _, r := range d.Releases {
		got = append(got, r.Action+" "+r.Name)
	}
	testenv.Equal(w.t, strings.Join(got, "; "), w.expand(strings.Join(want, "; ")))
	return byName
}

// edits returns the lines that a unified diff takes out and puts in.
func edits(c Change) string {
	var lines []string
	for line := range strings.Lines(c.Diff) {
		if strings.ContainsAny(line[:1], "+-") && !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "+++") {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return strings.Join(lines, "; ")
}

func TestADiffNeedsNeitherTheNamespaceNorTheCRDOfAnObject(t *testing.T) {
	w := parallelWorld(t)
	strict := func(fields string) string {
		return strings.Replace(crd("Tank", "Namespaced", ""), "x-kubernetes-preserve-unknown-fields: true", "properties: {"+fields+"}", 1)
	}
	tank := func(fields string) string { return strings.Replace(custom("Tank", "one"), "}}", "}, "+fields+"}", 1) }
	const chart = "- {name: c, type: helm, ref: c}"
	files := chartFiles(`{{ if .Capabilities.APIVersions.Has "NS.test/v1/Tank" }}` + custom("Tank", "two") + "{{ end }}")
	first := inline("a", "", tank("a: 1"), strict("a: {type: integer}")) + chart + files
	w.expectChanges(w.diff(first), "create Namespace NS", "create CustomResourceDefinition tanks.NS.test", "create Tank one", "create Tank two", "install c")
	w.install(first)

	second := inline("a", "", tank("a: 1, b: 2"), strict("a: {type: integer}, b: {type: integer}")) + chart + files
	one := w.expectChanges(w.diff(second), "update CustomResourceDefinition tanks.NS.test", "update Tank one")["one"]
	testenv.Equal(t, edits(one)+" | "+one.Problem+" | "+one.Unchecked, "+b: 2 |  | its CRD is part of this change")
}

func TestADiffGoesOnWhileAWebhookIsDown(t *testing.T) {
	w := parallelWorld(t)
	hook := w.webhook("apps", "deployments")
	deck := func(image string) string {
		web := strings.Replace(deployment("web", ""), "image: i", "image: "+image+", env: [{name: A, value: ''}], resources: {requests: {cpu: 0.5}}", 1)
		return inline("hook", "", strings.Replace(hook.configuration, "[CREATE]", "[CREATE, UPDATE]", 1)) + inline("app", "", web)
	}
	w.install(deck("one"))
	w.Patch("deployments.apps/web", `{"metadata": {"annotations": {"by": "hand"}}}`)
	hook.down.Store(true)
	w.expectChanges(w.diff(deck("one")))
	web := w.expectChanges(w.diff(deck("two")), "update Deployment web")["web"]
	testenv.Equal(t, edits(web), "- image: one; + image: two")
	testenv.Equal(t, web.Problem+web.Unchecked, w.expand("the webhook hook.NS.test doesn't answer"))
}

func TestADiffFlagsWhatTheServerWouldRefuse(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", deployment("web", ""), job("name: once", "one", "")))
	changes := w.expectChanges(w.diff(inline("a", "",
		strings.ReplaceAll(deployment("web", ""), "app: web", "app: other"), job("name: once", "two", ""), deployment("typo", "dnsPolicee: Default"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: lost, namespace: NS-nowhere}}",
	)), "update Deployment web", "replace Job once", "create Deployment typo", "create ConfigMap lost")
	contains(t, changes["web"].Problem, "its field spec.selector can't be changed")
	contains(t, changes["typo"].Problem, "dnsPolicee")
	contains(t, changes["lost"].Problem, "which nothing in the deck makes")
	testenv.Equal(t, fmt.Sprint(changes["once"].Runs, changes["once"].Problem, " ", edits(changes["once"])), "true - - image: one; + - image: two")
}

func TestADiffShowsDriftAndNoSecret(t *testing.T) {
	w := parallelWorld(t)
	deck := func(pin, password string) string {
		return inline("a", "", configMap("edited", "a: b"), configMap("deleted", "a: b"), configMap("copy", "url: 'db://"+password+"'"),
			"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {same: kept, pin: '"+pin+"', other: "+password+"}}",
			deployment("web", "volumes: [{name: v, secret: {secretName: s}}]"))
	}
	w.install(deck("17", "oldZ81kq7Lp2x"))
	w.Patch("configmaps/edited", `{"data": {"a": "by hand", "added": "by hand"}}`)
	w.Delete("configmaps/deleted")
	d := w.diff(deck("42", "newQ44mv9Rt6y"))
	changes := w.expectChanges(d, "update ConfigMap edited", "create ConfigMap deleted", "update ConfigMap copy", "update Secret s", "restart Deployment web")
	testenv.Equal(t, edits(changes["edited"]), "- a: by hand; + a: b")
	testenv.Equal(t, fmt.Sprint(changes["edited"].Drift, changes["deleted"].Drift, changes["s"].Drift, changes["web"].RollsOut), "true true false true")
	testenv.Equal(t, edits(changes["s"]), "- other: '[hidden] (old)'; - pin: '[hidden] (old)'; + other: '[hidden] (new)'; + pin: '[hidden] (new)'")
	lacks(t, fmt.Sprint(d), "oldZ81", "newQ44", "b2xkWjgx", "bmV3UTQ0", "MTc=", "NDI=", "a2VwdA==")
}

func TestADiffOfAReleaseHasItsHooksAndNoRandomNoise(t *testing.T) {
	w := parallelWorld(t)
	hook := func(name, events string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {helm.sh/hook: '%s'}}}", name, events)
	}
	files := chartFiles(configMap("random", "a: {{ randAlpha 9 }}"), hook("before", "pre-install,pre-upgrade"), hook("last", "pre-delete"),
		"{{ if .Values.more }}"+claim+"\n---\n"+configMap("more", "")+"{{ end }}")
	w.install("- {name: c, type: helm, ref: c, values: {more: true}}" + files)
	w.expectChanges(w.diff("- {name: c, type: helm, ref: c, values: {more: true}}" + files))

	less := w.diff("- {name: c, type: helm, ref: c}" + files)
	w.expectChanges(less, "replace ConfigMap before pre-upgrade", "update ConfigMap random", "delete ConfigMap more", "upgrade c")
	contains(t, less.Kept, "PersistentVolumeClaim", "may hold data")
	w.expectChanges(w.diff("- {type: wait, sleep: 1ms}"),
		"create ConfigMap last pre-delete", "delete ConfigMap before", "delete ConfigMap random", "delete ConfigMap more", "uninstall c")

	// A chart that can't be rendered says nothing of what it would keep.
	d, err := w.diffOf(w.plan(inline("a", "", configMap("new", "")) + "- {name: c, type: helm, ref: c}" + chartFiles(`{{ fail "no" }}`)))
	contains(t, err, `source "c" is left out`)
	w.expectChanges(d, "create ConfigMap new")
}

func TestAPatchedChartIsARealRelease(t *testing.T) {
	w := parallelWorld(t)
	files := chartFiles(configMap("a", "key: chart"), configMap("b", ""), "{{ if .Release.IsUpgrade }}"+configMap("later", "")+"{{ end }}")
	deck := func(patches string) string {
		return "- {name: c, type: helm, ref: c, patches: [" + patches + "]}" + files
	}
	const patches = "{patch: {kind: ConfigMap, metadata: {name: a}, data: {key: patched}}}, {target: {name: b|later}, patch: {$patch: delete}}"
	w.install(deck(patches))
	w.install(deck(patches))
	w.expect("secrets/sh.helm.release.v1.c.v1", "!secrets/sh.helm.release.v1.c.v2", "!configmaps/b")
	testenv.Equal(t, w.Get("configmaps/a", "{.data.key} {.metadata.annotations.meta\\.helm\\.sh/release-name}"), "patched c")

	w.install(deck("{target: {name: later}, patch: {data: {key: patched}}}"))
	w.expect("secrets/sh.helm.release.v1.c.v2", "configmaps/b")
	testenv.Equal(t, w.Get("configmaps/a", "{.data.key}")+w.Get("configmaps/later", "{.data.key}"), "chartpatched")
}

func TestAPatchOfAChartThatNeedsAClusterIsCheckedThere(t *testing.T) {
	w := parallelWorld(t)
	files := chartFiles(`{{ if not (lookup "v1" "Namespace" "" "default") }}{{ fail "no cluster" }}{{ end }}` + configMap("a", ""))
	w.fails("- {name: c, type: helm, ref: c, patches: [{target: {name: b}, patch: {data: {a: b}}}]}"+files, "this patch matches nothing")
	w.expect("!configmaps/a")
}

func TestAPatchChangesWhatKindOfHookAnObjectIs(t *testing.T) {
	w := parallelWorld(t)
	hook := func(name string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {helm.sh/hook: pre-install}}}"
	}
	event := func(name, value string) string {
		return fmt.Sprintf("{target: {name: %s}, patch: {metadata: {annotations: {helm.sh/hook: %s}}}}, ", name, value)
	}
	w.expectChanges(w.diff("- {name: c, type: helm, ref: c, patches: ["+event("a", "post-delete")+event("b", "null")+event("c", "post-install")+"]}"+chartFiles(hook("a"), hook("b"), configMap("c", ""))),
		"create Namespace NS", "create ConfigMap b", "create ConfigMap c post-install", "install c")
}
