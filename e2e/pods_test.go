//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/getdeck/deck/internal/testenv"
)

func TestForwardsOutliveTheirPods(t *testing.T) {
	forwards := "PORT1}, {resource: deploy/web, port: 8080, local: PORT2}, {resource: svc/web, port: 81, local: PORT3}"
	p := newProject(t, strings.NewReplacer("SYNC", "", "PORT1}", forwards).Replace(webProject)+web(1, ""))
	p.deck("get", p.dir, "--wait")

	taken, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", p.ports[1]))
	must(t, err)
	_, complaint, _ := p.try(binary("deck"), "forward", p.dir)
	contains(t, complaint, p.expand("deployment/web isn't forwarded: the local port PORT2 is taken"))
	must(t, taken.Close())

	forward := p.start("forward", p.dir)
	forward.await("no TCP port 81", p.expand("localhost:PORT1 -> service/web:80"))
	for _, port := range p.ports[:2] {
		awaitPage(t, fmt.Sprint("http://localhost:", port), "first")
	}
	addresses, err := net.InterfaceAddrs()
	must(t, err)
	for _, address := range addresses {
		// Where the port is held on all addresses, it can't be bound on one of the others.
		if ip := address.(*net.IPNet).IP; ip.To4() != nil && !ip.IsLoopback() {
			beside, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: p.ports[0]})
			if err != nil && strings.Contains(err.Error(), "in use") {
				t.Errorf("the forward holds %s", ip)
			} else if err == nil {
				must(t, beside.Close())
			}
		}
	}

	p.write("app/www/index.html", "second")
	p.deck("get", p.dir)
	for _, port := range p.ports[:2] {
		awaitPage(t, fmt.Sprint("http://localhost:", port), "second")
	}
	forward.interrupt()
}

func talker(kind, metadata, command string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {%s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: "busybox:1.37", command: [sh, -c, %[3]q], envFrom: [{secretRef: {name: login, optional: true}}]}]}}}}
`, kind, metadata, command)
}

func TestLogsFollowNewPodsAndHideSecrets(t *testing.T) {
	p := newProject(t, `
sources:
- {name: app, type: file, ref: app.yaml}
- {name: settings, type: inline, content: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}
-- app.yaml --
`+talker("Deployment", "name: app", "echo $HOSTNAME knows $PHRASE; sleep 3600"))
	p.Create(p.expand("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {PHRASE: Zq8vLw2RtY7k}}"))
	p.deck("get", p.dir, "--wait")
	first := p.pods("Deployment")[0]
	follow := p.start("logs", "--follow", p.dir)
	follow.await(first + " | " + first + " knows [hidden]")

	// One is as an operator would make it for an object of the deck, and the other is a stranger's.
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: settings, uid: %q}]", p.Get("configmap/settings", "{.metadata.uid}"))
	p.Create(talker("ReplicaSet", "name: stranger", "echo a stranger; sleep 3600"))
	p.Create(talker("DaemonSet", "name: operated, "+owner, "echo last words; exit 3"))
	follow.await("| last words", "exited with status 3", "| last words")
	p.Delete("pod/" + first)
	follow.await("knows [hidden]")
	follow.interrupt()
	lacks(t, follow, "Zq8v", "a stranger")
	testenv.Equal(t, strings.Count(follow.String(), "knows"), 2)

	only := p.deck("logs", p.dir, "--only", "settings")
	contains(t, only, "last words")
	lacks(t, only, "knows")
	contains(t, p.deck("logs", p.dir, "-o", "json"), `"workload": "app"`, `knows [hidden]"`)
	testenv.Eventually(t, "--since leaves the line out", func() bool { return !strings.Contains(p.deck("logs", p.dir, "--since", "1s"), "knows") })
}

func TestDevOnATerminalKeepsACrashInView(t *testing.T) {
	p := newProject(t, strings.Replace(webProject, "SYNC", "", 1)+web(1, `command: [sh, -c, "cat /www/index.html; grep -q first /www/index.html && exec sleep 3600"]`))
	dev := &process{t: t, command: p.command(context.Background(), binary("deck"), "dev", p.dir)}
	dev.command.Env = append(dev.command.Env, "TERM=xterm", "NO_COLOR=")
	terminal, err := pty.StartWithSize(dev.command, &pty.Winsize{Cols: 100, Rows: 30})
	must(t, err)
	defer terminal.Close()
	t.Cleanup(dev.kill)
	go io.Copy(dev, terminal) //nolint:errcheck // it ends with the terminal

	dev.await("\x1b[36mweb-", "|\x1b[0m first", "web\x1b[32m  ready", p.expand("Forward  localhost:PORT1 -> service/web:80"), "Ready. Watching")
	p.write("app/www/index.html", "my last words\n")
	dev.await("exited with status 1\x1b[0m\r\n  my last words")
	p.write("app/www/index.html", "first again\n")
	dev.await("first again", "Ready. Watching")
	dev.interrupt()
}
