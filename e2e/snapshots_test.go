//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/getdeck/deck/internal/testenv"
)

// pushLayers stores busybox with one more layer for each list of empty files.
func (r imageRegistry) pushLayers(tag string, layers ...[]string) {
	image := r.base
	for _, names := range layers {
		var content bytes.Buffer
		archive := tar.NewWriter(&content)
		for _, name := range names {
			must(r.t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755}))
		}
		must(r.t, archive.Close())
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil })
		must(r.t, err)
		image, err = mutate.AppendLayers(image, layer)
		must(r.t, err)
	}
	_, err := r.Push(tag, image)
	must(r.t, err)
}

// seededDeck has a Job that adds a line to a volume each time that it runs, and a pod that has that volume.
const seededDeck = `vars: {greeting: hello}
decks:
- name: d
  sources:
  - type: inline
    content:
    - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {greeting: "${{ vars.greeting }}"}}
    - apiVersion: batch/v1
      kind: Job
      metadata: {name: seed}
      spec:
        template:
          spec:
            restartPolicy: Never
            volumes: &volumes [{name: data, persistentVolumeClaim: {claimName: data}}]
            containers: [{name: c, image: "images.test/app:1", command: [sh, -c, "echo seeded >>/data/rows"], volumeMounts: &mounts [{name: data, mountPath: /data}]}]
    - apiVersion: v1
      kind: Pod
      metadata: {name: app}
      spec:
        terminationGracePeriodSeconds: 0
        volumes: *volumes
        containers: [{name: c, image: "images.test/app:1", command: [sleep, "3600"], volumeMounts: *mounts}]
`

func TestASnapshotBringsAClusterBack(t *testing.T) {
	u, registry := newUser(t), newImageRegistry(t)
	// The second layer hides what the first has in that folder, by a mark that an archive of the node doesn't show.
	registry.pushLayers("app:1", []string{"app/", "app/old"}, []string{"app/", "app/.wh..wh..opq", "app/new"})
	dir := u.files(registry.cluster("e2e-snapshot", 1, "") + seededDeck)
	inPod := func(script string) string {
		node := u.kube("", "default").Get("pod/app", "{.spec.nodeName}")
		id := u.run("docker", "exec", node, "crictl", "ps", "--quiet", "--label", "io.kubernetes.pod.name=app")
		return strings.Join(strings.Fields(u.run("docker", "exec", node, "crictl", "exec", strings.TrimSpace(id), "sh", "-c", script)), " ")
	}
	const state = "cat /data/rows; ls /app"
	u.deck("get", dir, "--wait")
	job := u.kube("", "default").Get("job/seed", "{.metadata.uid} {.status.succeeded}")

	u.deck("snapshot", "save", "seeded", dir)
	testenv.Equal(t, u.kube("", "default").Get("pod/app", "{.status.containerStatuses[0].restartCount}"), "0")
	inPod("echo changed >>/data/rows")

	// A run that is killed loses neither the cluster nor the snapshot.
	for _, kill := range []struct{ action, when string }{{"save", " paused"}, {"restore", "deck-new created"}, {"restore", "server-0.deck-old"}} {
		run := u.start("snapshot", kill.action, "seeded", dir, "-y")
		testenv.Eventually(t, "Docker has a container that is "+kill.when, func() bool {
			containers := u.run("docker", "ps", "--all", "--filter", "name=e2e-snapshot", "--format", "{{.Names}} {{.State}}")
			return strings.Contains(containers, kill.when)
		})
		run.kill()
		u.deck("get", dir, "--wait")
		testenv.Equal(t, inPod(state), "seeded changed new")
	}

	u.deck("snapshot", "restore", "seeded", dir, "-y")
	testenv.Equal(t, inPod(state), "seeded new")

	// Meanwhile another network takes the first free subnet, which the cluster may have had.
	u.deck("remove", "--cluster", dir)
	u.run("docker", "network", "create", "e2e-squatter")
	t.Cleanup(func() { u.run("docker", "network", "rm", "e2e-squatter") })
	registry.TakeDownloads()
	u.deck("snapshot", "restore", "seeded", dir)
	testenv.Equal(t, inPod(state), "seeded new")
	testenv.Equal(t, fmt.Sprint(registry.TakeDownloads()), "[]")

	u.deck("get", dir, "--wait", "--var", "greeting=later")
	kube := u.kube("", "default")
	testenv.Equal(t, kube.Get("configmap/c", "{.data.greeting}"), "later")
	testenv.Equal(t, kube.Get("job/seed", "{.metadata.uid} {.status.succeeded}"), job)
	testenv.Equal(t, inPod(state), "seeded new")
	u.deck("remove", "--cluster", dir)
	testenv.Equal(t, fmt.Sprint(u.traces("e2e-snapshot")), "[]")
}
