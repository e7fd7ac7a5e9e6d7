//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/internal/testregistry"
)

// imageRegistry is the one that the nodes know as images.test.
type imageRegistry struct {
	*testregistry.Registry
	t    *testing.T
	base v1.Image
}

const layerSize = 1 << 20

func newImageRegistry(t *testing.T) imageRegistry {
	base, err := testregistry.Busybox(t.TempDir())
	must(t, err)
	address, err := testregistry.BridgeAddress()
	must(t, err)
	registry, err := testregistry.Start(address, t.TempDir())
	must(t, err)
	t.Cleanup(registry.Close)
	return imageRegistry{registry, t, base}
}

// push stores an image for two platforms whose /version begins with some text, and returns its digest.
func (r imageRegistry) push(tag, version string) string {
	index, err := testregistry.ForBoth(r.base, version, layerSize)
	must(r.t, err)
	digest, err := r.Push(tag, index)
	must(r.t, err)
	return digest
}

// cluster returns a cluster block with some more fields.
func (r imageRegistry) cluster(name string, agents int, more string) string {
	return fmt.Sprintf(`cluster: {name: %s, %s nativeConfig: {agents: %d, registries: {config: "mirrors:\n  images.test:\n    endpoint:\n      - http://%s\n  '%[4]s':\n    endpoint:\n      - http://%[4]s\n"}}}`+"\n",
		name, more, agents, r.Host)
}

// layers returns the repository of each download of a layer from push, since the last call.
func (r imageRegistry) layers() (repositories []string) {
	for _, download := range r.TakeDownloads() {
		if download.Bytes >= layerSize && download.Bytes < layerSize*11/10 {
			repositories = append(repositories, download.Repository)
		}
	}
	return repositories
}

// versionPod logs its image's /version.
func versionPod(name, image, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s terminationGracePeriodSeconds: 0,
    containers: [{name: c, image: %q, command: [sh, -c, "cat /version; echo; sleep 3600"]}]}}`, name, more, image)
}

func TestImagesArePulledAheadInOrderAndOnce(t *testing.T) {
	t.Parallel()
	u, registry := newUser(t), newImageRegistry(t)
	for _, name := range []string{"first", "private/second", "third", "placed", "unused", "windows", "nightly"} {
		registry.push(name+":1", name)
	}
	registry.SetSpeed(2 * layerSize) // on a fast line, nothing is copied between nodes
	login := base64.StdEncoding.EncodeToString([]byte(testregistry.User + ":" + testregistry.Password))
	dir := u.files(registry.cluster("e2e-ahead", 1, "") + `decks:
- name: d
  images: [images.test/missing:1]
  sources:
  - {name: gate, type: wait, dependsOn: second, waitFor: configmap/go}
  - {name: third, type: inline, dependsOn: gate, content: ` + versionPod("third", "images.test/third:1", "") + `}
  - {name: placed, type: inline, dependsOn: third, content: ` + versionPod("placed", "images.test/placed:1", "nodeName: k3d-e2e-ahead-agent-0,") + `}
  - {name: first, type: inline, dependsOn: [], content: ` + versionPod("first", "images.test/first:1", "") + `}
  - {name: second, type: inline, dependsOn: [first, rest], content: ` + versionPod("second", registry.Host+"/private/second:1", "imagePullSecrets: [{name: login}],") + `}
  - {name: unused, type: inline, when: false, content: ` + versionPod("unused", "images.test/unused:1", "") + `}
  - {name: rest, type: file, ref: rest.yaml, dependsOn: []}
-- rest.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {"` + registry.Host + `": {"auth": "` + login + `"}}}'}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: windows}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
  spec: {nodeSelector: {kubernetes.io/os: windows}, containers: [{name: c, image: "images.test/windows:1"}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: {template: {
  spec: {restartPolicy: Never, containers: [{name: c, image: "images.test/nightly:1"}]}}}}}}
