//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

// buildsIn returns the tags that a node has of an image.
func buildsIn(u *user, node, image string) (names []string) {
	for _, name := range strings.Fields(u.run("docker", "exec", node, "ctr", "--namespace", "k8s.io", "images", "list", "--quiet")) {
		if strings.Contains(name, "/"+image+":") {
			names = append(names, name)
		}
	}
	return names
}

func TestABuildReachesWhateverNamesIt(t *testing.T) {
	const runs = `restartPolicy: Never, containers: [{name: c, image: "docker.io/library/NS-web:1.0", command: [cat, /www/index.html, /base]}]`
	p := newProject(t, `
builds:
- {image: NS-web, context: app, target: app, args: {WORD: given}}
- {image: NS-base, context: base}
- {image: NS-unused, context: base}
sources:
- {name: chart, type: helm, ref: chart}
- {name: overlay, type: kustomize, ref: overlay}
- {name: plain, type: file, ref: plain.yaml}
-- base/Dockerfile --
FROM busybox:1.37
RUN echo first base > /base
-- app/Dockerfile --
FROM NS-base AS app
ARG WORD
ENV WORD=$WORD
COPY www /www
CMD ["httpd", "-f", "-p", "8080", "-h", "/www"]
FROM app
RUN false
-- app/www/index.html --
first page
-- chart/Chart.yaml --
{apiVersion: v2, name: c, version: 1.0.0}
-- chart/templates/all.yaml --
`+web(1, "imagePullPolicy: Always")+`---
{apiVersion: batch/v1, kind: Job, metadata: {name: hook, annotations: {helm.sh/hook: "pre-upgrade,pre-delete"}}, spec: {template: {spec: {`+runs+`}}}}
-- overlay/kustomization.yaml --
{resources: [pod.yaml], images: [{name: other, newName: NS-web, newTag: v2}]}
-- overlay/pod.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: bare, labels: {app: bare}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: other}]}}
-- plain.yaml --
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {`+runs+`}}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: apps.NS.test}, spec: {group: NS.test, scope: Namespaced, names: {kind: App, plural: apps},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
{apiVersion: NS.test/v1, kind: App, metadata: {name: app}, spec: {image: NS-web, name: NS-web}}
`)
	image := func() string { return p.Get("deployment/web", "{.spec.template.spec.containers[0].image}") }
	state := func() string {
		return p.Get("pods", "{.items[*].metadata.uid}") + p.Get("secrets", "{.items[*].metadata.name}")
	}
	const command = "echo $WORD $(cat /www/index.html /base)"

	contains(t, p.deck("get", p.dir, "--wait"), p.expand("nothing in the deck names the image NS-unused"))
	p.awaitInPods("web", 1, command, "given first page first base")
	before := state()
	p.write("app/www/index.html", "first page\n")
	contains(t, p.deck("diff", p.dir, "--exit-code"), "No changes.")
	lacks(t, p.deck("get", p.dir, "--wait"), "building", "loading")
	testenv.Equal(t, state(), before)

	p.write("app/www/index.html", "second page\n")
	p.replace("base/Dockerfile", "first", "second")
	contains(t, p.deck("diff", p.dir), p.expand("NS-web:to-be-built"), p.expand("replace Job NS/job"), p.expand("replace Pod NS/bare"), "runs as a pre-upgrade hook")
	p.deck("get", p.dir, "--wait")
	for _, app := range []string{"web", "bare"} {
		p.awaitInPods(app, 1, command, "given second page second base")
	}
	for _, job := range []string{"job/job", "job/hook"} {
		log, _ := p.kubectl("logs", job)
		testenv.Equal(t, log, "second page\nsecond base\n")
	}
	testenv.Equal(t, p.Get(p.expand("apps.NS.test/app"), "{.spec.image} {.spec.name}"), image()+p.expand(" NS-web"))
	testenv.Equal(t, strings.Join(buildsIn(p.user, sharedNode(), p.expand("NS-web")), " "), "docker.io/library/"+image())
	testenv.Equal(t, len(strings.Fields(p.run("docker", "image", "list", "--format", "{{.Tag}}", p.expand("NS-web")))), 2)

	running := image()
	p.replace("app/Dockerfile", "COPY", "RUN echo no compiler && false\nCOPY")
	contains(t, p.get(p.dir).Error, p.expand("the build of NS-web failed"), "no compiler")
	testenv.Equal(t, image(), running)
	p.deck("remove", p.dir) // whose hook needs the build too
}

