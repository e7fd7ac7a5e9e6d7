package installer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/testenv"
)

// pendingPods returns the names of the pods with an app label that are waiting for a kubelet.
func (w *world) pendingPods(app string) (names []string) {
	for line := range strings.Lines(w.Get("pods", `{range .items[*]}{.metadata.labels.app} {.status.phase} {.metadata.name}{"\n"}{end}`)) {
		if name, pending := strings.CutPrefix(strings.TrimSpace(line), app+" Pending "); pending {
			names = append(names, name)
		}
	}
	return names
}

// startPod does the kubelet's part for the next new pod of an app, and returns its name.
func (w *world) startPod(app string, ready bool) string {
	w.t.Helper()
	testenv.Eventually(w.t, app+" has a new pod", func() bool { return len(w.pendingPods(app)) > 0 })
	name := w.pendingPods(app)[0]
	w.setPod(name, ready)
	return name
}

// setPod has a clock that is ahead, so that its container counts as new however slowly the test runs.
func (w *world) setPod(name string, ready bool) {
	w.t.Helper()
	condition := map[bool]string{true: "True", false: "False"}[ready]
	w.Patch("pod/"+name, fmt.Sprintf(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}],
		"containerStatuses": [{"name": "c", "ready": %t, "image": "i", "imageID": "", "restartCount": 0, "state": {"running": {"startedAt": %[2]q}}}]}}`,
		condition, time.Now().Add(time.Minute).UTC().Format(time.RFC3339), ready), "status")
}

// ownedBy returns a manifest with an owner reference.
func (w *world) ownedBy(owner, manifest string) string {
	owner = w.expand(owner)
	reference := w.Get(owner, "apiVersion: {.apiVersion}, kind: {.kind}, name: {.metadata.name}, uid: '{.metadata.uid}'")
	return strings.Replace(w.expand(manifest), "metadata: {", "metadata: {ownerReferences: [{"+reference+"}], ", 1)
}

func (w *world) status(archive string) string {
	w.t.Helper()
	result, err := Status(w.t.Context(), w.cluster, w.plan(archive), w.options)
	must(w.t, err)
	var lines []string
	for _, s := range result.Sources {
		lines = append(lines, fmt.Sprintf("%s: %s, %s", s.Name, s.State, s.Detail))
		lines = append(lines, s.Diagnosis...)
	}
	return strings.Join(lines, "\n")
}

const withStatus = "subresources: {status: {}}"

func TestACustomObjectWaitsForTheWorkloadsThatItOwns(t *testing.T) {
	w := parallelWorld(t)
	db := inline("db", "", crd("Tank", "Namespaced", withStatus), crd("Part", "Namespaced", ""), custom("Tank", "one"))
	w.install(db)
	w.Create(w.ownedBy("tank.NS.test/one", custom("Part", "part")))
	w.Create(w.ownedBy("part.NS.test/part", deployment("server", "")))
	w.Create(w.ownedBy("tank.NS.test/one", job("name: backup", "i", "")))
	w.Patch(w.expand("tank.NS.test/one"), `{"status": {"phase": "Running"}}`, "status")

	finish := w.start(db + inline("app", "dependsOn: db", configMap("app", "")))
	w.awaitLog("db: waiting, Tank NS/one owns Deployment NS/server, which isn't ready")
	w.expect("!configmap/app")
	w.startPod("server", true)
	w.succeeded(finish)
	w.expect("configmap/app")
}

func TestAStallNamesTheImageOfAnOwnedPod(t *testing.T) {
	w := parallelWorld(t)
	db := inline("db", "", crd("Tank", "Cluster", withStatus), custom("Tank", "one"))
	w.install(db)
	w.Create(w.ownedBy("tank.NS.test/one", deployment("server", "")))
	w.Patch(w.expand("tank.NS.test/one"), `{"status": {"phase": "Creating"}}`, "status")
	w.Patch("pod/"+w.startPod("server", false), `{"status": {"containerStatuses": [{"name": "c", "ready": false, "image": "example.test/db:bad", "imageID": "",
		"restartCount": 0, "state": {"waiting": {"reason": "ErrImagePull", "message": "no such image"}}}]}}`, "status")
	got := w.status(db)
	contains(t, got, w.expand("and owns Deployment NS/server, which isn't ready"))
	contains(t, got, `can't pull "example.test/db:bad"`)
}

