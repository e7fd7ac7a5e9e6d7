//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// shopWithABug serves /data, where the file orders is missing. Its second chart test passes only with that file.
const shopWithABug = `vars: {port: null}
cluster: {name: e2e-checks, nativeConfig: {ports: [{port: "127.0.0.1:${{ vars.port }}:80", nodeFilters: [loadbalancer]}]}}
decks:
- name: shop
  sources: [{name: web, type: helm, ref: web}]
  checks:
  - {name: home page, http: "http://shop.localhost:${{ vars.port }}/", timeout: 1m}
  - {name: orders, exec: service/web, command: [sh, -c, 'echo "logging in with $password"; test -s /data/orders']}
-- web/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- web/templates/web.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - name: c
        image: busybox:1.37
        envFrom: [{secretRef: {name: db}}]
        command: [sh, -c, "mkdir /data; echo home >/data/index.html; echo 1 >/data/misspelt; echo serving; httpd -f -p 80 -h /data"]
        readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: correct-horse}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
  spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
-- web/templates/tests.yaml --
{{ range list "index.html" "orders" }}
---
apiVersion: v1
kind: Pod
metadata: {name: "has-{{ . }}", annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded}}
spec: {restartPolicy: Never, containers: [{name: c, image: "busybox:1.37", command: [timeout, "20", wget, -O-, "http://web/{{ . }}"]}]}
{{ end }}
`

func TestAReportIsReproducedUntilItIsFixed(t *testing.T) {
	author, port := newUser(t), fmt.Sprint("port=", freePort(t))
	dir := author.owning(testenv.Write(t, t.TempDir(), shopWithABug), "--var", port)
	report, folder := filepath.Join(t.TempDir(), "bug.tgz"), t.TempDir()
	author.deck("get", dir, "--var", port)
	// The pod is still starting, which the report mustn't take for the bug.
	contains(t, author.deck("report", dir, "--file", report), `It records the failure of check "orders", check "web: has-orders".`)
	out, _, err := author.try(binary("deck"), "test", dir)
	testenv.Equal(t, fmt.Sprint(err), "exit status 1")
	contains(t, out, "passed   home page", "failed   orders", "exit code 1: logging in with [hidden]", "passed   web: has-index.html", "failed   web: has-orders", "404 Not Found")
	kube := author.kube("", "default")
	testenv.Equal(t, fmt.Sprint(kube.Has("pod/has-index.html"), kube.Has("pod/has-orders")), "false true")

	content := author.run("tar", "-xzOf", report)
	contains(t, content, "\nserving\n")
	lacks(t, content, "correct-horse")
	author.deck("remove", dir)
	testenv.Equal(t, kube.Has("pod/has-orders"), false)
	author.deck("remove", "--cluster", dir)

	maintainer := newUser(t)
	maintainer.deck("get", maintainer.owning(report))
	out, _, _ = maintainer.try(binary("deck"), "test", report)
	contains(t, out, "passed   home page", `The report is reproduced: check "orders" fails here too; check "web: has-orders" fails here too.`)

	maintainer.run("tar", "-xzf", report, "-C", folder)
	template := filepath.Join(folder, "sources/1-web/chart/templates/web.yaml")
	text, err := os.ReadFile(template)
	must(t, err)
	must(t, os.WriteFile(template, []byte(strings.Replace(string(text), "misspelt", "orders", 1)), 0o600))
	maintainer.deck("get", folder)
	contains(t, maintainer.deck("test", folder), `The report is not reproduced: check "orders" passes here; check "web: has-orders" passes here.`)
}
