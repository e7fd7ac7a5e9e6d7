package installer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/getdeck/deck/internal/testenv"
)

func TestDependentsWaitAndOthersOverlap(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(inline("dependent", "dependsOn: gate", configMap("dependent", "")) +
		inline("gate", "dependsOn: [], sleep: 1s, waitFor: {resource: cm/flag, jsonPath: '{.data.state}', value: go}", configMap("flag", "")) +
		inline("follower", "", configMap("follower", "")) + inline("free", "dependsOn: []", configMap("free", "")))
	w.Await("configmap/free")
	w.Await("configmap/flag")
	w.Patch("configmap/flag", `{"data": {"state": "soon"}}`)
	w.awaitLog(`was last seen as "soon", not "go"`)
	w.expect("!configmap/dependent", "!configmap/follower")

	opened := time.Now()
	w.Patch("configmap/flag", `{"data": {"state": "go"}}`)
	w.Await("configmap/dependent")
	if waited := time.Since(opened); waited < time.Second {
		t.Errorf("the dependent started %s into a sleep of 1s", waited)
	}
	w.succeeded(finish)
	w.expect("configmap/follower")
}

func TestListOrderDoesNotWaitForReadinessButDependsOnDoes(t *testing.T) {
	w := parallelWorld(t)
	deck := inline("app", "", deployment("app", "")) + inline("next", "", configMap("next", ""))
	result := w.install(deck)
	contains(t, result.Sources, "app applied", "Deployment "+w.Namespace+"/app isn't ready", "next ready")

	finish := w.start(deck + inline("last", "dependsOn: app", configMap("last", "")))
	w.awaitLog("app: waiting")
	w.expect("!configmap/last")
	w.Patch("pod/"+w.podOf("app"), `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	w.succeeded(finish)
}

func (w *world) podOf(app string) (name string) {
	testenv.Eventually(w.t, app+" has a pod", func() bool {
		name = w.Get("pods", `{.items[?(@.metadata.labels.app=="`+app+`")].metadata.name}`)
		return name != ""
	})
	return name
}

func TestEveryFormOfWaitFor(t *testing.T) {
	w := parallelWorld(t)
	var healthy atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			out.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	// This is how a published port behaves before anything is behind it.
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer proxy.Close()
	var listening atomic.Bool
	go func() {
		for connection, err := proxy.Accept(); err == nil; connection, err = proxy.Accept() {
			if listening.Load() {
				_, _ = connection.Write([]byte("hello"))
			}
			_ = connection.Close()
		}
	}()
	finish := w.start(fmt.Sprintf(`- type: wait
  waitFor:
  - {http: "%s"}
  - {tcp: "%s"}
  - {resource: widget.NS.test/w, condition: Stalled=False}
  - {resource: configmaps, selector: a=b}`, server.URL, proxy.Addr()))
	w.awaitLog("last answered 502")
	healthy.Store(true)
	w.awaitLog("closes them at once")
	listening.Store(true)
	w.awaitLog("is of a type that the cluster doesn't serve")
	w.Create(w.expand(crd("Widget", "Namespaced", "") + "\n---\n" + custom("Widget", "w")))
	w.awaitLog("has no Stalled condition yet")
	w.Patch(w.expand("widget.NS.test/w"), `{"status": {"conditions": [{"type": "Stalled", "status": "False"}]}}`)
	w.awaitLog("matches nothing in namespace NS")
	w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: b}}}")
	w.succeeded(finish)
}

func TestAClockStopsWhileItsSourceWaitsOnAnother(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(inline("early", "timeout: 3s", custom("Widget", "w")) + "- {type: wait, sleep: 4s}\n" + inline("late", "", crd("Widget", "Namespaced", "")))
	w.succeeded(finish)
	w.fails("- {name: alone, type: wait, timeout: 1s, waitFor: cm/never}", `source "alone" was not ready after 1s`, "waitFor cm/never doesn't exist in namespace NS")
}

func TestACancelledRunSaysSoAndBlamesNoSource(t *testing.T) {
	w := parallelWorld(t)
	var objects []string
	for i := range 500 {
		objects = append(objects, configMap(fmt.Sprint("c", i), ""))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.options.Progress = func(s SourceStatus) {
		if s.Applied > 0 {
			cancel()
		}
	}
	result, err := Install(ctx, w.cluster, w.plan(inline("many", "waitFor: cm/never", objects...)), w.options)
	testenv.Equal(t, errors.Is(err, context.Canceled), true)
	lacks(t, result.Sources, "failed")
}

func TestAKindThatAppearsAtRunTime(t *testing.T) {
	w := parallelWorld(t)
	deck := inline("a", "", custom("Global", "g"), custom("Local", "l")) + inline("b", "", configMap("unblocked", ""))
	finish := w.start(deck)
	w.Await("configmap/unblocked")
	w.Create(w.expand(crd("Global", "Cluster", "") + "\n---\n" + crd("Local", "Namespaced", "")))
	w.succeeded(finish)
	// The second run knows the scopes from the start, and must take the objects for the same ones.
	testenv.Equal(t, len(w.install(deck).Deleted), 0)
	w.expect("global.NS.test/g", "local.NS.test/l")
}

func TestAnAdvertisedReadyConditionIsWaitedFor(t *testing.T) {
	w := parallelWorld(t)
	w.options.Wait = true
	finish := w.start(inline("a", "", custom("Widget", "w"), crd("Widget", "Namespaced", `additionalPrinterColumns: [{name: R, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}]`)))
	w.awaitLog("Widget NS/w has no Ready condition yet")
	w.Patch(w.expand("widget.NS.test/w"), `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	w.succeeded(finish)
}

func TestAWriteIsTheProbeOfAFailClosedWebhook(t *testing.T) {
	w := parallelWorld(t)
	hook := w.webhook("NS.test", "widgets")
	hook.down.Store(true)
	finish := w.start(inline("all", "", custom("Widget", "a"), custom("Widget", "b"), crd("Widget", "Namespaced", ""), hook.configuration))
	w.awaitLog("waits for webhook hook.NS.test to answer")
	hook.down.Store(false)
	w.succeeded(finish)
	testenv.Equal(t, w.Get(w.expand("widgets.NS.test"), "{.items[*].metadata.labels.admitted}"), "yes yes")
}

func TestADenialIsRetriedOnlyWhileThingsLand(t *testing.T) {
	w := parallelWorld(t)
	hook := w.webhook("NS.test", "widgets")
	hook.deny = func() string {
		if w.Has("configmap/permit") {
			return ""
		}
		return "no permit"
	}
	first := inline("a", "sleep: 2s", crd("Widget", "Namespaced", ""), hook.configuration, custom("Widget", "w"))
	w.fails(first, `source "a" failed`, "Widget NS/w was refused", "no permit")
	w.install(first + inline("b", "", configMap("permit", "")))
}

func TestWhatCannotHealFailsAtOnce(t *testing.T) {
	w := parallelWorld(t)
	for object, want := range map[string]string{
		"{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}":                          `has no Deploymnet in apps/v1. Did you mean "Deployment"?`,
		"{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}":                  `Did you mean apiVersion "networking.k8s.io/v1"?`,
		"{apiVersion: networking.k8s.io/v1beta1, kind: Ingress, metadata: {name: a}}":           "It has Ingress in networking.k8s.io/v1 only",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dtaa: {}}":                      "dtaa: field not declared in schema",
		"{apiVersion: v1, kind: Service, metadata: {name: a}}":                                  "spec.ports: Required value",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 4711}}":          "Secret NS/a was refused",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: [tell-no-one]}}": "Secret NS/a was refused",
	} {
		_, err := w.start(inline("a", "", object))()
		contains(t, err, `source "a" failed`, w.expand(want))
		lacks(t, fmt.Sprint(err, w.log()), "4711", "tell-no-one")
	}
}

