//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/internal/testenv"
)

// project is a folder with a Deckfile for a namespace of its own in the shared cluster.
type project struct {
	*user
	*testenv.Kube
	dir string
	// ports holds what PORT1, PORT2 and so on stand for in its files: free ports of this machine.
	ports []int
}

// newProject takes a txtar archive that begins with the fields of its deck.
func newProject(t *testing.T, archive string) *project {
	t.Parallel()
	u := sharedUser(t)
	p := &project{user: u, Kube: u.kube("", fmt.Sprint("dev", serial.Add(1))), dir: t.TempDir(), ports: []int{freePort(t), freePort(t), freePort(t)}}
	fields, files, _ := strings.Cut(archive, "\n-- ")
	testenv.Write(t, p.dir, p.expand(p.deckfile(fields)+"-- "+files))
	t.Cleanup(func() {
		_, _, _ = u.try("docker", "exec", sharedNode(), "kubectl", "delete", "namespace", p.Namespace, "--wait=false") // to free the node
		removeImages(u, p.Namespace)
	})
	return p
}

func sharedNode() string {
	if providerUnderTest == "kind" {
		return "e2e-shared-control-plane"
	}
	return "k3d-e2e-shared-server-0"
}

// removeImages removes from Docker the images whose names have a prefix and a dash in them.
func removeImages(u *user, prefix string) {
	for _, ref := range strings.Fields(u.run("docker", "image", "list", "--format", "{{.Repository}}:{{.Tag}}")) {
		if strings.Contains(ref, prefix+"-") {
			_, _, _ = u.try("docker", "image", "remove", ref)
		}
	}
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func (p *project) deckfile(fields string) string {
	return "cluster: " + sharedCluster() + "\ndecks:\n- name: d\n  namespace: NS\n  " + strings.ReplaceAll(strings.TrimSpace(fields), "\n", "\n  ") + "\n"
}

func (p *project) expand(text string) string {
	for i, port := range p.ports {
		text = strings.ReplaceAll(text, fmt.Sprint("PORT", i+1), fmt.Sprint(port))
	}
	return strings.ReplaceAll(text, "NS", p.Namespace)
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) read(name string) string {
	data, err := os.ReadFile(p.path(name))
	must(p.t, err)
	return string(data)
}

func (p *project) write(name, text string) {
	must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	must(p.t, os.WriteFile(p.path(name), []byte(p.expand(text)), 0o644))
}

func (p *project) replace(name, old, replacement string) {
	p.t.Helper()
	contains(p.t, p.read(name), p.expand(old))
	p.write(name, strings.Replace(p.read(name), p.expand(old), replacement, 1))
}

// url returns the address of the forward on PORT1, with a path.
func (p *project) url(path string) string {
	return fmt.Sprintf("http://localhost:%d/%s", p.ports[0], path)
}

// kubectl runs in the node, so that the tests need no kubectl of their own.
func (p *project) kubectl(args ...string) (string, error) {
	out, _, err := p.try("docker", append([]string{"exec", sharedNode(), "kubectl", "--namespace", p.Namespace}, args...)...)
	return out, err
}

// pods returns the names of those of an app that aren't being deleted.
func (p *project) pods(app string) (names []string) {
	path := fmt.Sprintf(`{range .items[?(@.metadata.labels.app==%q)]}{.metadata.name},{.metadata.deletionTimestamp} {end}`, app)
	for _, entry := range strings.Fields(p.Get("pods", path)) {
		if name, stays := strings.CutSuffix(entry, ","); stays {
			names = append(names, name)
		}
	}
	return names
}

// awaitInPods waits until an app has a number of pods, and a shell command prints the same in each.
func (p *project) awaitInPods(app string, count int, command, want string) {
	p.t.Helper()
	var got string
	err := wait.PollUntilContextTimeout(p.t.Context(), 500*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		names := p.pods(app)
		for _, name := range names {
			got, _ = p.kubectl("exec", name, "--", "sh", "-c", command)
			if strings.TrimSpace(got) != want {
				return false, nil
			}
		}
		return len(names) == count, nil
	})
	if err != nil {
		p.t.Fatalf("in %d pods of %s, %q never gave %q, but %q", count, app, command, want, got)
	}
}

// web is a Deployment and its Service, which serve the image NS-web's /www.
func web(replicas int, container string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: NS-web, ports: [{name: http, containerPort: 8080}], %s}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}
`, replicas, container)
}

const webDockerfile = "FROM busybox:1.37\nCOPY www /www\nCMD [\"httpd\", \"-f\", \"-p\", \"8080\", \"-h\", \"/www\"]\n"

// process is a deck command that goes on until it is interrupted.
type process struct {
	t       *testing.T
	command *exec.Cmd
	mutex   sync.Mutex
	output  strings.Builder
	// read is how much of the output await has gone past.
	read int
}

func (u *user) start(args ...string) *process {
	p := &process{t: u.t, command: u.command(context.Background(), binary("deck"), args...)}
	p.command.Stdout, p.command.Stderr = p, p
	must(u.t, p.command.Start())
	u.t.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
	if p.t.Failed() {
		p.t.Logf("%v:\n%s", p.command.Args[1:], p)
	}
}

func (p *process) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.Write(data)
}

func (p *process) String() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.String()
}

// await waits for each text in turn, after those of earlier calls. It returns the output up to the last.
func (p *process) await(texts ...string) string {
	p.t.Helper()
	from := p.read
	for _, text := range texts {
		testenv.Eventually(p.t, "deck says "+text, func() bool { return strings.Contains(p.String()[p.read:], text) })
		p.read += strings.Index(p.String()[p.read:], text) + len(text)
	}
	return p.String()[from:p.read]
}

// interrupt is Ctrl-C, which must end it with status 0.
func (p *process) interrupt() {
	p.t.Helper()
	must(p.t, p.command.Process.Signal(os.Interrupt))
	must(p.t, p.command.Wait())
}

// ready is what deck dev says at the end of a round that has succeeded.
const ready = "is ready after"
