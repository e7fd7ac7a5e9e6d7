package installer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/installer/internal/explain"
	"github.com/getdeck/deck/internal/testenv"
)

// The public states are written out, so that the reference shows their values.
func TestThePublicStatesAreExplains(t *testing.T) {
	for inner, public := range map[explain.State]State{
		explain.Pending: Pending, explain.Applying: Applying, explain.Waiting: Waiting, explain.Sleeping: Sleeping,
		explain.Applied: Applied, explain.Ready: Ready, explain.Skipped: Skipped, explain.Failed: Failed,
	} {
		testenv.Equal(t, State(inner), public)
	}
}

func TestAStallIsToldFromSymptomToCause(t *testing.T) {
	w := parallelWorld(t)
	certificate := "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %s}, spec: {secretName: %[1]s-tls}}"
	hook := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{name: hook.NS.test, sideEffects: None, " +
		"admissionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: hook}, caBundle: Cg==}, rules: [{operations: [CREATE], apiGroups: [cert-manager.io], apiVersions: [v1], resources: ['*']}]}]}"
	deck := inline("operator", "timeout: 2s", fmt.Sprintf(certificate, "serving"), fmt.Sprintf(certificate, "metrics"), deployment("operator", "volumes: [{name: v, secret: {secretName: serving-tls}}]")) +
		inline("certs", "timeout: 8s", strings.ReplaceAll(crd("Certificate", "Namespaced", ""), "NS.test", "cert-manager.io"), hook, deployment("hook", ""),
			"{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443}]}}")
	finish := w.start(deck)
	pod := w.podOf("hook")
	w.Patch("pod/"+pod, `{"status": {"containerStatuses": [{"name": "c", "image": "example.test/hook:v1", "imageID": "", "ready": false, "restartCount": 0,
		"state": {"waiting": {"reason": "ErrImagePull", "message": "rpc error: failed to resolve reference \"example.test/hook:v1\": example.test/hook:v1: not found"}}}]}}`, "status")
	w.awaitLog(`can't pull "example.test/hook:v1"`)
	want := w.expand(`Deployment NS/operator waits for Secret NS/serving-tls
  which Certificate serving will produce
  which waits for webhook hook.NS.test to answer
  whose Pod NS/` + pod + ` can't pull "example.test/hook:v1": not found
  (the same holds up 2 more objects)`)
	_, err := finish()
	contains(t, err, "source \"operator\" was not ready after 2s\n  "+strings.ReplaceAll(want, "\n", "\n  "))

	status, err := Status(t.Context(), w.cluster, w.plan(deck), w.options)
	must(t, err)
	contains(t, strings.Join(status.Sources[0].Diagnosis, "\n"), want)
	w.expect("!deployment/operator")
}

func TestAPodThatCannotBeScheduledNamesTheNodeUnderPressure(t *testing.T) {
	w := parallelWorld(t)
	w.options.Wait = true
	w.Create(w.expand("{apiVersion: v1, kind: Node, metadata: {name: NS}, status: {conditions: [{type: DiskPressure, status: 'True'}]}}"))
	defer w.Delete("node/" + w.Namespace)
	finish := w.start(inline("app", "timeout: 6s", deployment("app", "")))
	w.Patch("pod/"+w.podOf("app"), `{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available. preemption: no"}]}}`, "status")
	_, err := finish()
	contains(t, err, "can't be scheduled: 0/1 nodes are available\n", w.expand("Node NS has DiskPressure"))
}

func TestLikelyCausesShowBeforeTheTimeout(t *testing.T) {
	w := parallelWorld(t)
	w.start(inline("typo", "", crd("Widget", "Namespaced", ""), custom("Wigdet", "w")) +
		inline("lost", "", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: NS-nowhere}}") +
		inline("account", "waitFor: deploy/app", deployment("app", "serviceAccountName: nobody")))
	w.awaitLog(`Did you mean "Widget"?`)
	w.awaitLog("waits for Namespace NS-nowhere, which nothing in the deck makes")
	w.awaitLog(`serviceaccount "nobody" not found`)
}

func TestStatusOfADeckThatIsNotThere(t *testing.T) {
	w := parallelWorld(t)
	deck := inline("a", "", configMap("a", ""), configMap("b", "")) + inline("b", "dependsOn: a", configMap("c", "")) + "- {type: helm, ref: c, when: false}" + chartFiles()
	states := func() (text string) {
		result, err := Status(t.Context(), w.cluster, w.plan(deck), w.options)
		must(t, err)
		for _, s := range result.Sources {
			text += fmt.Sprintln(s.Name, s.State, s.Diagnosis)
		}
		return text
	}
	contains(t, states(), "a pending", "b pending", "helm skipped")
	w.expect("!namespace/NS")
	w.install(deck)
	w.Delete("configmap/b")
	contains(t, states(), w.expand("a applying [ConfigMap NS/b isn't in the cluster]"), "b ready")
}