func TestWhatApplyRefusesIsWrittenAnotherWay(t *testing.T) {
	w := parallelWorld(t)
	twice := strings.Replace(deployment("twice", ""), "image: i", "image: i, env: [{name: A, value: '1'}, {name: A, value: '2'}]", 1)
	deck := inline("a", "", twice, "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: made-}}", configMap("big", "a: "+strings.Repeat("x", 400_000)))
	w.install(deck)
	w.install(strings.Replace(deck, "image: i", "image: j", 1))
	testenv.Equal(t, w.Get("deployment/twice", "{.spec.template.spec.containers[0].image}"), "j")
	testenv.Equal(t, strings.Count(w.Get("configmaps", "{.items[*].metadata.name}"), "made-"), 1)
}

func TestCopiesMergeAndTheLaterWins(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("a", "", configMap("c", "both: first, a: a")) + inline("b", "", configMap("c", "both: second, b: b")))
	testenv.Equal(t, w.Get("configmap/c", "{.data}"), `{"a":"a","b":"b","both":"second"}`)
	contains(t, w.log(), `different values for data.both. The later one, in source "b", wins`)
}

func TestANamespacesAdminCanInstallAndRemove(t *testing.T) {
	w := parallelWorld(t)
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, "
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n---\n{" + rbac +
		"kind: RoleBinding, metadata: {name: admin}, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: NS}]}"))
	testenv.Eventually(t, "admin has its rules", func() bool { return strings.Contains(w.Get("clusterrole/admin", "{.rules}"), "secrets") })
	w.cluster.Config = rest.CopyConfig(sharedConfig)
	w.cluster.Config.Impersonate.UserName = w.Namespace
	w.install(inline("binding", "waitFor: sa/default", "{"+rbac+"kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: default}]}") +
		inline("role", "", "{"+rbac+"kind: Role, metadata: {name: r}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}", deployment("app", "")) +
		"- {type: helm, ref: c}" + chartFiles(configMap("charted", "")))
	testenv.Equal(t, w.Get("rolebinding/b", "{.subjects[0].namespace}"), w.Namespace)
	_, err := w.remove()
	must(t, err)
	w.expect("!role/r", "!configmap/charted", "namespace/NS")
	w.fails(inline("a", "", crd("Widget", "Cluster", "")), "was refused", "forbidden")
}

