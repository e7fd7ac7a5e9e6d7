//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// busybox returns a Deployment whose container has no probe.
func busybox(name, script string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, "+
		`spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: "busybox:1.37", command: [sh, -c, %q]}]}}}}`, name, script)
}

func TestAContainerThatDiesAtOnceNeverPasses(t *testing.T) {
	u := sharedUser(t)
	for _, life := range []string{"0", "0.25", "0.5"} {
		dir, _ := writeCase(t, "[{name: app, type: inline, timeout: 8s, content: "+busybox("app", "sleep "+life+"; echo no database; exit 3")+"}]\n")
		contains(t, u.get(dir, "-y", "--wait").Error, "was not ready after 8s", "exited with code 3")
		u.deck("remove", dir, "-y")
	}
}

func TestAWebhookWhosePacketsAreDroppedDoesntAnswer(t *testing.T) {
	if providerUnderTest != "k3d" {
		t.Skip("it reaches into a node of k3d")
	}
	u := sharedUser(t)
	rule := []string{"OUTPUT", "-p", "tcp", "--dport", "18443", "-j", "DROP"}
	u.run("docker", append([]string{"exec", "k3d-e2e-shared-server-0", "iptables", "-I"}, rule...)...)
	defer u.run("docker", append([]string{"exec", "k3d-e2e-shared-server-0", "iptables", "-D"}, rule...)...)

	const (
		service = "{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443, targetPort: 18443}]}}"
		// The caBundle is the first line of a certificate, since no call is ever made.
		webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{name: hook.NS.test, sideEffects: None, " +
			"admissionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: hook}, caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t}}]}"
	)
	dir, _ := writeCase(t, "[{name: hook, type: inline, timeout: 20s, content: ["+strings.Join([]string{busybox("hook", "sleep 3600"), service, webhook}, ", ")+"]}]\n")
	contains(t, u.get(dir, "-y", "--wait").Error, "doesn't accept connections")
	u.deck("remove", dir, "-y")
}

func TestAfterARestartOnlyNewContainersAreReady(t *testing.T) {
	u := newUser(t)
	dir := u.files("{cluster: {provider: " + providerUnderTest + ", name: e2e-restart}, decks: [{name: d, sources: [{type: inline, content: " + busybox("app", "sleep 3600") + "}]}]}")
	const starts = `{range .items[*]}{.status.containerStatuses[*].state.running.startedAt}{" "}{end}`
	testenv.Equal(t, u.get(dir, "--wait").Error, "")
	before := strings.TrimSpace(u.kube("", "default").Get("pods", starts))

	// A kill leaves the pod's status as it was, as a reboot does.
	for node := range strings.FieldsSeq(u.kube("", "").Get("nodes", "{.items[*].metadata.name}")) {
		u.run("docker", "kill", node)
	}
	testenv.Equal(t, u.get(dir, "--wait").Error, "")
	after := strings.TrimSpace(u.kube("", "default").Get("pods", starts))
	if after == "" || strings.Contains(after, before) {
		t.Errorf("the container ran since %q, and now runs since %q", before, after)
	}
}