func TestTheDeckfilesRuleDecidesAlone(t *testing.T) {
	w := parallelWorld(t)
	w.deck.Readiness = []deckfile.ReadinessRule{{
		Kind: w.expand("Tank.NS.test"), Ready: "self.status.level > 2", Failed: "self.status.level < 0", Message: `"level " + string(self.status.level)`,
		Secrets: []string{`self.metadata.name + "-key"`},
	}}
	db := inline("db", "", crd("Tank", "Namespaced", withStatus), custom("Tank", "one"))
	finish := w.start(db + inline("next", "dependsOn: db", configMap("next", "")) +
		inline("app", "dependsOn: []", deployment("app", "volumes: [{name: v, secret: {secretName: one-key}}]")))
	w.awaitLog("Deployment NS/app waits for Secret NS/one-key, which Tank one will produce")
	w.Await(w.expand("tank.NS.test/one"))
	w.Create(w.ownedBy("tank.NS.test/one", deployment("never-ready", "")))
	w.Create("{apiVersion: v1, kind: Secret, metadata: {name: one-key}}")
	w.Patch(w.expand("tank.NS.test/one"), `{"status": {"level": 1}}`, "status")
	w.awaitLog("level 1")
	w.expect("!configmap/next")
	w.Patch(w.expand("tank.NS.test/one"), `{"status": {"level": 3}}`, "status")
	w.succeeded(finish)

	w.Patch(w.expand("tank.NS.test/one"), `{"status": {"level": -1}}`, "status")
	w.options.Wait = true
	w.fails(db, `source "db" failed`, "level -1")
}

func TestTheGeneralRuleSaysWhatItSawAndHowToGiveARule(t *testing.T) {
	w := parallelWorld(t)
	db := inline("db", "", crd("Tank", "Namespaced", withStatus), custom("Tank", "one"))
	w.install(db)
	w.Patch(w.expand("tank.NS.test/one"), `{"status": {"phase": "Provisioning"}}`, "status")
	w.options.Wait = true
	w.options.Timeout = shortTimeout
	w.fails(db, "Provisioning", "readiness: [{kind: Tank.NS.test")
}

func TestWaitForAnExpression(t *testing.T) {
	w := parallelWorld(t)
	finish := w.start(inline("tank", `waitFor: {resource: configmap/tank, expression: "int(self.data.level) > 2"}`, configMap("tank", "")))
	w.awaitLog("isn't true yet: there is no field data")
	w.Patch("configmap/tank", `{"data": {"level": "3"}}`)
	w.succeeded(finish)
}

func TestWhatARunRequiresMustStillBeReadyAtItsEnd(t *testing.T) {
	for name, more := range map[string]string{
		"wait": "", "pods": "waitFor: {resource: pods, selector: app=web}", "available": "waitFor: {resource: deployment/web, condition: Available}",
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.options.Wait = more == ""
			// The second source holds the run open, so that the test needn't be quick.
			finish := w.start(inline("web", more, deployment("web", "")) + inline("next", "waitFor: configmap/go", configMap("next", "")))
			pod := w.startPod("web", true)
			w.awaitLog("web: ready")
			w.setPod(pod, false)
			w.awaitAgain("web: ready", "isn't ready")
			w.Create(configMap("go", ""))
			w.awaitLog("next: ready")
			w.awaitAgain("web: ready", "web: waiting")
			w.setPod(pod, true)
			w.succeeded(finish)
			// A waitFor may hold a moment before the Deployment is seen to be ready, and the source then ends as applied.
			if w.options.Wait {
				w.awaitAgain("next: ready", "web: ready")
			}
		})
	}
}

func TestAWaitForOnSomeoneElsesWorkloadMustStillHoldAtTheEnd(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("first", "", configMap("first", "")))
	w.Create(deployment("theirs", ""))
	finish := w.start("- {name: theirs, type: wait, waitFor: deployment/theirs}\n" + inline("next", "waitFor: configmap/go", configMap("next", "")))
	w.awaitLog("waitFor deployment/theirs isn't ready")
	pod := w.startPod("theirs", true)
	w.awaitLog("theirs: ready")
	w.setPod(pod, false)
	w.Create(configMap("go", ""))
	w.awaitAgain("theirs: ready", "theirs: waiting")
	w.setPod(pod, true)
	w.succeeded(finish)
}

// awaitAgain waits until the run has said something after something else.
func (w *world) awaitAgain(after, text string) {
	w.t.Helper()
	testenv.Eventually(w.t, "the run says "+text+" after "+after, func() bool {
		_, rest, _ := strings.Cut(w.log(), after)
		return strings.Contains(rest, text)
	})
}

func TestAStatusFromBeforeARestartCountsForNothing(t *testing.T) {
	w := parallelWorld(t)
	web := inline("web", "", deployment("web", "nodeName: NS"))
	w.Create(w.expand("{apiVersion: v1, kind: Node, metadata: {name: NS}}"))
	w.options.Wait = true
	finish := w.start(web)
	w.startPod("web", true)
	w.succeeded(finish)

	w.cluster.NodeStarts = map[string]time.Time{w.Namespace: time.Now().Add(time.Hour)}
	contains(t, w.status(web), w.expand("web: waiting, Deployment NS/web hasn't come up since its node was restarted"))
	w.cluster.NodeStarts[w.Namespace] = time.Now().Add(-time.Hour)
	contains(t, w.status(web), "web: ready")
}

