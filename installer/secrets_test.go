package installer

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// serveLogs makes a Node whose kubelet has one log for every container.
func (w *world) serveLogs(log string) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, log) }))
	w.t.Cleanup(kubelet.Close)
	w.Create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {addresses: [{type: InternalIP, address: 127.0.0.1}], "+
		"daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}", w.Namespace, kubelet.Listener.Addr().(*net.TCPAddr).Port))
	w.t.Cleanup(func() { w.Delete("node/" + w.Namespace) })
}

func TestALogHidesTheSecretsThatTheDeckDoesNotHold(t *testing.T) {
	w := parallelWorld(t)
	w.options.Wait = true
	w.serveLogs("rabbitmq: user app can't log in with Zq7canaryXw91\n")
	w.Create(w.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}"))
	w.Create("{apiVersion: v1, kind: Secret, metadata: {name: made}, stringData: {password: Zq7canaryXw91, username: app, provider: rabbitmq}}")
	deck := inline("app", "timeout: 5s", deployment("app", "nodeName: NS, volumes: [{name: v, secret: {secretName: made}}]"))
	finish := w.start(deck)
	w.Patch("pod/"+w.podOf("app"), `{"status": {"containerStatuses": [{"name": "c", "image": "i", "imageID": "", "ready": false, "restartCount": 1,
		"state": {"terminated": {"exitCode": 1, "finishedAt": "`+time.Now().UTC().Format(time.RFC3339)+`"}}}]}}`, "status")
	const shown = "rabbitmq: user app can't log in with [hidden]"
	_, err := finish()
	contains(t, err, "| "+shown)
	lacks(t, w.log(), "Zq7canary")

	diagnosis := func() string {
		status, err := Status(t.Context(), w.cluster, w.plan(deck), w.options)
		must(t, err)
		return strings.Join(status.Sources[0].Diagnosis, "\n")
	}
	evidence := func() string {
		gathered, err := Gather(t.Context(), w.cluster, w.plan(deck))
		must(t, err)
		return fmt.Sprint(gathered.Files)
	}
	contains(t, diagnosis(), "| "+shown)
	contains(t, evidence(), shown)

	w.Delete("secret/made")
	for _, text := range []string{diagnosis(), evidence()} {
		contains(t, text, w.expand("log is left out, since it may show the values of Secret NS/made, which no longer exists"))
		lacks(t, text, "can't log in")
	}
}