func TestNodesGetOnlyNewLayersAndAContextGetsAPush(t *testing.T) {
	u, port := newUser(t), freePort(t)
	registry := fmt.Sprint("127.0.0.1:", port)
	cluster := fmt.Sprintf(`cluster: {name: e2e-layers, nativeConfig: {apiVersion: k3d.io/v1alpha5, kind: Simple, agents: 1, registries: {
  create: {name: e2e-layers-registry, host: 127.0.0.1, hostPort: "%d"}, config: "mirrors:\n  %s:\n    endpoint:\n      - http://e2e-layers-registry:5000\n"}}}
`, port, registry)
	dir := u.files(cluster + `decks: [{name: d, builds: [{image: e2e-layers, context: .}], sources: [{type: file, ref: app.yaml}]}]
-- Dockerfile --
FROM busybox:1.37
COPY blob /
COPY page /
-- page --
first
-- app.yaml --
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, updateStrategy: {rollingUpdate: {maxUnavailable: 2}},
  template: {metadata: {labels: {app: app}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: e2e-layers, command: [sh, -c, "cat /page; sleep 3600"]}]}}}}
`)
	t.Cleanup(func() { removeImages(u, "e2e-layers:deck") })
	blob := make([]byte, 10e6)
	_, _ = rand.Read(blob)
	must(t, os.WriteFile(dir+"/blob", blob, 0o644))
	u.deck("get", dir, "--wait")

	testenv.Write(t, dir, "-- page --\nsecond\n")
	out := u.deck("get", dir, "--wait")
	contents := func(node string) int {
		return len(strings.Fields(u.run("docker", "exec", node, "ctr", "--namespace", "k8s.io", "content", "list", "--quiet")))
	}
	for _, node := range []string{"k3d-e2e-layers-server-0", "k3d-e2e-layers-agent-0"} {
		contains(t, out, "loading e2e-layers into "+node+": 1 of 3 layers")
	}
	testenv.Equal(t, strings.Count(u.deck("logs", dir), "| second"), 2)

	before := contents("k3d-e2e-layers-agent-0")
	testenv.Write(t, dir, "-- page --\nthird\n")
	u.deck("get", dir, "--wait")
	testenv.Eventually(t, "the build before has left nothing in the node", func() bool { return contents("k3d-e2e-layers-agent-0") <= before })

	byContext := []string{dir, "--wait", "--context", "k3d-e2e-layers"}
	contains(t, u.get(byContext...).Error, "Pass --registry")
	testenv.Write(t, dir, "-- page --\npushed\n")
	u.deck(append([]string{"get", "--registry", registry + "/team"}, byContext...)...)
	contains(t, u.kube("", "default").Get("daemonset/app", "{.spec.template.spec.containers[0].image}"), registry+"/team/e2e-layers:deck-")
	testenv.Equal(t, strings.Count(u.deck("logs", dir), "| pushed"), 2)

	dev := u.start("dev", dir, "--context", "k3d-e2e-layers", "--registry", registry+"/team")
	dev.await(ready)
	testenv.Write(t, dir, "-- page --\nedited\n")
	dev.await("pushing "+registry+"/team/e2e-layers:deck-", "| edited", "| edited")
	dev.interrupt()

	// An image that another tool has built goes the same way.
	u.run("docker", "build", "--tag", "e2e-layers:other", dir)
	t.Cleanup(func() { removeImages(u, "e2e-layers:other") })
	other := testenv.Write(t, t.TempDir(), "cluster: {images: ['e2e-layers:other']}\ndecks: [{name: other, sources: [{type: inline, content: "+versionPod("other", "e2e-layers:other", "")+"}]}]")
	contains(t, u.deck("get", other, "--context", "k3d-e2e-layers", "--instance", "a"), "cluster.images isn't copied", "Pass --registry")
	u.deck("get", other, "--context", "k3d-e2e-layers", "--instance", "b", "--registry", registry+"/team", "--wait")
	contains(t, u.kube("", "default-b").Get("pod/other", "{.spec.containers[0].image}"), registry+"/team/e2e-layers")
}

func TestInitTakesADockerfileToARunningApp(t *testing.T) {
	p := newProject(t, "\n-- NS-site/Dockerfile --\n"+webDockerfile+"EXPOSE 8080\n-- NS-site/www/index.html --\nmy own page\n")
	must(t, os.Remove(p.path("deck.yaml")))
	contains(t, p.deck("init", p.dir), p.expand("builds NS-site from NS-site/Dockerfile"))
	_, deck, _ := strings.Cut(p.read("deck.yaml"), "decks:")
	p.write("deck.yaml", "cluster: "+sharedCluster()+"\ndecks:"+deck+"    namespace: NS\n")
	p.deck("get", p.dir, "--wait")
	p.awaitInPods(p.expand("NS-site"), 1, p.expand("timeout 5 wget -qO- NS-site"), "my own page")
}

func TestResettingTheExamplesDatabaseRunsItsMigrationAgain(t *testing.T) {
	u := newUser(t)
	example := []string{u.owning("../examples/counter", "--instance", "e2e"), "--instance", "e2e"}
	visit := u.get(append(example, "--wait")...).URLs[0] + "cgi-bin/visit"
	awaitPage(t, visit, "3")
	contains(t, u.deck(append([]string{"remove", "--only", "db", "-y"}, example...)...), "PersistentVolumeClaim counter/data-db-0")
	contains(t, u.deck(append([]string{"get"}, example...)...), "Job counter/migrate depends on was made anew")
	contains(t, u.deck(append([]string{"logs", "--only", "db"}, example...)...), "table visits has 0 rows")
	awaitPage(t, visit, "1")
	u.deck(append([]string{"remove", "--cluster"}, example...)...)
}