func TestAUserWhoMayOnlyGetAnObjectCanWaitForIt(t *testing.T) {
	w := parallelWorld(t)
	const rbac = "---\n{apiVersion: rbac.authorization.k8s.io/v1, "
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n" + rbac + "kind: Role, metadata: {name: r}, rules: [" +
		"{apiGroups: ['', coordination.k8s.io], resources: [secrets, leases], verbs: ['*']}, {apiGroups: [''], resources: [configmaps], verbs: [get]}]}\n" +
		rbac + "kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: NS}]}"))
	w.cluster.Config = rest.CopyConfig(sharedConfig)
	w.cluster.Config.Impersonate.UserName = w.Namespace
	finish := w.start("- {type: wait, waitFor: cm/flag}")
	w.awaitLog("waitFor cm/flag doesn't exist")
	w.Create(configMap("flag", ""))
	w.succeeded(finish)
	w.fails("- {type: wait, waitFor: svc/any}", "waitFor svc/any can't be checked: you may not read services")
	status, err := Status(t.Context(), w.cluster, w.plan("- {type: wait, waitFor: svc/any}"), w.options)
	must(t, err)
	contains(t, status.Sources[0].Diagnosis, "waitFor svc/any can't be read")
}

func TestAnyShuffleReachesTheSameState(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		w := newWorld(t)
		objects := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6, 7}).Draw(r, "order")
		pool := []string{
			crd("Widget", "Namespaced", ""), custom("Widget", "w"), w.webhook("NS.test", "widgets").configuration,
			"{apiVersion: v1, kind: Namespace, metadata: {name: NS-more}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: NS-more}}",
			"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: sa, containers: [{name: c, image: i}]}}",
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa}}", configMap("c", ""),
		}
		groups := make([][]string, 3)
		for _, i := range objects {
			at := rapid.IntRange(0, 2).Draw(r, "source")
			groups[at] = append(groups[at], pool[i])
		}
		deck, chartAt := "", rapid.IntRange(0, 3).Draw(r, "chart")
		for i, group := range groups {
			if i == chartAt {
				deck += "- {type: helm, ref: c}\n"
			} else if len(group) > 0 {
				deck += inline(fmt.Sprint("s", i), "", group...)
			}
		}
		w.install(deck + chartFiles(append(groups, nil)[chartAt]...))
		w.expect("pod/p", "configmap/c")
		testenv.Equal(t, w.Get(w.expand("widget.NS.test/w"), "{.metadata.labels.admitted}"), "yes")
		testenv.Equal(t, w.In(w.Namespace+"-more").Has("configmap/far"), true)
	})
}

func TestARestartOfTheAPIServerIsRiddenOut(t *testing.T) {
	p, cluster, err := testenv.Bare("restarting")
	must(t, err)
	defer p.Delete(context.Background()) //nolint:errcheck // the test is over
	w := newWorld(t)
	w.Kube, w.cluster.Config = testenv.NewKube(t, cluster.Config, w.Namespace), cluster.Config
	finish := w.start(inline("before", "sleep: 1s", configMap("before", "")) + inline("during", "waitFor: cm/signal", configMap("during", "")) +
		"- {type: helm, ref: c, dependsOn: before}" + chartFiles(configMap("charted", "")))
	w.awaitLog("before: sleeping")
	must(t, p.Stop(t.Context()))
	w.awaitLog("for the API server")
	_, err = p.Up(t.Context())
	must(t, err)
	w.Create(configMap("signal", ""))
	w.succeeded(finish)
	w.expect("configmap/during", "configmap/charted")
}