`)
	get := u.start("get", dir, "--wait", "--debug")
	// Neither pod can exist before the gate opens.
	get.await("pulled images.test/third:1", "pulled images.test/placed:1 into k3d-e2e-ahead-agent-0")
	kube := u.kube("", "default")
	kube.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: go}}")
	must(t, get.command.Wait())
	lacks(t, get.String(), "second:1 isn't pulled ahead", "warning: ")
	contains(t, get.String(), "windows:1 isn't pulled ahead: no node would run it")
	testenv.Equal(t, strings.Join(registry.layers(), " "), "first private/second third placed")

	for _, node := range []string{"k3d-e2e-ahead-server-0", "k3d-e2e-ahead-agent-0"} {
		held := u.run("docker", "exec", node, "crictl", "images")
		for _, pod := range []string{"first", "third", "placed"} {
			testenv.Equal(t, strings.Contains(held, "images.test/"+pod), kube.Get("pod/"+pod, "{.spec.nodeName}") == node)
		}
	}
	lacks(t, u.deck("get", dir, "--wait"), "pulled")
	testenv.Equal(t, len(registry.layers()), 0)
}

// The pod "operand" stands for one that an operator makes: a ConfigMap of the deck owns it, and no source names its image.
func TestPinsHoldAndAReportReplaysWithNoRegistry(t *testing.T) {
	t.Parallel()
	author, registry := newUser(t), newImageRegistry(t)
	registry.push("app:latest", "old app")
	registry.push("operand:1", "old operand")
	registry.push("hook:latest", "hook")
	exact := registry.push("exact:1", "exact")
	dir := author.files(registry.cluster("e2e-carry", 0, "images: 'e2e-carry-local:latest',") + `decks:
- name: d
  builds: [{image: e2e-carry-built, context: built}]
  sources: [{type: file, ref: pods.yaml}, {type: helm, ref: ./chart}]
-- pods.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
---
` + strings.Join([]string{
		versionPod("app", "images.test/app", ""), versionPod("exact", "images.test/exact:latest@"+exact, ""),
		versionPod("built", "e2e-carry-built", ""), versionPod("local", "e2e-carry-local", ""),
	}, "\n---\n") + `
-- chart/Chart.yaml --
{apiVersion: v2, name: chart, version: 1.0.0}
-- chart/templates/hook.yaml --
{apiVersion: batch/v1, kind: Job, metadata: {name: goodbye, annotations: {helm.sh/hook: pre-delete}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: images.test/hook, command: ["true"]}]}}}}
-- built/Dockerfile --
FROM busybox:1.37
ARG VERSION=built
RUN echo $VERSION >/version
`)
	t.Cleanup(func() { removeImages(author, "e2e-carry") })
	author.run("docker", "build", "--tag", "e2e-carry-local", "--build-arg", "VERSION=local", filepath.Join(dir, "built"))
	author.deck("get", dir, "--wait")
	startOperand(author)
	contains(t, author.deck("images", dir), "images.test/operand:1", "seen in the cluster")
	contains(t, author.deck("lock", dir, "--images"), "3 images pinned")

	registry.push("app:latest", "new app")
	registry.push("operand:1", "new operand")
	author.kube("", "default").Delete("pod/operand")
	author.run("docker", "exec", "k3d-e2e-carry-server-0", "crictl", "pull", "images.test/operand:1")
	author.deck("get", dir, "--wait")
	startOperand(author)
	awaitLogs(author, dir, "old app", "old operand")

	report := filepath.Join(t.TempDir(), "bug.tgz")
	contains(t, author.deck("report", dir, "--images", "--file", report), "It carries 6 images")
	author.deck("remove", "--cluster", "-y", dir)
	registry.Close()
	removeImages(author, "e2e-carry")
	lacks(t, author.run("docker", "image", "list"), "e2e-carry")

	maintainer := newUser(t)
	maintainer.deck("get", maintainer.owning(report), "--wait", "--timeout", "2m")
	startOperand(maintainer)
	awaitLogs(maintainer, report, "old app", "old operand", "exact for", "| built", "| local")
	lacks(t, maintainer.deck("get", report, "--wait"), "loading")
	maintainer.deck("diff", report, "--exit-code")
	maintainer.deck("remove", report, "-y", "--timeout", "2m")
}

func startOperand(u *user) {
	kube := u.kube("", "default")
	owner := fmt.Sprintf("{name: operand, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, controller: true, uid: %s}]}", kube.Get("configmap/owner", "{.metadata.uid}"))
	kube.Create(strings.Replace(versionPod("operand", "images.test/operand:1", ""), "{name: operand}", owner, 1))
	testenv.Eventually(u.t, "the operand runs", func() bool { return kube.Get("pod/operand", "{.status.phase}") == "Running" })
}

func awaitLogs(u *user, location string, lines ...string) {
	u.t.Helper()
	testenv.Eventually(u.t, "the pods log "+strings.Join(lines, ", "), func() bool {
		logs := u.deck("logs", location)
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(logs, line) })
	})
}