func TestOldPodsDontMeetAWaitFor(t *testing.T) {
	for name, entry := range map[string]string{"pods": "{resource: pods, selector: app=web}", "available": "{resource: deployment/web, condition: Available}"} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			finish := w.start(inline("web", "waitFor: "+entry, deployment("web", "")))
			w.startPod("web", true)
			w.succeeded(finish)
			w.options.Timeout = 2 * time.Second
			w.fails(inline("web", "waitFor: "+entry, deployment("web", "hostname: broken")), `source "web" was not ready after 2s`)
		})
	}
}

func database(image string) string {
	return "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, selector: {matchLabels: {app: db}}, " +
		"template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: " + image + "}]}}}}"
}

func TestACorrectedStatefulSetGetsANewPod(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("db", "", database("broken")))
	w.startPod("db", false)
	finish := w.start(inline("db", "waitFor: pod/db-0", database("mended")))
	w.startPod("db", true)
	w.succeeded(finish)
	contains(t, w.Get("pod/db-0", "{.spec.containers[0].image}"), "mended")
	contains(t, w.log(), w.expand("Pod NS/db-0 isn't ready and is of an earlier revision of StatefulSet NS/db, so it is replaced"))
}

func TestAJobThatItsTTLTookUnseenCountsOnlyIfItSucceeded(t *testing.T) {
	for _, phase := range []string{"Succeeded", "Failed"} {
		t.Run(phase, func(t *testing.T) {
			w := parallelWorld(t)
			migrate := inline("migrate", "", job("name: migrate", "i", "ttlSecondsAfterFinished: 0"))
			w.install(migrate)
			w.EndPodOf("migrate", phase)
			testenv.Eventually(t, "the Job is gone", func() bool { return !w.Has("job/migrate") })
			if phase == "Failed" {
				contains(t, w.status(migrate), "isn't in the cluster")
				w.install(migrate)
				w.expect("job/migrate")
				contains(t, w.log(), "is gone and wasn't seen to succeed, so it runs again")
				return
			}
			testenv.Eventually(t, "the status says so", func() bool { return strings.Contains(w.status(migrate), "migrate: ready") })
			w.install(migrate)
			w.expect("!job/migrate")
		})
	}
}

func TestALaterSourceLooksAtTheClusterAgain(t *testing.T) {
	w := parallelWorld(t)
	var objects []string
	for i := range 8 {
		objects = append(objects, configMap(fmt.Sprint("c", i), "a: b"))
	}
	w.install(inline("later", "", objects...))
	finish := w.start("- {name: first, type: wait, waitFor: configmap/go}\n" + inline("later", "", objects...))
	w.awaitLog("first: waiting")
	for i := 0; i < 8; i += 2 {
		w.Delete(fmt.Sprint("configmap/c", i))
		w.Patch(fmt.Sprint("configmap/c", i+1), `{"data": {"a": "drifted"}}`)
	}
	w.Create(configMap("go", ""))
	w.succeeded(finish)
	for i := range 8 {
		if got := w.Get(fmt.Sprint("configmap/c", i), "{.data.a}"); got != "b" {
			t.Errorf("c%d has %q", i, got)
		}
	}
}

func service(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [{port: 80}], %s}}", name, spec)
}

func TestAServiceThatSelectsNoPodGetsAWarning(t *testing.T) {
	w := parallelWorld(t)
	w.install(inline("web", "", deployment("web", ""), service("right", "selector: {app: web}"), service("typo", "selector: {app: wbe}"), service("manual", "")))
	contains(t, w.log(), w.expand("Service NS/typo selects no pod (app=wbe)"))
	lacks(t, w.log(), "right selects")
	lacks(t, w.log(), "manual selects")
}

func TestALoadBalancerWaitsForItsAddress(t *testing.T) {
	w := parallelWorld(t)
	taken := strings.Replace(service("lb", "type: LoadBalancer"), "name: lb", "name: lb, finalizers: [service.kubernetes.io/load-balancer-cleanup]", 1)
	finish := w.start(inline("lb", "", taken) + inline("next", "dependsOn: lb", configMap("next", "")))
	w.awaitLog("lb: waiting, Service NS/lb has no address yet")
	w.Patch("service/lb", `{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}`, "status")
	w.succeeded(finish)
}

func TestAWebhookDoesntHoldUpTheSourceThatItsBackendDependsOn(t *testing.T) {
	w := parallelWorld(t)
	hook := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{name: hook.NS.test, " +
		"sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore, clientConfig: {service: {namespace: NS, name: mesh}}}]}"
	archive := inline("base", "timeout: 3s", hook) + inline("mesh", "dependsOn: base", deployment("mesh", ""), service("mesh", "selector: {app: mesh}"))
	w.install(archive)
	w.expect("deployment/mesh")

	// The run as a whole still isn't ready without it.
	w.startPod("mesh", true)
	w.options.Wait = true
	w.fails(archive, `source "base" was not ready after 3s`, "ValidatingWebhookConfiguration NS has no")
}
