//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"text/template"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/getdeck/deck/internal/testenv"
)

var serial atomic.Int64

// writeCase writes a case into a folder, for a new namespace. A case is a txtar archive that begins with its sources.
func writeCase(t *testing.T, text string) (dir, namespace string) {
	namespace = fmt.Sprint("case", serial.Add(1))
	parts, err := template.New("").Delims("[[", "]]").Funcs(template.FuncMap{"list": func(words ...string) []string { return words }}).ParseFiles("testdata/parts.tmpl")
	must(t, err)
	_, err = parts.Parse("decks:\n- name: d\n  namespace: NS\n  sources: " + text)
	must(t, err)
	var archive strings.Builder
	must(t, parts.Execute(&archive, nil))
	return testenv.Write(t, t.TempDir(), strings.ReplaceAll(archive.String(), "NS", namespace)), namespace
}

// asNamespaceAdmin returns a user who may do nothing outside one namespace.
func asNamespaceAdmin(admin *user, kube *testenv.Kube) *user {
	kube.Create("{apiVersion: v1, kind: Namespace, metadata: {name: " + kube.Namespace + "}}\n---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, " +
		"metadata: {name: admin}, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: tenant}]}")
	config, err := clientcmd.LoadFromFile(admin.kubeconfig)
	must(admin.t, err)
	for _, credentials := range config.AuthInfos {
		credentials.Impersonate = "tenant"
	}
	u := newUser(admin.t)
	must(u.t, clientcmd.WriteToFile(*config, u.kubeconfig))
	return u
}

func TestOperatorStacksComeUpWithNoHints(t *testing.T) {
	sharedUser(t)
	paths, _ := filepath.Glob("testdata/cases/*.txtar")
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			must(t, err)
			dir, namespace := writeCase(t, string(text))
			u := sharedUser(t)
			kube := u.kube("", namespace)
			if _, err := os.Stat(filepath.Join(dir, "as-namespace-admin")); err == nil {
				u = asNamespaceAdmin(u, kube)
			}
			u.deck("get", dir, "-y", "--wait", "-T", "150")

			want, err := os.ReadFile(filepath.Join(dir, "want"))
			must(t, err)
			for line := range strings.Lines(string(want)) {
				question, answer, _ := strings.Cut(strings.TrimSpace(line), " = ")
				ref, path, _ := strings.Cut(question, " ")
				testenv.Equal(t, kube.Get(ref, path), answer)
			}
			// Each of these would be a pod that was made too soon.
			lacks(t, kube.Get("events", `{range .items[*]}{.reason}: {.message}{"\n"}{end}`), `not found`, "FailedCreate")
			lacks(t, u.deck("remove", dir, "-y", "-T", "150"), "Kept")
		})
	}
}

// Without a probe, a container is ready for the moment between its start and its crash, and deck status may see that.
const neverReady = "readinessProbe: {tcpSocket: {port: 1}}, "

func TestStallsExplainThemselves(t *testing.T) {
	sharedUser(t)
	pod := func(container string) string {
		return "spec: {restartPolicy: Never, containers: [{name: c, " + container + "}]}"
	}
	deployment := func(container string) string {
		return "[{name: app, type: inline, timeout: 25s, content: {apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}}, " +
			"template: {metadata: {labels: {a: b}}, " + strings.Replace(pod(container), "Never", "Always", 1) + "}}}}]\n"
	}
	const crashes = neverReady + `image: "busybox:1.37", command: [sh, -c, "echo no database; exit 3"]`
	job := "{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {%s}}, spec: {backoffLimit: 0, template: {" + pod(crashes) + "}}}"
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"pull":     {deployment(`image: "localhost:1/app:v1"`), []string{"was not ready after 25s", `can't pull "localhost:1/app:v1"`}},
		"bad name": {deployment(`image: "NOT A NAME"`), []string{`source "app" failed`, `can't pull "NOT A NAME"`}},
		"crash":    {deployment(crashes), []string{"exited with code 3", "| no database"}},
		"schedule": {deployment(`image: "busybox:1.37", resources: {requests: {cpu: 1000}}`), []string{"can't be scheduled", "Insufficient cpu"}},
		"job":      {"[{type: inline, content: " + fmt.Sprintf(job, "") + "}]\n", []string{`source "inline" failed`, "/j failed", "| no database"}},
		"hook": {
			"[{type: helm, ref: c}]\n-- c/Chart.yaml --\n{apiVersion: v2, name: c, version: 1.0.0}\n-- c/templates/a.yaml --\n" +
				fmt.Sprintf(job, "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed"), []string{"hook Job", "| no database"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, _ := writeCase(t, test.text)
			u := sharedUser(t)
			contains(t, u.get(dir, "-y", "--wait").Error, test.want...)
			contains(t, u.deck("status", dir), test.want[len(test.want)-1])
			u.deck("remove", dir, "-y")
		})
	}
}

func TestAReportReplaysWithTheSameDiagnosis(t *testing.T) {
	server := testenv.Serve(t, "")
	server.Commit(t, "env.git", "-- secret.yaml --\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: correct-horse}}\n")
	server.Publish(t, "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0}\n-- templates/a.yaml --\n{apiVersion: v1, kind: Pod, metadata: {name: app}, "+
		`spec: {restartPolicy: Never, containers: [{name: c, `+neverReady+`image: "busybox:1.37", envFrom: [{secretRef: {name: db}}], command: [sh, -c, 'echo "bad password $password"; exit 1']}]}}`)
	reporter := newUser(t)
	dir := reporter.files("{cluster: {name: e2e-report}, decks: [{name: d, sources: [{type: file, ref: '" + server.URL + "/env.git', path: secret.yaml}, {type: helm, ref: '" + server.URL + "/charts', chart: app}]}]}")
	first := reporter.get(dir, "--wait")
	contains(t, first.Error, "Pod default/app failed", "| bad password [hidden]")

	report := filepath.Join(t.TempDir(), "report.tgz")
	reporter.deck("report", dir, "--file", report)
	content := reporter.run("tar", "-xzvOf", report)
	contains(t, content, "report/logs/default/app/c.log", "report/events.txt", "Pod default/app failed", "Kubernetes v1.")
	lacks(t, content, "correct-horse")
	reporter.deck("remove", "--cluster", dir)
	reporter.deck("report", dir, "--file", report)
	contains(t, reporter.run("tar", "-xzOf", report, "report.md"), "Pod default/app failed", "doesn't exist")

	server.Close()
	maintainer := newUser(t)
	maintainer.environment = append(maintainer.environment, "HOME="+t.TempDir())
	replayed := maintainer.get(maintainer.owning(report))
	testenv.Equal(t, replayed.Error, first.Error)
	testenv.Equal(t, replayed.Replay.Reproduced, true)
}
